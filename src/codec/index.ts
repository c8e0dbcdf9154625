// The value codec: turns a value into self-contained bytes in one pass, and back.

export { decode, type Attachments } from './decoder.js';
export { encodableError } from './encodable-error.js';
export { Encoder } from './encoder.js';
export { BLOB_MIN_BYTES, FORMAT_VERSION } from './format.js';
export { HANDLE, type HandleRecord } from './kinds.js';
export { registerSerializer, type Serializer } from './serializers.js';
