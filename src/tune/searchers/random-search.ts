// The default searcher: every combination of the grids, with all else drawn at random.
import { options, validate } from '../../common/validate.js';
import { pointsSchema, type Searcher, type SearcherOptions } from './searcher.js';

export function randomSearch(given: SearcherOptions = {}): Searcher {
  const { points } = validate('randomSearch()', options({ points: pointsSchema }), given);
  return { name: 'randomSearch', points, blind: true, suggest: () => ({}) };
}
