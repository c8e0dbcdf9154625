import assert from 'node:assert/strict';
import { Random } from '#src/tune/random.js';
import { logExpectedImprovement } from '#src/tune/searchers/acquisition.js';
import { GaussianProcess } from '#src/tune/searchers/gaussian-process.js';
import { Kernel } from '#src/tune/searchers/kernel.js';
import { cholesky, inverseFrom, triangle } from '#src/tune/searchers/linear-algebra.js';

function fit(count, target, pending = []) {
  const random = Random.from('fit');
  const inputs = Array.from({ length: count }, () => Float64Array.of(random.float(), random.float()));
  const targets = Float64Array.from(inputs, ([x]) => target(x, random));
  return { inputs, model: new GaussianProcess({ inputs, targets, categorical: [false, false] }, pending) };
}

describe('the Gaussian process', () => {
  it('inverts a positive definite matrix', () => {
    const entry = (i, j) => 1 / (1 + Math.abs(i - j));
    const matrix = triangle(7);
    matrix.forEach((row, i) => row.forEach((_, j) => (row[j] = entry(i, j))));
    const inverse = inverseFrom(cholesky(matrix));
    for (const i of matrix.keys()) {
      for (const j of matrix.keys()) {
        const product = matrix.reduce((sum, _, k) => sum + entry(i, k) * (inverse[k][j] ?? inverse[j][k]), 0);
        assert.ok(Math.abs(product - Number(i === j)) < 1e-12);
      }
    }
  });

  it("has a kernel whose gradient is its slope by each parameter's logarithm", () => {
    const [a, b] = [Float64Array.of(0.1, 0.9, 0), Float64Array.of(0.4, 0.7, 3)];
    const kernelAt = (nudged) => {
      const values = Float64Array.of(2, 5, 0.3, 0.7, 1.5, 0.2, 8).map(
        (x, i) => x * Math.exp(i === nudged ? 1e-6 : 0),
      );
      const shape = {
        weights: values.subarray(0, 3),
        soloVariances: values.subarray(3, 6),
        soloWeight: values[6],
      };
      return new Kernel(shape, [false, false, true]);
    };
    const gradient = new Float64Array(7);
    kernelAt().addGradient(a, b, 1, gradient);
    gradient.forEach((slope, index) => {
      const measured = (kernelAt(index).between(a, b) - kernelAt().between(a, b)) / 1e-6;
      assert.ok(Math.abs(measured / slope - 1) < 1e-4, `parameter ${index}`);
    });
  });

  it('learns that an axis does not matter', () => {
    const { model } = fit(25, (x) => Math.sin(9 * x));
    assert.ok(Math.abs(model.predict(Float64Array.of(0.4, 2)).mean - Math.sin(3.6)) < 0.05);
  });

  it('sees through noise', () => {
    const { inputs, model } = fit(100, (x, random) => random.normal(x, 0.2));
    const errors = inputs.map((input) => model.predict(input).mean - input[0]);
    assert.ok(Math.hypot(...errors) / 10 < 0.07);
  });

  it('keeps its mean at a pending point, and loses its doubt', () => {
    const far = Float64Array.of(1.5, 0.5);
    const [before, after] = [[], [far]].map((pending) => fit(12, Math.sin, pending).model.predict(far));
    assert.equal(after.mean, before.mean);
    assert.ok(after.sd < before.sd / 5);
  });

  it('computes the expected improvement as its integral does, far into the tail', () => {
    for (const mean of [-6, -1, 0, 0.3, 2, 8, 40]) {
      let integral = 0;
      for (let gain = 0.0005; gain < 30; gain += 0.001) {
        integral += (0.001 * gain * Math.exp(-(((gain + mean) / 2) ** 2) / 2)) / (2 * Math.sqrt(2 * Math.PI));
      }
      assert.ok(Math.abs(logExpectedImprovement({ mean, sd: 2 }, 0) - Math.log(integral)) < 0.002);
    }
  });
});
