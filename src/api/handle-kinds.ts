// Tells a store which classes stand for the handles that arrive inside values.
import { HandleKind } from '../store/handles.js';
import type { Store } from '../store/store.js';
import { actorHandle } from './actor-handle.js';
import { PlacementGroup } from './placement-group.js';

export function registerHandles({ reader }: Store): void {
  reader.makers[HandleKind.Actor] = actorHandle;
  reader.makers[HandleKind.Group] = (holding) => new PlacementGroup(holding);
}
