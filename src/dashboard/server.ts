// A read-only HTTP server that neither another local user nor another web page can read.
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';

interface Reply {
  type: string;
  body: string | Buffer;
}

export interface Route {
  /** For the page's own files, which hold no data. */
  isPublic?: boolean;
  /** Undefined if there is no such thing. */
  reply(query: URLSearchParams): Promise<Reply | undefined>;
}

export const HOST = '127.0.0.1';

/** With any port, for tunnels. Another name that resolves to loopback is another site's. */
const LOOPBACK_NAME = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

const digest = (data: string | Buffer): Buffer => createHash('sha256').update(data).digest();
const refusal = (status: number, body: string) => ({ status, type: 'text/plain; charset=utf-8', body });

// The token travels in a header: a cookie would also go to every other port of this machine.
async function answer(request: IncomingMessage, routes: Map<string, Route>, token: string) {
  const { host = '', origin, authorization = '' } = request.headers;
  if (!LOOPBACK_NAME.test(host) || (origin !== undefined && origin !== `http://${host}`))
    return refusal(403, 'Open the dashboard at the address that it printed.');
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return refusal(405, 'The dashboard is read-only.');
  const [path, query] = request.url!.split('?');
  const route = routes.get(path);
  if (
    route &&
    !route.isPublic &&
    !timingSafeEqual(digest(authorization.replace(/^bearer +/i, '')), digest(token))
  )
    return refusal(401, 'This needs the token that the dashboard printed, as "Authorization: Bearer TOKEN".');
  const reply = await route?.reply(new URLSearchParams(query));
  return reply ? { status: 200, ...reply } : refusal(404, 'There is nothing here.');
}

export async function serve(routes: Map<string, Route>, token: string, port: number): Promise<Server> {
  const server = createServer(async (request, response) => {
    const { status, type, body } = await answer(request, routes, token).catch((error: Error) =>
      refusal(500, error.message),
    );
    const etag = `"${digest(body).toString('base64url')}"`;
    const isKnown = status === 200 && request.headers['if-none-match'] === etag;
    response.writeHead(isKnown ? 304 : status, { ...HEADERS, 'content-type': type, etag });
    response.end(isKnown ? undefined : body);
  });
  await once(server.listen(port, HOST), 'listening');
  return server;
}
