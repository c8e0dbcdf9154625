// One process's connection to the shared segment: the parts that write, read, hold and wait.
import { ObjectLostError } from '../common/errors.js';
import { KB } from '../common/sizes.js';
import { Collector } from './collector.js';
import { Finalizers, formatId, Holding } from './handles.js';
import { addon, HoldKind, indexOf, NODE_SLOT, Out, Role, type Id, type Native, type Slot } from './native.js';
import { Pump } from './pump.js';
import { Reader } from './reader.js';
import { Waits } from './waits.js';
import { Writer } from './writer.js';

const BUFFER_BYTES = 32 * KB;

export class Store {
  /** The segment's file, for those who move bytes without this thread. */
  readonly fd: number;
  readonly native: Native;
  readonly out = new Float64Array(Object.keys(Out).length);
  readonly finalizers = new Finalizers();
  readonly collector = new Collector(this.finalizers);
  readonly waits: Waits;
  readonly pump: Pump;
  readonly writer: Writer;
  readonly reader: Reader;
  /** Why the runtime has ended, once it has. */
  ended: Error | undefined;

  readonly #names = new Map<string, number>();

  /** Takes over the descriptor. */
  constructor(fd: number, isNode: boolean) {
    const writeBuffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
    const readBuffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
    const onWake = (): void => this.pump.wake();
    this.fd = fd;
    this.native = addon().attach({ fd, isNode, writeBuffer, readBuffer, out: this.out, onWake });
    this.waits = new Waits(this.native, this.out);
    const cores = isNode ? 0 : process.getBuiltinModule('node:os').availableParallelism();
    this.pump = new Pump(this.native, this.waits, cores);
    this.writer = new Writer(this, writeBuffer);
    this.reader = new Reader(this, readBuffer);
  }

  /** The native side, for code that resumes after an await. Throws if the runtime has ended meanwhile. */
  open(): Native {
    if (this.ended) throw this.ended;
    return this.native;
  }

  hold(id: Id, kind: number): Holding {
    const hold = this.native.hold(id, HoldKind.Handle);
    if (hold === 0) throw new ObjectLostError(`The object ${formatId(id)} is no longer in the store.`);
    return new Holding(this, id, kind, hold);
  }

  /** The number of a text that the whole node shares. Names are never freed, so they come from programs, not data. */
  name(text: string): number {
    let index = this.#names.get(text);
    if (index === undefined)
      this.#names.set(text, (index = indexOf(this.native.intern(text, Role.Name, false, 0))));
    return index;
  }

  /** The queue that this text describes, made if need be. In an ordered one, no call passes an earlier one of its caller. */
  queue(text: string, kind: number, ordered: boolean, listener: Slot = NODE_SLOT): Holding {
    const id = this.native.intern(text, Role.Queue, ordered, listener);
    return new Holding(this, id, kind, this.out[Out.Hold]);
  }

  /** Rejects all waits. Views stay readable. */
  close(reason: Error): void {
    if (this.ended) return;
    this.ended = reason;
    this.pump.stop();
    this.waits.abandon();
    this.native.close();
  }
}
