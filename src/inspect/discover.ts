// Finds this user's runtimes, and the experiments that they run, in /proc. A runtime does nothing to be found.
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { basename, relative } from 'node:path';
import { RuntimeStateError } from '../common/errors.js';
import { show } from '../common/printable.js';
import { allPids, ifVisible, statOf } from '../common/processes.js';

export interface FoundRuntime {
  /** Of the driver, or of `mobula node`. */
  pid: number;
  nodePid: number;
  /** Such as "train.js". */
  program: string;
  directory: string;
  /** Opens the segment. */
  segmentPath: string;
  segmentInode: number;
}

const SEGMENT_LINK = '/memfd:mobula (deleted)';
const STATE_FILE = '/.mobula/state.mdb';
const MAX_PATH_LENGTH = 200;

const argumentsOf = (pid: number): string[] => readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');

function openFiles(pid: number): { path: string; target: string }[] {
  const paths = (ifVisible(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) => `/proc/${pid}/fd/${fd}`);
  return paths.map((path) => ({ path, target: ifVisible(() => readlinkSync(path)) ?? '' }));
}

const segmentsOf = (pid: number): string[] =>
  openFiles(pid).flatMap(({ path, target }) => (target === SEGMENT_LINK ? path : []));
const inodeOf = (path: string): number | undefined => ifVisible(() => statSync(path).ino);

function programOf(pid: number, directory: string): string {
  const [command, ...words] = argumentsOf(pid);
  const script = words.find((word, index) => isScript(word, words[index - 1]));
  if (!script) return basename(command);
  return script.startsWith(`${directory}/`) ? relative(directory, script) : script;
}

const isScript = (word: string, before = ''): boolean =>
  /^[^-].*\.[cm]?[jt]sx?$/s.test(word) && !/^(-r|--require|--import|--(experimental-)?loader)$/.test(before);

function runtimeOfNode(nodePid: number): FoundRuntime | undefined {
  if (statSync(`/proc/${nodePid}`).uid !== process.getuid!()) return undefined;
  const [script, command] = argumentsOf(nodePid)
    .slice(1)
    .filter((word) => !word.startsWith('-'));
  const isEmbedded = script?.endsWith('/dist/node.js');
  const isStandalone =
    script?.endsWith('/dist/testing-node.js') ||
    (command === 'node' && /(^|\/)(mobula|cli\.js)$/.test(script));
  const [segmentPath] = isEmbedded || isStandalone ? segmentsOf(nodePid) : [];
  if (!segmentPath) return undefined;
  const pid = isEmbedded ? statOf(nodePid).parent : nodePid;
  const directory = readlinkSync(`/proc/${pid}/cwd`);
  const program = isEmbedded ? programOf(pid, directory) : 'mobula node';
  return { pid, nodePid, program, directory, segmentPath, segmentInode: statSync(segmentPath).ino };
}

export function findRuntimes(): FoundRuntime[] {
  return allPids().flatMap((pid) => ifVisible(() => runtimeOfNode(pid)) ?? []);
}

/** The runtime that this process belongs to; without a pid, the only one, or the only one started in this directory. */
export function chooseRuntime(pid: number | undefined): FoundRuntime {
  const all = findRuntimes();
  const inodes = pid === undefined ? [] : segmentsOf(pid).map(inodeOf);
  const isWanted = ({ directory, segmentInode }: FoundRuntime): boolean =>
    pid === undefined ? all.length === 1 || directory === process.cwd() : inodes.includes(segmentInode);
  const wanted = all.filter(isWanted);
  if (wanted.length === 1) return wanted[0];

  const problem = pid === undefined ? '' : `Process ${pid} is not part of a runtime of yours. `;
  if (all.length === 0) {
    throw new RuntimeStateError(
      `${problem}No runtime is running. Start a program that calls init(), or give --address for a cluster.`,
    );
  }
  const lines = all.map(
    (each) =>
      `\n  --pid ${each.pid}  ${show(each.program, MAX_PATH_LENGTH)} in ${show(each.directory, MAX_PATH_LENGTH)}`,
  );
  throw new RuntimeStateError(`${problem || 'Several runtimes are running. '}Choose one:${lines.join('')}`);
}

export const isRunning = ({ segmentPath, segmentInode }: FoundRuntime): boolean =>
  inodeOf(segmentPath) === segmentInode;

/** A segment names its processes by pid and rings them by socket, and both belong to a namespace. */
export const sharesNamespaces = ({ nodePid }: FoundRuntime): boolean =>
  ['pid', 'net'].every((kind) => inodeOf(`/proc/${nodePid}/ns/${kind}`) === inodeOf(`/proc/self/ns/${kind}`));

/** The directories of the experiments that a driver has open. */
export function experimentsOf(pid: number): string[] {
  const files = openFiles(pid).filter(({ target }) => target.endsWith(STATE_FILE));
  return [...new Set(files.map(({ target }) => target.slice(0, -STATE_FILE.length)))];
}
