// How a node proves itself to NATS. Apart from src/cluster, so that checking options loads no NATS code.
import { options, text } from './validate.js';

export interface NatsOptions {
  /** The path of a `.creds` file. */
  creds?: string;
  /** The path of a file with an NKey seed. */
  nkey?: string;
  token?: string;
  user?: string;
  password?: string;
  /** The path of the certificate authority that signed the server's certificate. Turns TLS on. */
  ca?: string;
  /** The paths of a client certificate and its key. */
  cert?: string;
  key?: string;
}

/** The variables that the `nats` command reads, too. */
export const NATS_VARIABLES: Record<keyof NatsOptions, string> = {
  creds: 'NATS_CREDS',
  nkey: 'NATS_NKEY',
  token: 'NATS_TOKEN',
  user: 'NATS_USER',
  password: 'NATS_PASSWORD',
  ca: 'NATS_CA',
  cert: 'NATS_CERT',
  key: 'NATS_KEY',
};

export const natsOptions = options({
  creds: text,
  nkey: text,
  token: text,
  user: text,
  password: text,
  ca: text,
  cert: text,
  key: text,
});
