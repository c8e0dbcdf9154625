// The `mobula` entry.
export { actor, getActor, kill, ready, type ActorDefinition } from './api/actor.js';
export type { ActorHandle, ActorMethod, AnyActor } from './api/actor-handle.js';
export type {
  ActorOptions,
  CallOptions,
  Placement,
  ResourceRequest,
  TaskOptions,
} from './api/call-options.js';
export { cancel } from './api/cancel.js';
export { deserialize, loadObject, saveObject, serialize } from './api/files.js';
export { init, shutdown } from './api/init.js';
export type { InitOptions } from './api/init-options.js';
export type { MapOptions } from './api/map.js';
export { get, put, type GetOptions, type PutOptions } from './api/objects.js';
export { placementGroup, type PlacementGroup, type PlacementGroupOptions } from './api/placement-group.js';
export { actorPool, type ActorPool } from './api/pool.js';
export type { Argument, RemoteFunction } from './api/remote.js';
export * from './api/state.js';
export { task, type Task } from './api/task.js';
export { asCompleted, wait, type WaitOptions } from './api/wait.js';
export { registerSerializer, type Serializer } from './codec/index.js';
export {
  ActorDiedError,
  DeadlockError,
  DefinitionError,
  GetTimeoutError,
  InsufficientResourcesError,
  InvalidArgumentError,
  MobulaError,
  ObjectLostError,
  ObjectStoreFullError,
  OutOfMemoryError,
  QueueFullError,
  ReleasedRefError,
  RuntimeStateError,
  SerializationError,
  TaskCancelledError,
  TaskTimeoutError,
  TuneError,
  WorkerCrashedError,
} from './common/errors.js';
export { GB, KB, MB, type Size } from './common/sizes.js';
export { isWorker } from './definitions/index.js';
export type * from './protocol/records.js';
export { ObjectRef } from './store/ref.js';
