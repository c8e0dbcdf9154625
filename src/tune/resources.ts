// Checks what a trial asks for, and spells it out as the bundles to reserve.
import * as v from 'valibot';
import { amount, options, size, validate } from '../common/validate.js';
import type { Config, ResourceRequest, Resources } from './types.js';

/** A request, or a function that derives one from the trial's config. */
export type ResourcesOption<C> = ResourceRequest | ((config: C) => ResourceRequest);

const bundle = options({
  cpus: amount,
  gpus: amount,
  memory: size,
  objectStoreMemory: size,
  resources: v.record(v.string(), amount, 'an object of amounts by name'),
});

const LIST_HELP = 'a bundle of resources, or a list of them that is not empty';
const list = v.pipe(v.array(bundle), v.nonEmpty(LIST_HELP));

/** @internal */
export const request: v.GenericSchema<unknown, ResourceRequest> = v.lazy((input) =>
  Array.isArray(input) ? list : bundle,
);

/** @internal */
export const resourcesOption = v.lazy((input) =>
  typeof input === 'function' ? v.function() : request,
) as v.GenericSchema<unknown, ResourcesOption<Config>>;

const wrapped = options({ resources: request });

/** The checked request, with sizes in bytes. The trial's own bundle has one CPU unless it says otherwise. */
export function checkRequest(where: string, given: unknown): ResourceRequest {
  const checked = validate(where, wrapped, { resources: given ?? null }).resources!;
  const withCpu = (first: Resources): Resources => ({ ...first, cpus: first.cpus ?? 1 });
  return isList(checked) ? checked.with(0, withCpu(checked[0])) : withCpu(checked);
}

/** What a trial's runners are placed by. */
export interface Layout {
  /** The first `runnerCount` of them hold one runner each. */
  bundles: readonly Resources[];
  runnerCount: number;
  /** Whether the bundles form a placement group, in which the trial's own tasks and actors run too. */
  isGroup: boolean;
}

export function layoutOf(resources: ResourceRequest, runnerCount = 1): Layout {
  const [first, ...others] = isList(resources) ? resources : [resources];
  const bundles = [...Array<Resources>(runnerCount).fill(first), ...others];
  return { bundles, runnerCount, isGroup: isList(resources) || runnerCount > 1 };
}

function isList(resources: ResourceRequest): resources is readonly Resources[] {
  return Array.isArray(resources);
}
