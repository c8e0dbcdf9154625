// Searchers: what the rest of Tune may use of them.
export { randomSearch } from './random-search.js';
export { Search, type SearchOptions, type TrialSample } from './search.js';
export type { SearchContext, Searcher, SearcherOptions, SearchTrial } from './searcher.js';
