// Encodes TensorBoard's events: the few protobuf messages that it needs, framed as TFRecords.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import crc32c from 'crc-32/crc32c.js';
import type { Scalar } from '../plain.js';

// Field numbers, from TensorBoard's event.proto, summary.proto and the hparams plug-in's plugin_data.proto.
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5 };
const SUMMARY = { value: 1 };
const SUMMARY_VALUE = { tag: 1, simpleValue: 2, metadata: 9 };
const METADATA = { pluginData: 1 };
const PLUGIN_DATA = { pluginName: 1, content: 2 };
const HPARAMS_DATA = { sessionStartInfo: 3, sessionEndInfo: 4 };
const SESSION_START = { hparams: 1, startTimeSecs: 5 };
const SESSION_END = { status: 1, endTimeSecs: 2 };
const MAP_ENTRY = { key: 1, value: 2 };
const JSON_VALUE = { number: 2, string: 3, bool: 4 };
const STATUS = { success: 1, failure: 2 };

const { Varint, Bit32, Bit64, LengthDelimited } = WireType;

/** Builds records, each a framed Event message. */
export class EventWriter {
  readonly #proto = new BinaryWriter();
  records: Buffer[] = [];

  fileVersion(timeS: number): void {
    this.#event(timeS, () => this.#string(EVENT.fileVersion, 'brain.Event:2'));
  }

  scalars(timeS: number, step: number, values: [tag: string, value: number][]): void {
    this.#event(timeS, () => {
      this.#proto.tag(EVENT.step, Varint).int64(step);
      this.#message([EVENT.summary], () => {
        for (const [tag, value] of values) {
          this.#message([SUMMARY.value], () => {
            this.#string(SUMMARY_VALUE.tag, tag);
            // Rounded first, because the writer refuses a finite number that no float can hold.
            this.#proto.tag(SUMMARY_VALUE.simpleValue, Bit32).float(Math.fround(value));
          });
        }
      });
    });
  }

  sessionStart(timeS: number, hparams: Map<string, Scalar>): void {
    this.#hparams(timeS, 'session_start_info', HPARAMS_DATA.sessionStartInfo, () => {
      for (const [key, value] of hparams) {
        this.#message([SESSION_START.hparams], () => {
          this.#string(MAP_ENTRY.key, key);
          this.#message([MAP_ENTRY.value], () => this.#jsonValue(value));
        });
      }
      this.#proto.tag(SESSION_START.startTimeSecs, Bit64).double(timeS);
    });
  }

  sessionEnd(timeS: number, status: keyof typeof STATUS): void {
    this.#hparams(timeS, 'session_end_info', HPARAMS_DATA.sessionEndInfo, () => {
      this.#proto.tag(SESSION_END.status, Varint).int32(STATUS[status]);
      this.#proto.tag(SESSION_END.endTimeSecs, Bit64).double(timeS);
    });
  }

  #hparams(timeS: number, name: string, field: number, writeInfo: () => void): void {
    this.#event(timeS, () => {
      this.#message([EVENT.summary, SUMMARY.value], () => {
        this.#string(SUMMARY_VALUE.tag, `_hparams_/${name}`);
        this.#message([SUMMARY_VALUE.metadata, METADATA.pluginData], () => {
          this.#string(PLUGIN_DATA.pluginName, 'hparams');
          this.#message([PLUGIN_DATA.content, field], writeInfo);
        });
      });
    });
  }

  /** TensorBoard serves these as JSON, which has no NaN, and has no column type for null. */
  #jsonValue(value: Scalar): void {
    if (typeof value === 'boolean') this.#proto.tag(JSON_VALUE.bool, Varint).bool(value);
    else if (Number.isFinite(value)) this.#proto.tag(JSON_VALUE.number, Bit64).double(value as number);
    else this.#string(JSON_VALUE.string, String(value));
  }

  #string(field: number, text: string): void {
    this.#proto.tag(field, LengthDelimited).string(text);
  }

  /** Writes a message that lies at a path of nested fields. */
  #message(path: number[], writeFields: () => void): void {
    for (const field of path) this.#proto.tag(field, LengthDelimited).fork();
    writeFields();
    path.forEach(() => this.#proto.join());
  }

  #event(timeS: number, writeFields: () => void): void {
    this.#proto.tag(EVENT.wallTime, Bit64).double(timeS);
    writeFields();
    this.records.push(frame(this.#proto.finish()));
  }
}

/** The length, its checksum, the payload and its checksum. */
function frame(payload: Uint8Array): Buffer {
  const record = Buffer.allocUnsafe(payload.length + 16);
  record.writeBigUInt64LE(BigInt(payload.length));
  record.writeUInt32LE(maskedChecksum(record.subarray(0, 8)), 8);
  record.set(payload, 12);
  record.writeUInt32LE(maskedChecksum(payload), 12 + payload.length);
  return record;
}

function maskedChecksum(bytes: Uint8Array): number {
  const checksum = crc32c.buf(bytes);
  return (((checksum >>> 15) | (checksum << 17)) + 0xa282ead8) >>> 0;
}
