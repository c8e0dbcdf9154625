// The books of one stock of resources, a node or a bundle: what is free, what is lent, and on which GPU.

import { addAmounts, amountOf, type Amounts, toAmounts, WHOLE } from './resources.js';
import type { Resources } from './types.js';

/** What must be had all at once. */
export interface Request {
  amounts: Amounts;
  cpus: number;
  /** The GPU amount of each part (a group has one part for each bundle), since each is packed by itself. */
  gpuParts: readonly number[];
}

/** Amounts by GPU id. */
export type Devices = ReadonlyMap<string, number>;

const NO_DEVICES: Devices = new Map();

export function toRequest(resources: Resources): Request {
  const amounts = toAmounts(resources);
  let gpus = amountOf(amounts, 'gpus');
  // Only a request for less than one GPU shares a device.
  if (gpus > WHOLE) amounts.set('gpus', (gpus = Math.ceil(gpus / WHOLE) * WHOLE));
  return { amounts, cpus: amountOf(amounts, 'cpus'), gpuParts: [gpus] };
}

export function joinRequests(parts: readonly Request[]): Request {
  const amounts = new Map<string, number>();
  for (const part of parts) addAmounts(amounts, part.amounts);
  return { amounts, cpus: amountOf(amounts, 'cpus'), gpuParts: parts.flatMap((part) => part.gpuParts) };
}

/** Largest part first, each piece on the fullest device that has room, so that whole devices stay whole. */
function pack(parts: readonly number[], devices: Devices): Devices[] | undefined {
  const free = new Map(devices);
  const packed = parts.map(() => new Map<string, number>());
  for (const index of [...parts.keys()].sort((a, b) => parts[b] - parts[a])) {
    const piece = Math.min(parts[index], WHOLE);
    for (let left = parts[index]; left > 0; left -= piece) {
      let best: string | undefined;
      for (const [id, room] of free)
        if (room >= piece && (best === undefined || room < amountOf(free, best))) best = id;
      if (best === undefined) return undefined;
      free.set(best, amountOf(free, best) - piece);
      packed[index].set(best, piece);
    }
  }
  return packed;
}

export class Pool {
  readonly total: Amounts;
  readonly devices: Devices;
  /** The total less all that is held, lent or not. Its CPUs are negative while some are borrowed. */
  readonly free: Map<string, number>;
  readonly freeDevices: Map<string, number>;
  lentCpus = 0;

  constructor(total: Amounts, devices: Devices) {
    this.total = total;
    this.devices = devices;
    this.free = new Map(total);
    this.freeDevices = new Map(devices);
  }

  usable(name: string): number {
    return amountOf(this.free, name) + (name === 'cpus' ? this.lentCpus : 0);
  }

  /** The names that keep the request out now. */
  missing(request: Request): string[] {
    const names = [];
    for (const [name, amount] of request.amounts) {
      if (amount > this.usable(name) || (name === 'gpus' && !pack(request.gpuParts, this.freeDevices)))
        names.push(name);
    }
    return names;
  }

  fits(request: Request): boolean {
    return this.missing(request).length === 0;
  }

  /** Whether the amounts are free, on whichever devices. */
  covers(amounts: Amounts): boolean {
    for (const [name, amount] of amounts) if (amount > this.usable(name)) return false;
    return true;
  }

  /** The names that would keep the request out if nothing were held. */
  neverEnough(request: Request): string[] {
    return new Pool(this.total, this.devices).missing(request);
  }

  wouldBorrow(request: Request): boolean {
    return request.cpus > 0 && request.cpus > amountOf(this.free, 'cpus');
  }

  /** The devices for each part of a request that fits. */
  chooseDevices(request: Request): Devices[] {
    if (!request.amounts.has('gpus')) return request.gpuParts.map(() => NO_DEVICES);
    return pack(request.gpuParts, this.freeDevices)!;
  }

  take(amounts: Amounts, devices: Devices): void {
    addAmounts(this.free, amounts, -1);
    addAmounts(this.freeDevices, devices, -1);
  }

  give(amounts: Amounts, devices: Devices): void {
    addAmounts(this.free, amounts);
    addAmounts(this.freeDevices, devices);
  }
}
