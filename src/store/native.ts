// The whole native interface. The numbers here mirror the enums in native/.
import { RuntimeStateError } from '../common/errors.js';

const { createRequire } = process.getBuiltinModule('node:module');
const { dirname } = process.getBuiltinModule('node:path');

type ValueOf<Enum> = Enum[keyof Enum];

/** An entry's generation above its index. */
export type Id = number;
/** A process's place in the segment. */
export type Slot = number;

export const Phase = { Gone: 0, Pending: 2, Value: 3, Error: 4 } as const;
export type Phase = ValueOf<typeof Phase>;
/** From `Control` on, entries are the runtime's own: neither charged nor listed. */
export const Role = { Object: 0, Call: 1, Arguments: 2, Control: 3, Name: 4, Queue: 5 } as const;
export type Role = ValueOf<typeof Role>;
export const HoldKind = {
  Handle: 1,
  Pin: 2,
  View: 3,
  Watch: 4,
  Content: 5,
  Argument: 6,
  Dependency: 7,
} as const;
export type HoldKind = ValueOf<typeof HoldKind>;
export const Charge = { Quota: 0, Pool: 1, Overdraft: 2 } as const;
export type Charge = ValueOf<typeof Charge>;
/** A quiet error is not reported if nobody reads it. */
export const Outcome = { Value: 0, Error: 1, QuietError: 2 } as const;
export type Outcome = ValueOf<typeof Outcome>;
export const Refusal = { None: 0, PoolFull: 1, QuotaFull: 2 } as const;
export type Refusal = ValueOf<typeof Refusal>;
export const Mode = { Busy: 0, Searching: 1, Napping: 2, Sleeping: 3 } as const;
export type Mode = ValueOf<typeof Mode>;
export const Recall = { idle: 1, next: 2 } as const;
export const Verdict = { None: 0, Memory: 1, Heap: 2, Timeout: 3 } as const;
export const Survey = { Objects: 0, Calls: 1, Children: 2, Spillable: 3, Kept: 4 } as const;
/** Above the 16 bits of `maxRetries`. */
export const SubmitFlag = {
  Watched: 1 << 16,
  Consumer: 1 << 17,
  RetryErrors: 1 << 18,
  Control: 1 << 19,
} as const;
/** Where in `out` a method leaves what does not fit its return value. */
export const Out = {
  Phase: 0,
  Hold: 1,
  Name: 2,
  Queue: 3,
  ArgumentBytes: 4,
  Attempt: 5,
  RetriesError: 6,
  TimeoutMs: 7,
  StartNs: 8,
  Box: 9,
  /** After `take`: the `flags` with which `submit` makes the same call, at the same attempt. */
  SubmitFlags: 10,
} as const;

export const NODE_SLOT = 1;
export const MAX_RETRIES = 0xffff;
export const INLINE_ARGUMENT_BYTES = 64;
/** A notice that only wakes. */
export const NUDGE = 1;
/** A notice that others may have been lost. */
export const RESYNC = 2;

export const indexOf = (id: Id): number => id & 0x3ffffff;

export interface EntryInfo {
  id: Id;
  phase: Phase;
  role: Role;
  owner: Slot;
  isReferenced: boolean;
  isAbsent: boolean;
  isUnseen: boolean;
  isBlocked: boolean;
  sizeBytes: number;
  streamBytes: number;
  name: number;
  site: number;
  creatorPid: number;
  /** Valid while it is pending. */
  queue: Id;
  /** 0 while it is queued. */
  runner: Slot;
  attempt: number;
  maxRetries: number;
  timeoutMs: number;
}

export const hasRetries = ({ attempt, maxRetries }: EntryInfo): boolean =>
  attempt < maxRetries || maxRetries === MAX_RETRIES;

/** Objects that were made alike and are of like size; with a `kind`, those of them that one holder holds in that way. */
export interface ObjectGroup extends Pick<EntryInfo, 'role' | 'name' | 'site' | 'creatorPid' | 'isAbsent'> {
  /** The number of bits in each one's size. */
  sizeBits: number;
  kind: HoldKind | 0;
  /** 0 for holds by entries. */
  holderPid: number;
  count: number;
  bytes: number;
}

export interface ProcessInfo {
  pid: number;
  running: number;
  /** The call that it claimed last. */
  call: Id;
  callStartNs: number;
  verdict: ValueOf<typeof Verdict>;
  verdictCall: Id;
  observedBytes: number;
  quotaBytes: number;
  quotaUsedBytes: number;
  finishedCalls: number;
}

export interface Backlog {
  waiting: number;
  blocked: number;
  idleWorkers: number;
  running: number;
  hasConsumers: boolean;
  listener: Slot;
}

export interface Usage {
  capacityBytes: number;
  usedBytes: number;
  /** The unused part of all quotas. */
  reservedBytes: number;
  /** Free, but not yet returned to the system. */
  warmBytes: number;
  /** Moves whenever an object is stored or read. */
  clock: number;
}

/** One process's attachment to a segment. Only the process that has claimed a pending entry may settle it. */
export interface Native {
  readonly slot: Slot;
  close(): void;
  /** Whether the doorbell keeps the event loop alive. */
  keepAlive(alive: boolean): void;

  /** A pending entry, owned and claimed by this process. */
  create(role: Role, site: number): Id;
  allocate(id: Id, sizeBytes: number, streamBytes: number, charge: Charge): Refusal;
  write(id: Id, offset: number, bytes: Uint8Array): void;
  /** Settles an allocated entry, or ends the absence of a settled one. */
  publish(id: Id, outcome: Outcome, contents?: readonly Id[]): void;
  /** Allocates, writes from the write buffer and publishes. */
  settle(id: Id, streamBytes: number, outcome: Outcome, charge: Charge): Refusal;
  /** The one entry with this text. A name lasts for ever; a queue comes with a hold, in `Out.Hold`. */
  intern(text: string, role: Role, ordered: boolean, listener: Slot): Id;
  text(idOrIndex: number): string;
  /** Starts a new quota for this process, or with 0 ends it. */
  openAccount(quotaBytes: number): void;

  phase(id: Id): Phase;
  /** The stream's length, or 0 if there is none here. Copies it to the read buffer if it fits; if there is more, `Out.Hold` pins it. */
  read(id: Id): number;
  copy(id: Id, offset: number, into: Uint8Array): void;
  /** Copy-on-write, and holds the object until it is collected. Undefined if the process has too many. */
  view(id: Id, offset: number, sizeBytes: number): ArrayBuffer | undefined;
  /** Where the bytes lie in the segment's file. */
  fileOffset(id: Id): number;
  /** The ids of the handles in a value, or in a call's arguments. */
  mentions(id: Id, inArguments: boolean): Id[];
  /** 0 if the entry is gone or, for a pin, absent. */
  hold(id: Id, kind: HoldKind): number;
  release(hold: number): void;
  /** Gives up the handle that came with `create` or `submit`. */
  disown(id: Id): void;
  silence(id: Id): void;
  /** If the entry is pending, a notice will follow. */
  watch(id: Id): Phase;

  /**
   * The arguments are in the write buffer, or are the object `box`, which the call takes over from this process.
   * The call waits for that, and for each mentioned id that is negated.
   */
  submit(
    queue: Id,
    name: number,
    site: number,
    argumentBytes: number,
    flags: number,
    timeoutMs: number,
    parent: Id,
    box: Id,
    mentioned: readonly number[] | undefined,
  ): Id;
  /** Claims like `claim`, without a lease. After 0, the queue's listener will hear of the next call. */
  take(queue: Id, blockedToo: boolean): Id;
  /** Puts a claimed call at the back of a queue, as the same attempt. */
  move(id: Id, queue: Id): void;
  /** How many unfinished calls have left this queue for another. They count in its `load`. */
  setForwarded(queue: Id, count: number): void;
  /** Claims a call if it is still queued. */
  withdraw(id: Id): boolean;
  /** Puts a claimed call at the front of a queue, as its next attempt. */
  retry(id: Id, queue: Id): void;
  /** With `rearm`, the listener will hear of the next backlog, unless there is one now. */
  backlog(queue: Id, rearm: boolean): Backlog;
  /** The number of unfinished calls, or -1 after `markDead`. */
  load(queue: Id): number;
  markDead(queue: Id): void;
  setListener(queue: Id, listener: Slot): void;

  /** 0 if there is none. Leaves the entry's phase in `out`. */
  nextNotice(): number;
  /** Asks to be rung after so many notices, or an urgent one. False if one is here already. */
  sleep(batch: number): boolean;
  wake(): void;
  /** 0 if a notice or, if asked, a call came in time. Otherwise the microseconds lost, which a yield can make many. */
  spin(forCalls: boolean, durationUs: number): number;

  /** The next call of the leased queue, or 0. Its facts are in `out`, and its arguments in the read buffer. */
  claim(): Id;
  endCall(name: number, startNs: number): void;
  isLookout(): boolean;
  /** Stops searching the queue, unless it returns `Searching`. */
  rest(): Mode;
  lend(lending: boolean): void;
  /** 0 means no limit. Times are those of `process.hrtime`. */
  arm(call: Id, requestBytes: number, deadlineNs: number): void;
  /** What earlier calls have left, live or not, beyond what cannot harm the next. */
  leftOverBytes(requestBytes: number, trimsFirst: boolean): number;
  /** Counts what is live now as the worker's own, and returns those bytes. */
  rebase(): number;
  checkMemory(): void;
  /** While excused, no verdict on memory is passed. */
  excuseMemory(isExcused: boolean): void;

  grant(worker: Slot, queue: Id): void;
  /** Whether the lease has ended. If not, the worker will end it and nudge the node. */
  recall(worker: Slot, when: ValueOf<typeof Recall>): boolean;
  hasLease(worker: Slot): boolean;
  isLending(worker: Slot): boolean;
  setContended(contended: boolean): void;
  /** Frees all that a dead process held. Returns what it had claimed, which this process now has. */
  reap(dead: Slot): Id[];
  /** Drops the bytes of an object that is not pinned. The node hears when nothing holds it any more. */
  evict(id: Id): boolean;
  /** The node will hear when it is settled and nothing holds it. */
  keep(id: Id): void;
  /** Takes the place of `allocate` and `write` where the bytes lie on another node. It keeps the entry too. */
  markAbsent(id: Id, sizeBytes: number, streamBytes: number): void;
  /** Frees a kept entry, unless it is held or in use. */
  discard(id: Id): boolean;
  /** The node is nudged once when the store's use passes this. */
  setAlarm(usedBytes: number): void;
  trim(): void;

  usage(): Usage;
  countObjects(): number;
  survey(which: ValueOf<typeof Survey>, parent: Id, limit: number): Id[];
  describe(id: Id): EntryInfo | undefined;
  /** `holder` is a process id, or from `Content` on an entry's id. */
  holdsOn(ids: readonly Id[]): { target: Id; kind: HoldKind; holder: number }[];
  /** Holds by entries come under process 0, and dependencies as arguments. An object's bytes count once in a total. */
  holdTotals(): { pid: number; kind: HoldKind; count: number; bytes: number }[];
  objectTotals(): ObjectGroup[];
  /** Pending calls, by queue, callee, site and state. */
  callTotals(): { example: Id; count: number }[];
  /** By slot; 0 where there is no process. */
  pids(): number[];
  process(slot: Slot): ProcessInfo;
  history(slot: Slot): { name: number; startNs: number; durationUs: number }[];
}

export interface Addon {
  createSegment(capacityBytes: number): number;
  /** Takes over the descriptor. */
  attach(options: {
    fd: number;
    isNode: boolean;
    writeBuffer: Buffer;
    readBuffer: Buffer;
    out: Float64Array;
    onWake(): void;
  }): Native;
  adoptOrphans(): void;
  dieWithParent(): void;
  leadProcessGroup(): void;
  endOrphan(pid: number): void;
  punchPages(fd: number, from: number, to: number): void;
  /** Has `malloc` keep freed pages for reuse, until `trimHeap`. */
  keepHeapWarm(): void;
  trimHeap(): void;
  pageFaultCount(): number;
  isUnwritten(view: ArrayBuffer): boolean;
}

const require = createRequire(import.meta.url);
let loaded: Addon | undefined;

export const packageRoot = (): string => dirname(require.resolve('mobula/package.json'));

export function addon(): Addon {
  if (process.platform !== 'linux' || !['x64', 'arm64'].includes(process.arch)) {
    throw new RuntimeStateError(
      `mobula runs on Linux x64 and arm64, not ${process.platform} ${process.arch}.`,
    );
  }
  try {
    return (loaded ??= require('node-gyp-build')(packageRoot()) as Addon);
  } catch (cause) {
    throw new RuntimeStateError(
      "mobula's native addon is missing, or was built for another system. " +
        'Install python3, make and g++ 11 or later, then run: npm rebuild mobula --ignore-scripts=false',
      { cause },
    );
  }
}
