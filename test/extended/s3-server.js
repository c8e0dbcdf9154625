// A real S3-compatible server on loopback: SeaweedFS, from conda-forge.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3 } from '@aws-sdk/client-s3';

const WEED = process.env.MOBULA_TEST_WEED ?? 'weed';
const START_TIMEOUT_MS = 90_000;
const SERVICES = ['master', 'volume', 'filer', 's3'];

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** `env` points the AWS SDK at the server, and at nothing else. */
export async function startS3Server(bucket) {
  const directory = mkdtempSync(join(tmpdir(), 'mobula-s3-'));
  const [accessKey, secretKey] = [randomBytes(8).toString('hex'), randomBytes(16).toString('hex')];
  const identities = [{ name: 'test', credentials: [{ accessKey, secretKey }], actions: ['Admin'] }];
  writeFileSync(join(directory, 's3.json'), JSON.stringify({ identities }));
  const ports = await freePorts(2 * SERVICES.length);
  const child = spawn(
    WEED,
    [
      ...[
        'server',
        '-s3',
        '-dir=.',
        '-s3.config=s3.json',
        '-ip=127.0.0.1',
        '-ip.bind=127.0.0.1',
        '-s3.ip.bind=127.0.0.1',
      ],
      ...['-master.telemetry=false', '-master.volumeSizeLimitMB=64', '-volume.max=100', '-s3.port.iceberg=0'],
      ...[`-filer.localSocket=${directory}/filer.sock`, `-s3.localSocket=${directory}/s3.sock`],
      ...SERVICES.flatMap((name, i) => [
        `-${name}.port=${ports[2 * i]}`,
        `-${name}.port.grpc=${ports[2 * i + 1]}`,
      ]),
    ],
    { cwd: directory, stdio: 'ignore' },
  );
  await once(child, 'spawn').catch((cause) => {
    throw new Error(
      "This test needs SeaweedFS. Install conda-forge's seaweedfs, and set MOBULA_TEST_WEED to its `weed`.",
      { cause },
    );
  });
  const exited = once(child, 'exit');

  const endpoint = `http://127.0.0.1:${ports.at(-2)}`;
  const credentials = { accessKeyId: accessKey, secretAccessKey: secretKey };
  const client = new S3({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true });
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(directory, { recursive: true });
  };
  for (const endMs = performance.now() + START_TIMEOUT_MS; ; await sleep(200)) {
    try {
      await client.headBucket({ Bucket: bucket }).catch(() => client.createBucket({ Bucket: bucket }));
      await client.putObject({ Bucket: bucket, Key: 'ready', Body: Buffer.alloc(100_000) });
      break;
    } catch (error) {
      if (performance.now() > endMs) return stop().then(() => Promise.reject(error));
    }
  }
  const env = {
    ...{ AWS_ENDPOINT_URL: endpoint, AWS_ENDPOINT_URL_S3: endpoint, AWS_REGION: 'us-east-1' },
    ...{ AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey, AWS_EC2_METADATA_DISABLED: 'true' },
  };
  return { client, env, stop };
}
