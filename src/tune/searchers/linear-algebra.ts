// The few operations on positive definite matrices that the Gaussian process spends its time in.
// A matrix is its lower triangle by rows, so that every inner loop is a dot product over adjacent numbers.

export function triangle(size: number): Float64Array[] {
  const cells = new Float64Array((size * (size + 1)) / 2);
  return Array.from({ length: size }, (_, i) => cells.subarray((i * (i + 1)) / 2, ((i + 1) * (i + 2)) / 2));
}

/** Of the first `length` entries. */
export function dot(a: Float64Array, b: Float64Array, length: number): number {
  // Two sums let the processor overlap the additions.
  let even = 0;
  let odd = length % 2 ? a[length - 1] * b[length - 1] : 0;
  for (let i = 1; i < length; i += 2) {
    even += a[i - 1] * b[i - 1];
    odd += a[i] * b[i];
  }
  return even + odd;
}

/** Replaces the matrix A by the factor L for which A = L Lᵀ. */
export function cholesky(matrix: Float64Array[]): Float64Array[] {
  for (let i = 0; i < matrix.length; i++) {
    const row = matrix[i];
    for (let j = 0; j < i; j++) row[j] = (row[j] - dot(row, matrix[j], j)) / matrix[j][j];
    row[i] = Math.sqrt(row[i] - dot(row, row, i));
  }
  return matrix;
}

/** Replaces b by the x for which L x = b. */
export function solveLower(factor: Float64Array[], b: Float64Array): Float64Array {
  for (let i = 0; i < factor.length; i++) b[i] = (b[i] - dot(factor[i], b, i)) / factor[i][i];
  return b;
}

/** Replaces b by the x for which Lᵀ x = b. */
export function solveUpper(factor: Float64Array[], b: Float64Array): Float64Array {
  for (let i = factor.length - 1; i >= 0; i--) {
    const row = factor[i];
    const x = (b[i] /= row[i]);
    for (let j = 0; j < i; j++) b[j] -= row[j] * x;
  }
  return b;
}

/** The inverse of L Lᵀ, which is the sum of the outer products of the rows of L⁻¹. */
export function inverseFrom(factor: Float64Array[]): Float64Array[] {
  const inverse = triangle(factor.length);
  for (let k = 0; k < factor.length; k++) {
    const unit = new Float64Array(k + 1);
    unit[k] = 1;
    solveUpper(factor.slice(0, k + 1), unit);
    for (let i = 0; i <= k; i++) {
      const row = inverse[i];
      const scale = unit[i];
      for (let j = 0; j <= i; j++) row[j] += scale * unit[j];
    }
  }
  return inverse;
}
