// Makes trials: new ones from the search or by hand, and saved ones again with this run's refs and functions.
import { isDeepStrictEqual } from 'node:util';
import { TuneError } from '../../common/errors.js';
import { configOf, newRecord, type TrialRecord, type TrialState } from '../core/state.js';
import type { Settings } from '../options.js';
import { checkRequest, type ResourcesOption } from '../resources.js';
import type { Search, TrialSample } from '../searchers/index.js';
import { directoryName, idPrefix, trialId } from '../storage/names.js';
import { outline, type Placeholders } from '../storage/placeholders.js';
import type { Config, ResourceRequest, TrialOverrides } from '../types.js';
import { withView, type Sources } from '../views.js';

export class TrialMaker {
  readonly #resources: ResourcesOption<Config>;
  readonly #commonRequest: ResourceRequest | undefined;
  readonly #idPrefix: string;
  readonly #sources: Sources;

  constructor(settings: Settings, resources: ResourcesOption<Config> | undefined, sources: Sources) {
    this.#resources = settings.resources ?? resources ?? {};
    if (typeof this.#resources !== 'function')
      this.#commonRequest = checkRequest('tune.run()', this.#resources);
    this.#idPrefix = idPrefix(settings.name);
    this.#sources = sources;
  }

  create(index: number, config: Config, sample?: TrialSample, overrides: TrialOverrides = {}): TrialState {
    const resources = this.#requestFor(config, overrides);
    const record = newRecord({
      ...this.#naming(index, config),
      sample,
      overrides,
      resources,
      configs: [config],
    });
    return withView(record, this.#sources);
  }

  resourcesOf(trial: TrialRecord): ResourceRequest {
    return this.#requestFor(configOf(trial), trial.overrides);
  }

  /** For a trial that was added before it was known how many saved ones come first. */
  renumber(trial: TrialState, index: number): void {
    Object.assign(trial, this.#naming(index, configOf(trial)));
  }

  /**
   * The saved trials as this run's. A program that is run again adds its trials again, so one in `added` whose config
   * a saved one has is that trial, and is taken out of the list.
   */
  restore(
    saved: TrialRecord[],
    added: TrialState[],
    search: Search,
    placeholders: Placeholders,
  ): TrialState[] {
    const trials = saved.map((record) => {
      const twin = record.sample ? undefined : takeTwin(added, record.configs[0]);
      placeholders.learn(record.configs[0], record.sample ? search.restore(record.sample) : twin?.configs[0]);
      if (!twin) return withView(record, this.#sources);
      return Object.assign(twin, record, { overrides: { ...record.overrides, ...twin.overrides } });
    });
    for (const trial of trials) this.#bind(trial, placeholders);
    return trials;
  }

  #bind(trial: TrialState, placeholders: Placeholders): void {
    const onUnbound = (path: string): void => {
      if (trial.phase === 'ended') return;
      throw new TuneError(
        `Trial ${trial.id} cannot resume: "${path}" in its config belonged to the earlier run. ` +
          'Give it again, in the space or by adding the same trial before the first step.',
      );
    };
    const { configs, lastResult, exploit } = trial;
    trial.configs = configs.map((config) => placeholders.bind(config, onUnbound));
    if (lastResult) lastResult.config = trial.configs[configs.indexOf(lastResult.config)];
    if (exploit) exploit.config = placeholders.bind(exploit.config, onUnbound);
    if (trial.status !== 'TERMINATED') trial.resources = this.resourcesOf(trial);
  }

  #naming(index: number, config: Config): Pick<TrialRecord, 'index' | 'id' | 'directoryName'> {
    const id = trialId(this.#idPrefix, index);
    return { index, id, directoryName: directoryName(id, config) };
  }

  #requestFor(config: Config, { resources }: TrialOverrides): ResourceRequest {
    if (resources) return checkRequest('addTrial()', resources);
    const derive = this.#resources as (config: Config) => unknown;
    return this.#commonRequest ?? checkRequest('The function given as "resources"', derive(config));
  }
}

function takeTwin(added: TrialState[], config: Config): TrialState | undefined {
  const wanted = outline(config);
  const position = added.findIndex((trial) => isDeepStrictEqual(outline(trial.configs[0]), wanted));
  return position < 0 ? undefined : added.splice(position, 1)[0];
}
