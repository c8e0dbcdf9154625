// All that one node says to another, and the check that each message passes on arrival.
import * as v from 'valibot';
import type { GroupSpec, QueueSpec } from '../protocol/specs.js';
import { INLINE_ARGUMENT_BYTES, type Id } from '../store/native.js';
import { nodeId, resources, whole } from './net/schemas.js';

const bytes = v.instance<new () => Uint8Array>(Uint8Array);
const strings = v.array(v.string());

/** An entry of some node's store. */
const address = v.tuple([nodeId, whole]);

/** A handle on its way. The sender holds its own entry `via` until the receiver releases that. */
const wire = v.object({
  home: address,
  via: whole,
  /** A tiny value from its home, in base64, which saves asking for it. */
  value: v.optional(v.pipe(v.string(), v.minLength(4))),
  /** The spec of an actor, a placement group or a stream. */
  text: v.optional(v.string()),
  /** Where an actor runs, which is all that is left of a detached one's home once that has gone. */
  seat: v.optional(v.object({ node: nodeId, hosted: v.string(), part: v.optional(v.string()) })),
});

/** A settled entry. Its bytes are the message's, or else they lie `at` an address. */
const parcel = v.object({
  sizeBytes: whole,
  streamBytes: v.pipe(whole, v.minValue(1)),
  outcome: v.picklist([0, 1, 2]),
  contents: v.optional(v.array(wire)),
  at: v.optional(address),
  /** The sender's entry, which it holds for the receiver when the bytes do not come along. */
  loan: v.optional(whole),
});

const job = v.object({
  id: v.string(),
  launch: v.object({
    execArgv: strings,
    argv: strings,
    env: v.record(v.string(), v.string()),
    cwd: v.string(),
  }),
  driverNode: nodeId,
  /** Null for no limit. */
  infeasibleTimeoutMs: v.nullable(v.number()),
});

const carried = { parcel, bytes: v.optional(bytes) };

const schemas = {
  /** What the sender has free. */
  load: v.object({ free: resources }),
  draining: v.object({}),

  /** Opens the queue that `text` describes, for the calls that name this route. */
  route: v.object({ route: whole, text: v.string(), job: v.optional(job) }),
  unroute: v.object({ route: whole }),
  callee: v.object({ name: whole, text: v.string() }),
  call: v.object({
    call: whole,
    route: whole,
    name: whole,
    flags: whole,
    timeoutMs: whole,
    /** The arguments, if they are an object of their own. */
    parcel: v.optional(parcel),
    bytes: v.optional(bytes),
    mentions: v.optional(v.array(wire)),
    /** The positions of the mentions that the call waits for. */
    awaited: v.optional(v.array(whole)),
  }),
  /** `stayMs` is how long the call waited and ran at the sender. */
  result: v.object({ call: whole, stayMs: whole, ...carried }),
  /** Asks for a call back, if it has not started. */
  recall: v.object({ call: whole }),
  returned: v.object({ call: whole }),

  /** Asks an entry's home to hold it for the sender, and to say how it settles. */
  follow: v.object({ id: whole }),
  settled: v.object({ id: whole, ...carried }),
  missing: v.object({ id: whole }),
  release: v.object({ id: whole }),

  /** Number 0 wants no answer. */
  ask: v.object({ number: whole, ...carried }),
  answer: v.object({ number: whole, ...carried }),
};

type Schemas = typeof schemas;
export type Body<Type extends keyof Schemas> = v.InferOutput<Schemas[Type]>;
export type Message = { [Type in keyof Schemas]: { type: Type } & Body<Type> }[keyof Schemas];
export type Address = [node: string, id: Id];
export type Wire = v.InferOutput<typeof wire>;
export type Parcel = v.InferOutput<typeof parcel>;
export type Packed = { parcel: Parcel; bytes?: Uint8Array };
export type ClusterJob = v.InferOutput<typeof job>;
export type ActorSeat = NonNullable<Wire['seat']>;
export type GroupSeat = NonNullable<GroupSpec['hosted']>['seats'][number];

/** Throws unless it is a whole and consistent message. */
export function checkMessage(input: unknown): asserts input is Message {
  const type = (input as Message).type;
  if (!Object.hasOwn(schemas, type)) throw new RangeError('an unknown type');
  v.assert(schemas[type], input);
  const { parcel, bytes } = input as Partial<Packed>;
  const isSound = parcel
    ? parcel.streamBytes <= parcel.sizeBytes && (parcel.at ? !bytes : bytes?.length === parcel.sizeBytes)
    : type !== 'call' || (bytes !== undefined && bytes.length > 0 && bytes.length <= INLINE_ARGUMENT_BYTES);
  if (!isSound) throw new RangeError('its bytes are not those that it describes');
}

const work = { job: v.string(), depth: v.number(), priority: v.number(), resources };
const specSchema = v.variant('kind', [
  v.object({ kind: v.literal('tasks'), ...work }),
  v.object({
    kind: v.literal('actor'),
    ...work,
    key: v.string(),
    definition: v.object({ name: v.string() }),
  }),
  v.object({ kind: v.literal('group'), key: v.string(), bundles: v.array(resources) }),
  v.object({ kind: v.literal('stream'), key: v.string() }),
]);

/** The spec in a text from another node. Throws if it is not one. */
export function parseSpec(text: string): QueueSpec {
  const spec: unknown = JSON.parse(text);
  v.assert(specSchema, spec);
  return spec as QueueSpec;
}
