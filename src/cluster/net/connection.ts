// Opens a connection to NATS with the user's credentials, and refuses a server that would let strangers run code here.
import { readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import {
  connect,
  credsAuthenticator,
  nkeyAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
  type ServerInfo,
} from '@nats-io/transport-node';
import { InvalidArgumentError, RuntimeStateError } from '../../common/errors.js';
import { NATS_VARIABLES, type NatsOptions } from '../../common/nats-options.js';

const ADDRESS_HELP =
  "one or more URLs such as 'nats://host:4222' or 'tls://user:password@host', separated by commas";
/** Room in each NATS message for our own header. */
const HEADER_ROOM_BYTES = 1024;
const MAX_CHUNK_BYTES = 1024 * 1024;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export interface Connection {
  nats: NatsConnection;
  /** The most that one message may carry. */
  chunkBytes: number;
  /** Whatever was published since the connection broke is lost. */
  onReconnect(listener: () => void): void;
  /** Settles when it ends for good, with the reason unless it was closed on purpose. */
  ended: Promise<Error | undefined>;
}

/** An option wins over what the address holds, and that over the variables that the `nats` command reads. */
export function connectionOptions(
  address: string,
  given: NatsOptions = {},
  env: NodeJS.ProcessEnv = process.env,
): NodeConnectionOptions {
  const urls = address.split(',').map(parseUrl);
  const inherited = Object.entries(NATS_VARIABLES).map(([option, name]) => [option, env[name] || undefined]);
  const sources: NatsOptions[] = [given, ...urls.map(credentialsIn), Object.fromEntries(inherited)];
  const login = sources.find((source) => source.creds ?? source.nkey ?? source.token ?? source.user) ?? {};
  const [ca, cert, key] = (['ca', 'cert', 'key'] as const).map((name) =>
    readOption(name, sources.find((source) => source[name])?.[name]),
  );
  const wantsTls = ca ?? cert ?? urls.some((url) => url.protocol === 'tls:');
  const host = hostOf(urls[0].host);
  const [creds, nkey] = [readOption('creds', login.creds), readOption('nkey', login.nkey)];
  const seed = nkey && Buffer.from(/^S[A-Z2-7]+$/m.exec(nkey)?.[0] ?? nkey.trim());
  return {
    servers: urls.map((url) => url.host),
    user: login.user,
    pass: login.user && (login.password ?? sources.find((source) => source.password)?.password),
    token: login.token,
    ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
    ...(seed && { authenticator: nkeyAuthenticator(seed) }),
    // Without `host`, Node checks the certificate of a server that was given by IP address against "localhost".
    ...(wantsTls && { tls: { ca, cert, key, ...(isIP(host) && { host }) } }),
  };
}

function parseUrl(text: string): URL {
  const spelled = text.includes('://') ? text.trim() : `nats://${text.trim()}`;
  const url = URL.canParse(spelled) ? new URL(spelled) : undefined;
  if (url?.hostname && ['nats:', 'tls:'].includes(url.protocol)) return url;
  const shown = text.replace(/^(\s*\w+:\/\/)?.*@/s, '$1…@');
  throw new InvalidArgumentError(`Option "address" must be ${ADDRESS_HELP}, but has '${shown}'.`);
}

function credentialsIn({ username, password }: URL): NatsOptions {
  // Unlike decodeURIComponent, this leaves a lone percent sign alone.
  const decode = process.getBuiltinModule('node:querystring').unescape;
  if (password) return { user: decode(username), password: decode(password) };
  return username ? { token: decode(username) } : {};
}

function readOption(name: string, path: string | undefined): string | undefined {
  try {
    return path && readFileSync(path, 'utf8');
  } catch (cause) {
    throw new InvalidArgumentError(
      `The NATS option "${name}" must name a file: ${(cause as Error).message}.`,
    );
  }
}

function hostOf(hostAndPort: string): string {
  return hostAndPort.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
}

function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');
}

/** A server that we reach on loopback may still listen on every address, so both ends count. */
export function whyUnsafe(
  dialed: string,
  info: Pick<ServerInfo, 'host' | 'auth_required' | 'tls_verify'>,
): string | undefined {
  if (info.auth_required || info.tls_verify) return undefined;
  if (isLoopback(hostOf(dialed)) && isLoopback(info.host)) return undefined;
  return (
    `The NATS server at ${dialed} is reachable beyond loopback (it listens on ${info.host}) and asks for no ` +
    'authentication, so anyone could run code on this machine. Give the server a token, users or client ' +
    'certificates, or start it with --addr 127.0.0.1.'
  );
}

export async function openConnection(options: NodeConnectionOptions, name: string): Promise<Connection> {
  const nats = await connect({
    ...options,
    name,
    noAsyncTraces: true,
    timeout: 5000,
    maxReconnectAttempts: -1,
    // Well inside the time for which a node may be absent before it counts as dead.
    reconnectTimeWait: 50,
    reconnectJitter: 50,
    reconnectJitterTLS: 50,
    pingInterval: 3000,
  }).catch((cause: Error | undefined) => {
    const remedy = /authoriz|authentic/i.test(cause?.message ?? '')
      ? 'Put credentials in the address, or set NATS_CREDS, NATS_TOKEN or NATS_USER and NATS_PASSWORD.'
      : 'Check the address, that the server runs, and NATS_CA if it uses TLS.';
    const problem = cause?.message ?? 'it closed the connection';
    throw new RuntimeStateError(
      `Cannot connect to NATS at ${String(options.servers)}: ${problem}. ${remedy}`,
    );
  });

  let refusal: Error | undefined;
  const isRefused = async (): Promise<boolean> => {
    const reason = nats.info && whyUnsafe(nats.getServer(), nats.info);
    if (!reason) return false;
    refusal = new RuntimeStateError(reason);
    await nats.close();
    return true;
  };
  if (await isRefused()) throw refusal;

  const listeners: (() => void)[] = [];
  void (async () => {
    for await (const { type } of nats.status()) {
      if (type === 'reconnect' && !(await isRefused())) for (const listener of listeners) listener();
    }
  })();
  return {
    nats,
    chunkBytes: Math.min(nats.info!.max_payload, MAX_CHUNK_BYTES) - HEADER_ROOM_BYTES,
    onReconnect: (listener) => void listeners.push(listener),
    ended: nats.closed().then((error) => refusal ?? error ?? undefined),
  };
}
