// A real nats-server with JetStream, on loopback, behind a generated token, that can be killed and started again.
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startChild, type Child } from './child.js';
import { natsServerPath } from './nats-binary.js';

/** Entries of nats-server's configuration file, which replace ours. */
export type ServerSettings = Record<string, unknown>;

export class NatsServer {
  readonly #token = randomBytes(18).toString('hex');
  readonly #directory: string;
  readonly #settings: ServerSettings;
  #child?: Child;
  #endpoint = '127.0.0.1:-1';

  private constructor(directory: string, settings: ServerSettings) {
    this.#directory = directory;
    this.#settings = settings;
  }

  static async start(settings: ServerSettings = {}): Promise<NatsServer> {
    const server = new NatsServer(await mkdtemp(join(tmpdir(), 'mobula-nats-')), settings);
    try {
      await server.revive();
    } catch (error) {
      await server.stop();
      throw error;
    }
    return server;
  }

  /** `host:port`. */
  get endpoint(): string {
    return this.#endpoint;
  }

  /** Includes the token. */
  get address(): string {
    return `nats://${this.#token}@${this.#endpoint}`;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.signal(signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.#child?.exited;
  }

  /** Starts it on the same port, and with the same storage unless that is to be lost. */
  async revive({ loseStorage = false } = {}): Promise<void> {
    const storage = join(this.#directory, 'storage');
    if (loseStorage) await rm(storage, { recursive: true, force: true });
    // In a file of a private folder, since anyone can read a command line.
    const file = join(this.#directory, 'server.conf');
    const settings = {
      listen: this.#endpoint,
      authorization: { token: this.#token },
      jetstream: { store_dir: storage },
      ...this.#settings,
    };
    await writeFile(file, JSON.stringify(settings, null, 2));
    // Its heap is small, so at Go's default pace it would collect after every few chunks of a large object.
    const env = { GOGC: '400', ...process.env };
    this.#child = await startChild([await natsServerPath(), '--config', file], /Server is ready/, { env });
    this.#endpoint = /Listening for client connections on (\S+)/.exec(this.#child.log())![1];
  }

  async stop(): Promise<void> {
    await this.kill();
    await rm(this.#directory, { recursive: true, force: true });
  }
}
