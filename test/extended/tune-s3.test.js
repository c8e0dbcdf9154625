import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MB } from 'mobula';
import * as tune from 'mobula/tune';
import { range } from '../support/lists.js';
import { useRuntime } from '../support/runtime.js';
import { startDriver, stepUntil, useLab, warningsOf } from '../tune/support/experiments.js';
import { counter, readState } from '../tune/support/trainables.js';
import { startS3Server } from './s3-server.js';

const Bucket = 'experiments';
const PREFIX = 'a team/é+1';
const storagePath = `s3://${Bucket}/${PREFIX}/`;

describe('an experiment on S3', function () {
  this.timeout(120_000);
  const lab = useLab();
  const environment = { ...process.env };
  let server;
  before(async () => {
    server = await startS3Server(Bucket);
    Object.assign(process.env, server.env);
  });
  after(async () => {
    for (const key of Object.keys(server?.env ?? {})) delete process.env[key];
    Object.assign(process.env, environment);
    await server?.stop();
  });
  useRuntime({ cpus: 2 });

  async function keysBelow(name, part) {
    const { Contents = [] } = await server.client.listObjectsV2({ Bucket, Prefix: `${PREFIX}/${name}/` });
    return Contents.map(({ Key }) => Key).filter((key) => key.includes(part) && !key.endsWith('/'));
  }

  async function loggedIterations(name) {
    const [Key] = await keysBelow(name, 'result.json');
    const text = await (await server.client.getObject({ Bucket, Key })).Body.transformToString();
    return text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).training_iteration);
  }

  for (const kind of ['value', 'directory']) {
    it(`resumes from the bucket alone after a SIGKILL, with ${kind} checkpoints`, async () => {
      const gate = join(lab.path, 'gate');
      const space = { kind, steps: 6, waitAt: 4, gate, failAt: [2], paddingBytes: 12 * MB };
      const options = {
        storagePath,
        name: kind,
        resume: true,
        space,
        maxFailures: 1,
        checkpoints: { keep: 2 },
      };
      const driver = startDriver(options);
      while ((await driver.next('savedIteration')) < 3);
      await assert.rejects(lab.run(counter, options), /is open in process/);
      driver.child.kill('SIGKILL');
      await driver.exited;

      writeFileSync(gate, '');
      const results = await lab.run(counter, options);
      assert.equal(results.directory, `${storagePath}${kind}`);
      assert.ok(existsSync(join(results.trials[0].directory, 'failed-at-2')), "the trial's own file is lost");
      assert.deepEqual(await loggedIterations(kind), range(1, 6));
      const names = (await keysBelow(kind, 'checkpoint_')).map((key) => /checkpoint_\d+/.exec(key)[0]);
      assert.deepEqual([...new Set(names)], ['checkpoint_000004', 'checkpoint_000005']);

      const [trial] = (await tune.load(results.directory)).trials;
      assert.deepEqual(
        (await trial.history()).map(({ from }) => from),
        [0, 1, 1, 3, 3, 3],
      );
      assert.equal((await readState(trial.checkpoint, kind)).sum, 6);
      await assert.rejects(lab.run(counter, { ...options, resume: false }), /already exists/);
    });
  }

  it('falls back from a checkpoint that was changed in the bucket', async () => {
    const gate = join(lab.path, 'gate');
    const options = {
      storagePath,
      name: 'damaged',
      resume: true,
      space: { kind: 'directory', steps: 3, waitAt: 3, gate },
    };
    const controller = lab.controller(counter, options);
    await stepUntil(controller, () => controller.trials[0]?.checkpoints.length === 2);
    await controller.stop();
    writeFileSync(gate, '');
    const [Key] = await keysBelow('damaged', 'checkpoint_000001/state.json');
    await server.client.putObject({ Bucket, Key, Body: '{"step":2,"sum":9}' });
    assert.match((await warningsOf(() => lab.run(counter, options))).join(), /checkpoint_000001 is damaged/);
    assert.equal((await tune.load(`${storagePath}damaged`)).trials[0].lastResult.score, 3);
  });

  it('leaves no working copy behind when its process exits', async () => {
    const driver = startDriver({ storagePath, space: { steps: 2 } });
    assert.deepEqual(await driver.next('scores'), [2]);
    await driver.exited;
    assert.deepEqual(
      readdirSync(tmpdir()).filter(
        (name) => name.startsWith('mobula-tune-') && name.includes(`-${driver.child.pid}-`),
      ),
      [],
    );
  });

  it('says so when the server refuses, or holds no such experiment', async () => {
    await assert.rejects(tune.load(`${storagePath}absent`), /holds no experiment/);
    process.env.AWS_SECRET_ACCESS_KEY = 'wrong';
    await assert.rejects(lab.run(counter, { storagePath }), {
      name: 'TuneError',
      message: /cannot be saved: SignatureDoesNotMatch/,
    });
    Object.assign(process.env, server.env);
  });
});
