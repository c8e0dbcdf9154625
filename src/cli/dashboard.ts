// `mobula dashboard`: serves the page and the metrics until it is interrupted.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { InvalidArgumentError, RuntimeStateError } from '../common/errors.js';
import { ExperimentSource } from '../dashboard/experiment-source.js';
import { Monitor } from '../dashboard/monitor.js';
import { routesOf } from '../dashboard/routes.js';
import { HOST, serve } from '../dashboard/server.js';
import { experimentsAt } from '../inspect/find-experiments.js';
import { connect, type Target } from '../inspect/runtime.js';
import { toJson, type Format } from './output.js';
import { untilInterrupted } from './signals.js';

/** Not an option, because all users can read a process's arguments. */
function chooseToken(): string {
  const token = process.env.MOBULA_DASHBOARD_TOKEN?.trim() || randomBytes(18).toString('base64url');
  if (/^[\w.~+/=-]{16,256}$/.test(token)) return token;
  throw new InvalidArgumentError(
    'MOBULA_DASHBOARD_TOKEN must be 16 to 256 letters, digits or any of _.~+/=-',
  );
}

export async function dashboard(
  path: string | undefined,
  options: Target & Format & { port?: number },
): Promise<void> {
  const token = chooseToken();
  const experiments = new Map<string, ExperimentSource>();
  const add = (directory: string): unknown =>
    experiments.has(directory) || experiments.set(directory, new ExperimentSource(directory));
  if (path !== undefined) experimentsAt(path).forEach(add);
  if (experiments.size === 1) await [...experiments.values()][0].read();

  const isNamed = options.pid !== undefined || options.address !== undefined;
  const monitor = isNamed || path === undefined ? new Monitor(() => connect(options), add) : undefined;
  // A runtime that was named must exist. Any other may start later.
  if (isNamed) await monitor!.sample();
  const server = await serve(routesOf(monitor, experiments), token, options.port ?? 0).catch((error) => {
    if (error.code !== 'EADDRINUSE') throw error;
    throw new RuntimeStateError(`Port ${options.port} is in use. Give another, or leave out --port.`);
  });
  const interruption = untilInterrupted();
  const origin = `http://${HOST}:${(server.address() as AddressInfo).port}`;
  const [url, metricsUrl] = [`${origin}/#${token}`, `${origin}/metrics`];
  const text = `Dashboard: ${url}\nMetrics:   ${metricsUrl} (the bearer token is the part after #)\nCtrl-C stops it.`;
  console.log(options.json ? toJson({ url, metricsUrl, token }) : text);

  await Promise.all([monitor?.follow(interruption), once(interruption, 'abort')]);
  server.close().closeAllConnections();
}
