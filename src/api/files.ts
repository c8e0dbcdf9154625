// Objects outside the store: as files, or as bytes. Both have one format, with a version and checksums.
import { decode, Encoder, FORMAT_VERSION } from '../codec/index.js';
import { InvalidArgumentError, ObjectLostError, SerializationError } from '../common/errors.js';
import { uniqueKey } from '../protocol/specs.js';
import { transfer } from '../store/disk.js';
import { blobOffsetAfter, forEachPart, frameBytes } from '../store/frame.js';
import { HandleKind, HOLDING, Holding } from '../store/handles.js';
import { Charge, HoldKind, Outcome, Phase, Role } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import type { Store } from '../store/store.js';
import { refHolding } from './objects.js';
import { currentSession } from './session.js';
import { untilSettled } from './settling.js';

const builtin = process.getBuiltinModule;

// The header: "mobula", the version (2 bytes), the size (8), the stream's size (4), the CRC-32 of the object (4),
// padding, and the CRC-32 of all that (4). Numbers are little-endian.
const MAGIC = 'mobula';
const HEADER_BYTES = 32;

interface Header {
  sizeBytes: number;
  streamBytes: number;
  checksum: number;
}

const crc32 = (bytes: Uint8Array): number => {
  // zlib takes less than 4 GB at a time.
  let checksum = 0;
  for (let at = 0; at < bytes.length; at += 2 ** 30)
    checksum = builtin('node:zlib').crc32(bytes.subarray(at, at + 2 ** 30), checksum);
  return checksum;
};

function encodeHeader({ sizeBytes, streamBytes, checksum }: Header): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.write(MAGIC);
  header.writeUInt16LE(FORMAT_VERSION, 6);
  header.writeDoubleLE(sizeBytes, 8);
  header.writeUInt32LE(streamBytes, 16);
  header.writeUInt32LE(checksum, 20);
  header.writeUInt32LE(crc32(header.subarray(0, 28)), 28);
  return header;
}

const damaged = (source: string): Error =>
  new ObjectLostError(`${source} is damaged, or is not a saved mobula object.`);

function decodeHeader(bytes: Buffer, totalBytes: number, source: string): Header {
  if (totalBytes < HEADER_BYTES || bytes.readUInt32LE(28) !== crc32(bytes.subarray(0, 28)))
    throw damaged(source);
  const version = bytes.readUInt16LE(6);
  if (version > FORMAT_VERSION) {
    throw new SerializationError(
      `${source} has format ${version}, and this mobula reads up to ${FORMAT_VERSION}. Upgrade mobula.`,
    );
  }
  const sizeBytes = bytes.readDoubleLE(8);
  if (HEADER_BYTES + sizeBytes !== totalBytes) throw damaged(source);
  return { sizeBytes, streamBytes: bytes.readUInt32LE(16), checksum: bytes.readUInt32LE(20) };
}

const holdsHandles = (): Error =>
  new SerializationError(
    'The value holds a ref or an actor handle, which would not outlive the runtime. Save what it refers to instead.',
  );

let encoder: Encoder | undefined;

/** Bytes from which `deserialize` makes the value again, in any process and any later release. Needs no runtime. */
export function serialize(value: unknown): Uint8Array {
  // Taken while in use, since a getter may call this again.
  const own = encoder ?? new Encoder(Buffer.allocUnsafeSlow(4096));
  encoder = undefined;
  try {
    own.encode(value, 'value');
    if (own.handles.length > 0) throw holdsHandles();
    const sizeBytes = frameBytes(own);
    const bytes = new Uint8Array(HEADER_BYTES + sizeBytes);
    forEachPart(own, (offset, part) => bytes.set(part, HEADER_BYTES + offset));
    bytes.set(
      encodeHeader({ sizeBytes, streamBytes: own.length, checksum: crc32(bytes.subarray(HEADER_BYTES)) }),
    );
    return bytes;
  } finally {
    own.reset();
    encoder = own;
  }
}

/** The value that `serialize` or `saveObject` wrote. Throws `ObjectLostError` if the bytes are damaged. */
export function deserialize<T = unknown>(serialized: Uint8Array | ArrayBuffer): T {
  const view = builtin('node:util').types.isAnyArrayBuffer(serialized)
    ? new Uint8Array(serialized)
    : serialized;
  if (!ArrayBuffer.isView(view)) {
    throw new InvalidArgumentError(
      `deserialize() takes the bytes from serialize(), but this is of type ${typeof view}. Read a file without an encoding.`,
    );
  }
  const bytes = Buffer.from(view.buffer, view.byteOffset, view.byteLength);
  const { streamBytes, checksum } = decodeHeader(bytes, bytes.length, 'The serialized value');
  const frame = bytes.subarray(HEADER_BYTES);
  if (crc32(frame) !== checksum) throw damaged('The serialized value');
  let endOffset = streamBytes;
  return decode(frame, 0, streamBytes, {
    blob(_index, byteLength) {
      const offset = blobOffsetAfter(endOffset);
      return new Uint8Array(frame.subarray(offset, (endOffset = offset + byteLength))).buffer;
    },
    handle() {
      throw holdsHandles();
    },
  }) as T;
}

function pathOf(where: string, file: string | URL): string {
  if (file instanceof URL && file.protocol === 'file:') return builtin('node:url').fileURLToPath(file);
  if (typeof file === 'string' && file !== '') return builtin('node:path').resolve(file);
  throw new InvalidArgumentError(`${where} takes the path of a file, as a string or a file: URL.`);
}

/** Writes the object to a file, off the event loop. The file appears whole and synced to disk, or not at all. */
export async function saveObject(ref: ObjectRef, file: string | URL): Promise<void> {
  const { client, store } = currentSession();
  const path = pathOf('saveObject()', file);
  const holding = refHolding('saveObject()', ref).borrow();
  let pin = 0;
  let standIn: ObjectRef | undefined;
  try {
    await untilSettled([holding], 1, true, undefined, undefined);
    if (holding.phase === Phase.Error) await client.fetch(holding.id, undefined);
    while (!standIn && !(pin = store.open().hold(holding.id, HoldKind.Pin))) {
      standIn = await client.restore(holding.id);
    }
    const { id } = standIn?.[HOLDING] ?? holding;
    if (store.open().mentions(id, false).length > 0) throw holdsHandles();
    await writeAtomically(store, id, path);
  } finally {
    standIn?.release();
    if (pin && !store.ended) store.native.release(pin);
    holding.giveBack();
  }
}

/** The disk threads get a descriptor of their own, since a shutdown closes the store's. */
const openSegment = (store: Store): Promise<import('node:fs/promises').FileHandle> =>
  builtin('node:fs/promises').open(`/proc/self/fd/${store.fd}`, 'r+');

async function writeAtomically(store: Store, id: number, file: string): Promise<void> {
  const { open, rename, rm } = builtin('node:fs/promises');
  const { sizeBytes, streamBytes } = store.native.describe(id)!;
  const offset = store.native.fileOffset(id);
  const directory = builtin('node:path').dirname(file);
  // Not made from the file's own name, which may be as long as names can be.
  const temporary = `${directory}/mobula-${uniqueKey()}.tmp`;
  try {
    await using segment = await openSegment(store);
    await using target = await open(temporary, 'wx');
    const to = { fd: target.fd, offset: HEADER_BYTES };
    const [checksum] = await transfer([{ from: { fd: segment.fd, offset }, to, sizeBytes }]);
    store.open();
    await target.write(encodeHeader({ sizeBytes, streamBytes, checksum }), 0, HEADER_BYTES, 0);
    await target.datasync();
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  await using folder = await open(directory);
  await folder.sync();
}

/** Reads a file of `saveObject` or `serialize` into the store's shared pool. Rejects with `ObjectLostError` if it is damaged. */
export async function loadObject<T = unknown>(file: string | URL): Promise<ObjectRef<T>> {
  const { store, sites } = currentSession();
  const path = pathOf('loadObject()', file);
  const site = sites.sample(Infinity);
  await using source = await builtin('node:fs/promises').open(path);
  const { buffer } = await source.read(Buffer.alloc(HEADER_BYTES), 0, HEADER_BYTES, 0);
  const { sizeBytes, streamBytes, checksum } = decodeHeader(buffer, (await source.stat()).size, path);

  const holding = new Holding(store, store.open().create(Role.Object, site), HandleKind.Ref, 0);
  const fill = async (): Promise<void> => {
    await store.writer.allocate({ id: holding.id, sizeBytes, charge: Charge.Pool }, streamBytes);
    await using segment = await openSegment(store);
    const to = { fd: segment.fd, offset: store.open().fileOffset(holding.id) };
    const [found] = await transfer([{ from: { fd: source.fd, offset: HEADER_BYTES }, to, sizeBytes }]);
    if (found !== checksum) throw damaged(path);
    store.open().publish(holding.id, Outcome.Value);
  };
  await store.writer.abandonIfFails(holding, fill());
  return new ObjectRef(holding);
}
