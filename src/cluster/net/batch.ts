// Lays a list of messages out as bytes: the length of their JSON, that JSON, then the bytes that they carry.

export interface Message {
  type: string;
  bytes?: Uint8Array;
}

export function encodeBatch(messages: readonly Message[]): Buffer {
  const attachments: Uint8Array[] = [];
  const plain = messages.map((message) => {
    if (!message.bytes) return message;
    attachments.push(message.bytes);
    return { ...message, bytes: message.bytes.length };
  });
  const json = Buffer.from(`    ${JSON.stringify(plain)}`);
  json.writeUInt32LE(json.length);
  return attachments.length === 0 ? json : Buffer.concat([json, ...attachments]);
}

/** Throws when the layout is wrong. What each message says is still unchecked. */
export function decodeBatch(batch: Buffer): unknown[] {
  let offset = batch.readUInt32LE();
  const messages: unknown = JSON.parse(batch.toString('utf8', 4, offset));
  if (!Array.isArray(messages)) throw new RangeError('not a list of messages');
  for (const message of messages) {
    if (message?.bytes === undefined) continue;
    if (!Number.isInteger(message.bytes) || message.bytes < 0) throw new RangeError('not a length');
    message.bytes = batch.subarray(offset, (offset += message.bytes));
  }
  if (offset !== batch.length) throw new RangeError('the lengths do not add up');
  return messages;
}
