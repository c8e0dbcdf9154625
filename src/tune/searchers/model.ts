// What the model-based searchers share: their options, a random start, and never suggesting a point twice.
import { count, options, validate } from '../../common/validate.js';
import { Cube, type Row } from './cube.js';
import { pointsSchema, type SearchContext, type Searcher, type SearcherOptions } from './searcher.js';

export interface ModelOptions extends SearcherOptions {
  /** Suggestions are random until this many trials have ended. The default is 10. */
  startupTrials?: number;
}

/** Candidates, best first. `ended` has the numbers of the trials that are not running; not all of them tie. */
type Propose = (context: SearchContext, cube: Cube, ended: number[]) => Row[];

export function modelSearcher(name: string, given: ModelOptions, propose: Propose): Searcher {
  const schema = options({ points: pointsSchema, startupTrials: count(0) });
  const { points, startupTrials = 10 } = validate(`${name}()`, schema, given);
  return {
    name,
    points,
    suggest(context) {
      const { trials, random } = context;
      const cube = Cube.of(context);
      const ended: number[] = [];
      for (let number = 0; number < trials.length; number++) {
        if (trials[number].state !== 'running') ended.push(number);
      }
      // While every trial has the same outcome, there is nothing to learn from.
      const differs = (number: number): boolean => !Object.is(trials[number].loss, trials[ended[0]].loss);
      const informed = ended.length >= startupTrials && ended.some(differs);
      return cube.choose(informed && cube.axes.length > 0 ? propose(context, cube, ended) : [], random);
    },
  };
}
