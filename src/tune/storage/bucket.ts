// An experiment under an s3:// URL. Region, endpoint and credentials are found as the AWS SDK always finds them.
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { basename, dirname, join, posix } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type * as S3 from '@aws-sdk/client-s3';
import type { Upload } from '@aws-sdk/lib-storage';
import pMap from 'p-map';
import { InvalidArgumentError, TuneError } from '../../common/errors.js';
import { hasCode, localFiles, orIfMissing, PARALLEL, type Filter } from './files.js';
import type { Shelf } from './shelf.js';

/** A bucket has no directories, so this file stands for an empty one. */
const EMPTY_MARK = '.mobula-empty';
const TIMEOUTS = { connectionTimeout: 10_000, socketTimeout: 60_000 };

interface Sdk {
  s3: typeof S3;
  client: S3.S3;
  Upload: typeof Upload;
}

export class Bucket implements Shelf {
  readonly address: string;
  readonly #name: string;
  readonly #prefix: string;
  /** The size and time of each file as it was last sent. */
  readonly #sent = new Map<string, string>();
  #sdk: Promise<Sdk> | undefined;

  constructor(url: string) {
    const [name, ...parts] = url.slice('s3://'.length).split('/');
    if (!name) throw new InvalidArgumentError('An s3:// URL needs a bucket, as in s3://bucket/experiments.');
    this.#name = name;
    this.#prefix = parts.filter(Boolean).join('/');
    this.address = `s3://${name}/${this.#prefix}`;
  }

  async list(key: string): Promise<string[]> {
    return (await this.#below(key, '/')).map((name) => name.replace(/\/$/, ''));
  }

  async modifiedMs(key: string): Promise<number | undefined> {
    const { client } = await this.#connect();
    return (await client.headObject(this.#object(key)).catch(unlessAbsent))?.LastModified?.getTime();
  }

  async touch(key: string): Promise<void> {
    await (await this.#connect()).client.putObject({ ...this.#object(key), Body: '', ContentLength: 0 });
  }

  async remove(key: string): Promise<void> {
    const { client } = await this.#connect();
    const keys = [...(await this.#below(key)).map((path) => `${key}/${path}`), key];
    await pMap(keys, (each) => client.deleteObject(this.#object(each)), PARALLEL);
    for (const each of keys) this.#sent.delete(each);
  }

  async upload(key: string, file: string): Promise<void> {
    const { client, Upload } = await this.#connect();
    await new Upload({ client, params: { ...this.#object(key), Body: createReadStream(file) } }).done();
  }

  async download(key: string, file: string): Promise<boolean> {
    const { client } = await this.#connect();
    const found = await client.getObject(this.#object(key)).catch(unlessAbsent);
    if (found) await pipeline(found.Body as Readable, createWriteStream(file));
    return found !== undefined;
  }

  /** Sends the files of a directory that have changed since they were last sent. */
  async push(key: string, directory: string, wanted?: Filter): Promise<void> {
    const entries = await orIfMissing(localFiles.list(directory, wanted), []);
    const parents = new Set(entries.map(({ path }) => dirname(path)));
    const send = async (path: string, isFile: boolean): Promise<void> => {
      const found = await stat(join(directory, path));
      const [target, version] = [`${key}/${path}`, `${found.size} ${found.mtimeMs}`];
      if (this.#sent.get(target) === version) return;
      if (isFile) await this.upload(target, join(directory, path));
      else if (!parents.has(path)) await this.touch(`${target}/${EMPTY_MARK}`);
      this.#sent.set(target, version);
    };
    // A running trial may remove a file of its own at any time.
    await pMap(
      entries,
      ({ path, sizeBytes }) => orIfMissing(send(path, sizeBytes !== undefined), 0),
      PARALLEL,
    );
  }

  async pull(key: string, directory: string, wanted: Filter = () => true): Promise<void> {
    // A key may hold what a path must not.
    const isSafe = (path: string): boolean => !path.endsWith('/') && !path.split('/').includes('..');
    const paths = (await this.#below(key)).filter((path) => isSafe(path) && wanted(path.split('/')[0]));
    await mkdir(directory, { recursive: true });
    const receive = async (path: string): Promise<void> => {
      await mkdir(dirname(join(directory, path)), { recursive: true });
      if (basename(path) !== EMPTY_MARK) await this.download(`${key}/${path}`, join(directory, path));
    };
    await pMap(paths, receive, PARALLEL);
  }

  /** Relative to `key`. With a delimiter only the first level, and directories end in it. */
  async #below(key: string, Delimiter?: string): Promise<string[]> {
    const { s3, client } = await this.#connect();
    const Prefix = posix.join('/', this.#prefix, key, '/').slice(1);
    const found = [];
    for await (const page of s3.paginateListObjectsV2(
      { client },
      { Bucket: this.#name, Prefix, Delimiter },
    )) {
      for (const { Key } of page.Contents ?? []) found.push(Key!);
      for (const common of page.CommonPrefixes ?? []) found.push(common.Prefix!);
    }
    return found.map((each) => each.slice(Prefix.length)).filter(Boolean);
  }

  #object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#name, Key: posix.join(this.#prefix, key) };
  }

  #connect(): Promise<Sdk> {
    return (this.#sdk ??= loadSdk());
  }
}

function unlessAbsent(error: Error): undefined {
  if (error.name !== 'NoSuchKey' && error.name !== 'NotFound') throw error;
}

async function loadSdk(): Promise<Sdk> {
  try {
    const [s3, { Upload }] = await Promise.all([
      import('@aws-sdk/client-s3'),
      import('@aws-sdk/lib-storage'),
    ]);
    // Servers other than Amazon's seldom have a host name for each bucket.
    const forcePathStyle = Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL);
    return {
      s3,
      Upload,
      client: new s3.S3({ forcePathStyle, followRegionRedirects: true, requestHandler: TIMEOUTS }),
    };
  } catch (cause) {
    if (!hasCode(cause, 'ERR_MODULE_NOT_FOUND')) throw cause;
    throw new TuneError('s3:// needs the AWS SDK: npm install @aws-sdk/client-s3 @aws-sdk/lib-storage', {
      cause,
    });
  }
}
