// Holds a call at a known point until the test lets it go. A gate is a folder, so it works across processes and nodes.
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { until } from './until.js';

let scratch;

/** In the test. Pass the result to a call as an argument. */
export function newGate() {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), 'mobula-gates-'));
    process.once('exit', () => rmSync(scratch, { recursive: true, force: true }));
  }
  const gate = mkdtempSync(join(scratch, 'gate-'));
  writeFileSync(join(gate, 'notes'), '');
  return gate;
}

export const open = (gate) => writeFileSync(join(gate, 'open'), '');
export const isOpen = (gate) => existsSync(join(gate, 'open'));

/** Leaves a note for the test, and returns how many there are. */
export function note(gate, value = process.pid) {
  appendFileSync(join(gate, 'notes'), `${JSON.stringify(value)}\n`);
  return notes(gate).length;
}

export function notes(gate) {
  const lines = readFileSync(join(gate, 'notes'), 'utf8').split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

/** The notes, once there are so many. */
export async function noted(gate, count = 1) {
  await until(() => notes(gate).length >= count);
  return notes(gate);
}

/** In a call: notes its process id, and waits until the gate opens or the signal aborts. */
export async function pass(gate, signal) {
  note(gate);
  while (!isOpen(gate)) await delay(2, undefined, { signal });
}

/** The same, without a turn of the event loop. */
export function passBlocking(gate) {
  note(gate);
  while (!isOpen(gate)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
}
