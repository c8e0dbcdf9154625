// `npm run server`: an HTTP server that no request can block, exhaust or bury. Each picture is drawn by a limited task.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { init, listTasks, OutOfMemoryError, QueueFullError, TaskTimeoutError } from 'mobula';
import { render } from './render.js';

const MAX_SIZE = 30_000;
const MAX_ITERATIONS = 100_000;
const QUEUE_TIMEOUT_MS = 10_000;

const { values: flags } = parseArgs({
  options: { port: { type: 'string', default: '8080' }, 'max-queued': { type: 'string', default: '8' } },
});

const admitted = render.options({ maxQueued: Number(flags['max-queued']), queueTimeoutMs: QUEUE_TIMEOUT_MS });

class BadRequest extends Error {}

function wholeNumber(query: URLSearchParams, name: string, usual: number, most: number): number {
  const value = Number(query.get(name) ?? usual);
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw new BadRequest(`"${name}" must be a whole number from 1 to ${most}.`);
}

async function answer(target: string, response: ServerResponse): Promise<void> {
  const { pathname, searchParams } = new URL(target, 'http://localhost');
  if (pathname === '/tasks') {
    const tasks = (await listTasks()).map(({ name, state, runningMs }) => ({ name, state, runningMs }));
    return void response.setHeader('content-type', 'application/json').end(JSON.stringify(tasks));
  }
  if (pathname !== '/') return void response.writeHead(404).end();

  const size = wholeNumber(searchParams, 'size', 800, MAX_SIZE);
  const iterations = wholeNumber(searchParams, 'iterations', 200, MAX_ITERATIONS);
  // A client that hangs up takes its work with it.
  const hangUp = new AbortController();
  response.on('close', () => hangUp.abort());
  const picture = await admitted.options({ signal: hangUp.signal }).run(size, iterations);
  response.setHeader('content-type', 'image/png').end(picture);
}

function refusalFor(error: unknown): [status: number, reason: string] {
  if (error instanceof BadRequest) return [400, error.message];
  if (error instanceof OutOfMemoryError) return [422, 'That picture needs too much memory.'];
  if (error instanceof QueueFullError) return [503, 'Too busy. Try again shortly.'];
  if (error instanceof TaskTimeoutError) return [504, 'That took too long.'];
  console.error(error);
  return [500, 'Something went wrong.'];
}

await init();

const server = createServer((request, response) => {
  answer(request.url!, response).catch((error: unknown) => {
    if (response.closed) return;
    const [status, reason] = refusalFor(error);
    if (status === 503) response.setHeader('retry-after', 1);
    response.writeHead(status, { 'content-type': 'text/plain' }).end(`${reason}\n`);
  });
});
await once(server.listen(Number(flags.port), '127.0.0.1'), 'listening');
// Requests under way are answered, and then nothing keeps the program alive.
process.once('SIGINT', () => server.close());

const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
console.log(`${address}/                             a picture
${address}/?size=20000                  too large: only this request fails
${address}/?size=3000&iterations=50000  slow: hang up to cancel it, or send many to be refused
${address}/tasks                        what runs and what waits`);
