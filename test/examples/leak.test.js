import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MB } from 'mobula';
import { judge } from '../../bench/leak/verdict.js';
import { runNode, useFolder } from '../support/run-node.js';

describe('the leak benchmark', () => {
  const folder = useFolder();
  const runBriefly = (...flags) =>
    runNode([
      '--max-semi-space-size=1',
      'bench/leak.js',
      '--checkpoint-mb=0.1',
      `--out=${folder.path}`,
      ...flags,
    ]);

  it('passes with both kinds of checkpoint, and plots each', async () => {
    const { code, output } = await runBriefly('--minutes=0.07');
    assert.equal(code, 0, output);
    for (const kind of ['value', 'directory']) {
      assert.match(readFileSync(join(folder.path, `leak-${kind}.svg`), 'utf8'), /Passed: [1-9]\d* pauses/);
    }
  });

  it('fails when refs are held on purpose', async () => {
    const { code, output } = await runBriefly('--minutes=0.01', '--checkpoints=value', '--leak');
    assert.equal(code, 1, output);
    assert.match(output, /FAIL +In the store at the end/);
  });

  describe('in a run of ten minutes', () => {
    /** The failed checks of a run with saw-toothed heaps, to which `change` adds. */
    function failuresWith(change) {
      const samples = Array.from({ length: 601 }, (_, seconds) => {
        const sample = { memoryBytes: 600 * MB, sharedBytes: 400 * MB, diskBytes: 300 * MB };
        Object.assign(sample, { minutes: seconds / 60, results: 10 * seconds, objects: 4, descriptors: 120 });
        sample.anonymousBytes = (100 + (seconds % 13)) * MB;
        for (const [key, more] of Object.entries(change(sample.minutes))) sample[key] += more;
        return sample;
      });
      const checks = judge(samples, { storeBytesAtEnd: 0, checkpointBytes: 80e6 });
      return checks.filter((check) => !check.passed).map((check) => check.name.split(',')[0]);
    }

    const cases = [
      ['one more checkpoint in flight', (minutes) => ({ sharedBytes: minutes > 6 ? 80e6 : 0 }), []],
      [
        'heaps that grow slowly',
        (minutes) => ({ anonymousBytes: 1.2 * MB * minutes }),
        ['Heaps and buffers'],
      ],
      ['small objects that stay', (minutes) => ({ objects: 2 * minutes }), ['Objects']],
      ['pages that stay', (minutes) => ({ sharedBytes: 40e6 * minutes }), ['Pages of the store']],
      ['descriptors that stay', (minutes) => ({ descriptors: 2 * minutes }), ['Descriptors']],
      ['files that stay', (minutes) => ({ diskBytes: 40e6 * minutes }), ['Disk']],
      ['a high peak', (minutes) => ({ memoryBytes: minutes === 1 ? 500 * MB : 0 }), ['Peak memory']],
    ];
    for (const [what, change, failures] of cases) {
      it(`${failures.length > 0 ? 'fails' : 'passes'} with ${what}`, () =>
        assert.deepEqual(failuresWith(change), failures));
    }
  });
});
