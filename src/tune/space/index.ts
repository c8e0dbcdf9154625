// The search space: what the rest of Tune may use of it.
export { choice, grid, isDomain, sampleFrom } from './domain.js';
export type { ConfigOf, Domain, OptionsDomain, SpaceFor } from './domain.js';
export { type Sample, sampleValue } from './draw.js';
export { logRandInt, logUniform, normal, randInt, uniform } from './numeric.js';
export type { NumericDomain, NumericOptions } from './numeric.js';
export { type Parameter, SearchSpace } from './search-space.js';
export { isPlainObject, type Point } from './tree.js';
