// Mounts a small tmpfs in a namespace of its own, so it needs root or unprivileged user namespaces.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { DRIVER, useLab } from '../tune/support/experiments.js';

/** Runs the driver on a disk that fills up, once more while it is full, and a third time after it has grown. */
const SCRIPT = `
  mount -t tmpfs -o size=2m none "$DISK" && "$@"
  head -c 2m /dev/zero > "$DISK/filler"; "$@"
  mount -o remount,size=500m "$DISK" && "$@"
  echo "{\\"lines\\": $(cat "$DISK"/e/trial_*/result.json | wc -l)}"`;

const FILLERS = {
  'value checkpoints': { kind: 'value', steps: 20, paddingBytes: 300_000 },
  'directory checkpoints': { kind: 'directory', steps: 20, paddingBytes: 300_000 },
  results: { steps: 6000, every: 500 },
};

describe('an experiment on a disk that fills up', () => {
  const lab = useLab();

  for (const [filler, space] of Object.entries(FILLERS)) {
    it(`with ${filler} ends with an error that says so, and resumes from what it had saved`, async () => {
      const options = {
        storagePath: lab.path,
        name: 'e',
        resume: true,
        space,
        checkpoints: { writeBehind: false },
      };
      const command = ['sh', '-c', SCRIPT, 'sh', process.execPath, DRIVER, JSON.stringify(options)];
      const env = { ...process.env, DISK: lab.path };
      const { stdout } = await promisify(execFile)('unshare', ['--map-root-user', '--mount', ...command], {
        env,
      });
      const messages = stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      const all = (key) => messages.filter((message) => key in message).map((message) => message[key]);

      assert.equal(all('error').length, 2);
      for (const error of all('error')) assert.match(error, /^TuneError: The disk of .* is full/);
      assert.ok(
        messages.findIndex((message) => message.savedIteration) <
          messages.findIndex((message) => message.error),
      );
      const every = space.every ?? 1;
      assert.deepEqual(
        all('savedIteration'),
        Array.from({ length: space.steps / every }, (_, i) => (i + 1) * every),
      );
      assert.deepEqual([all('scores'), all('lines')], [[[space.steps]], [space.steps]]);
    });
  }
});
