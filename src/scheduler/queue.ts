// Who waits: claimants sorted into lines, so that a plan looks at one of each kind however many there are.

import type { Claimant, Line, Site } from './model.js';

function lineKey(claimant: Claimant): string {
  if (claimant.kind === 'tasks') return String(claimant.id);
  const { kind, priority, depth, hasConsumers, request } = claimant;
  const where = claimant.kind === 'group' ? request.gpuParts : [claimant.workerKey, claimant.placement];
  return JSON.stringify([kind, priority, depth, hasConsumers, [...request.amounts], where]);
}

export class Queue {
  readonly lines = new Map<string, Line>();
  #turns = 0;

  /** A number later than all before it. */
  nextTurn(): number {
    return ++this.#turns;
  }

  join(claimant: Claimant, sites: readonly Site[]): void {
    const key = lineKey(claimant);
    let line = this.lines.get(key);
    if (!line) this.lines.set(key, (line = { key, members: new Set(), sites, turn: 0 }));
    line.members.add(claimant);
    claimant.line = line;
  }

  leave(claimant: Claimant): void {
    const { line } = claimant;
    if (line?.members.delete(claimant) && line.members.size === 0) this.lines.delete(line.key);
    claimant.line = claimant.sinceMs = claimant.reachableSinceMs = undefined;
    if (claimant.kind !== 'group') claimant.patientSinceMs = undefined;
  }

  /** Its wait begins anew, behind its equals. */
  sendToBack(claimant: Claimant, nowMs: number | undefined): void {
    claimant.turn = this.nextTurn();
    claimant.sinceMs = nowMs;
    claimant.reachableSinceMs = undefined;
  }
}
