// Searchers: what the rest of Tune may use of them.
export { gp } from './gp.js';
export type { ModelOptions } from './model.js';
export { randomSearch } from './random-search.js';
export { Search, type TrialSample } from './search.js';
export type { SearchContext, Searcher, SearcherOptions, SearchTrial } from './searcher.js';
export { tpe } from './tpe.js';
