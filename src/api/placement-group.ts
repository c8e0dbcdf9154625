// `placementGroup`: bundles of resources that are reserved all together or not at all.
import * as v from 'valibot';
import { options, validate } from '../common/validate.js';
import { openQueue, uniqueKey, type Strategy } from '../protocol/specs.js';
import { Handle, HOLDING } from '../store/handles.js';
import { requestEntries, resourcesOf, type ResourceRequest } from './call-options.js';
import { currentSession } from './session.js';

export interface PlacementGroupOptions {
  /** How the bundles lie across nodes. Default: `'pack'`. */
  strategy?: Strategy;
}

const STRATEGIES = ['pack', 'spread', 'strict-pack', 'strict-spread'] as const;
const BUNDLES_HELP = 'a list of 1 to 10,000 bundles, such as [{ cpus: 1 }]';

const bundlesSchema = v.pipe(
  v.array(options(requestEntries), BUNDLES_HELP),
  v.minLength(1, BUNDLES_HELP),
  v.maxLength(10_000, BUNDLES_HELP),
);
const optionsSchema = options({
  strategy: v.pipe(
    v.string('a string'),
    v.transform((name) => name.trim().toLowerCase().replace(/[_ ]/g, '-')),
    v.picklist(STRATEGIES, `one of ${STRATEGIES.join(', ')}`),
  ),
});

/** It lasts until `remove()`, or until it has no handle left and nothing runs or waits in it. */
export class PlacementGroup extends Handle implements AsyncDisposable {
  /** Resolves once every bundle is reserved. Rejects with `InsufficientResourcesError` if they can never be. */
  ready(): Promise<void> {
    return this.#ask('groupReady');
  }

  /** Frees the bundles, and ends the tasks and actors in them. */
  remove(): Promise<void> {
    return this.#ask('removeGroup');
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.remove();
  }

  async #ask(name: 'groupReady' | 'removeGroup'): Promise<void> {
    await currentSession().client.request(name, this[HOLDING].check().id);
    // Used after the await, so that the handle is not collected while it waits.
    this[HOLDING].check();
  }
}

export function placementGroup(
  bundles: readonly ResourceRequest[],
  given: PlacementGroupOptions = {},
): PlacementGroup {
  const resources = validate('placementGroup()', bundlesSchema, bundles).map(resourcesOf);
  const { strategy = 'pack' } = validate('placementGroup()', optionsSchema, given);
  const { client, store, scope } = currentSession();
  const holding = openQueue(store, {
    kind: 'group',
    key: uniqueKey(),
    job: scope.job,
    bundles: resources,
    strategy,
  });
  client.tell('createGroup', holding.id);
  return new PlacementGroup(holding);
}
