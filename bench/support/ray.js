// Runs a Python peer. Ray probes outside addresses, so it gets a network of its own with nothing but loopback.
import { fileURLToPath } from 'node:url';

/** A Python that has Ray, if one is given. */
export const python = process.env.MOBULA_BENCH_PYTHON;

/** The command and its arguments. */
export function isolatedPeer(script, args) {
  const isolation = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
  return [
    'unshare',
    [...isolation, python, '-B', fileURLToPath(new URL(`../peers/${script}`, import.meta.url)), ...args],
  ];
}
