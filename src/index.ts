// The public API of `mobula`.
export * from './common/errors.js';
export { GB, KB, MB, type Size } from './common/sizes.js';
