// Looks at the store and its processes, for the object tests.
import { collectGarbage, nodes, storeStats } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';

/** Holds a call until `open()`. The call is given `path`. */
export function gate() {
  const path = newGate();
  return { path, reached: () => noted(path), open: () => open(path) };
}

export async function liveObjectCount() {
  await collectGarbage();
  return (await storeStats()).objectCount;
}

export const nodePid = async () => (await nodes())[0].pid;
