// What Tune's end-to-end tests share: a place for experiments, and ways to step and to inspect them.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import * as tune from 'mobula/tune';

const DEADLINE_MS = 40_000;

export const alwaysPause = { onTrialResult: () => 'pause' };

/** Gives each test of the suite an empty storage path, and stops the controllers that it leaves running. */
export function useLab() {
  const controllers = [];
  const withPath = (options) => ({ storagePath: lab.path, verbose: false, ...options });
  const lab = {
    path: '',
    run: (train, options) => tune.run(train, withPath(options)),
    controller(train, options) {
      controllers.push(new tune.Controller(train, withPath(options)));
      return controllers.at(-1);
    },
  };
  beforeEach(() => void (lab.path = mkdtempSync(join(tmpdir(), 'mobula tune é-'))));
  afterEach(async () => {
    for (const controller of controllers.splice(0)) await controller.stop();
    rmSync(lab.path, { recursive: true, force: true });
  });
  return lab;
}

export async function stepUntil(controller, isReached = () => controller.isFinished()) {
  const endMs = performance.now() + DEADLINE_MS;
  while (!(await isReached())) {
    assert.ok(performance.now() < endMs, `never reached: ${isReached}, with ${statuses(controller)}`);
    await controller.step();
  }
}

export const statuses = ({ trials }) => trials.map(({ status }) => status);

export function checkpointNames({ directory }) {
  return readdirSync(directory)
    .filter((name) => name.includes('checkpoint_'))
    .sort();
}

export function loggedResults({ directory }) {
  return readFileSync(join(directory, 'result.json'), 'utf8').split('\n').filter(Boolean).map(JSON.parse);
}

export const loggedIterations = (trial) => loggedResults(trial).map((result) => result.training_iteration);

/** What Tune has warned of while the work ran. */
export async function warningsOf(work) {
  const [warn, warnings] = [console.warn, []];
  console.warn = (message) => warnings.push(message);
  await work().finally(() => (console.warn = warn));
  return warnings;
}

export const DRIVER = fileURLToPath(new URL('driver.js', import.meta.url));

/** A driver in a process group of its own, as a terminal would start it. */
export function startDriver(options, env = process.env) {
  const child = spawn(process.execPath, [DRIVER, JSON.stringify(options)], { detached: true, env });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    child,
    exited: once(child, 'exit'),
    pressCtrlC: () => process.kill(-child.pid, 'SIGINT'),
    /** The value of the next message that has this key. */
    async next(key) {
      for (let line; !(line = await lines.next()).done;) {
        const message = JSON.parse(line.value);
        if (key in message) return message[key];
        assert.equal(message.error, undefined);
      }
      assert.fail(`the driver ended without saying ${key}: ${await text(child.stderr)}`);
    },
  };
}
