import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { types } from 'node:util';
import { runInNewContext } from 'node:vm';
import { encodableError, HANDLE, registerSerializer } from '#src/codec/index.js';
import { errorClasses } from '#src/common/errors.js';
import { assertRefused, encode, makeHandle, roundTrip } from './helpers.js';

const fail = () => {
  throw new Error('unreadable');
};
const errorWith = (fields) => Object.assign(new Error('failed'), fields);

function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  assert.fail('nothing was thrown');
}

describe('An error', () => {
  it("keeps its built-in or mobula class, and every one of its own fields' attributes", () => {
    for (const Type of [
      Error,
      EvalError,
      RangeError,
      ReferenceError,
      SyntaxError,
      TypeError,
      URIError,
      ...Object.values(errorClasses),
    ]) {
      const error = Object.assign(new Type('message', { cause: { why: 1 } }), { limitBytes: 5 });
      const copy = roundTrip(error);
      assert.ok(types.isNativeError(copy));
      assert.equal(Object.getPrototypeOf(copy), Type.prototype);
      assert.deepEqual(Object.getOwnPropertyNames(copy), Object.getOwnPropertyNames(error));
      assert.deepEqual(
        [{ ...copy }, copy.stack, copy.message, copy.cause],
        [{ ...error }, error.stack, 'message', { why: 1 }],
      );
    }
  });

  it('keeps what Node, AggregateError, DOMException and another realm give it', () => {
    const missing = thrownBy(() => readFileSync(new URL('missing', import.meta.url)));
    const errors = [
      missing,
      thrownBy(() => Buffer.alloc(-1)),
      AbortSignal.abort().reason,
      runInNewContext('new TypeError("far")'),
    ];
    const copy = roundTrip(new AggregateError(errors, 'all'));
    assert.ok(copy instanceof AggregateError);
    assert.deepEqual(
      copy.errors.map((error) => error.constructor),
      [Error, RangeError, DOMException, TypeError],
    );
    const facts = ({ name, message, code, stack, path }) => ({ name, message, code, stack, path });
    assert.deepEqual(copy.errors.map(facts), errors.map(facts));
  });

  it('of an unregistered class keeps its name, data and nearest known class', () => {
    class QuotaError extends RangeError {
      get name() {
        return 'QuotaError';
      }
    }
    const error = Object.assign(new QuotaError('over'), { code: 'E_QUOTA', retry() {} });
    error.self = error.cause = error;
    const copy = roundTrip(error);
    assert.equal(Object.getPrototypeOf(copy), RangeError.prototype);
    assert.deepEqual(
      [copy.name, copy.code, Object.keys(copy)],
      ['QuotaError', 'E_QUOTA', ['code', 'cause', 'self']],
    );
    assert.ok(copy.self === copy && copy.cause === copy);
  });

  it('of a registered class arrives as itself with its stack, or as a plain error if the hook fails', () => {
    class HttpError extends Error {}
    class NotFound extends HttpError {}
    const decode = (status) => Object.assign(new HttpError(), { status });
    registerSerializer(HttpError, { encode: ({ status }) => status ?? fail(), decode });
    const error = Object.assign(new HttpError('bad', { cause: 1 }), { status: 400, token: 'secret' });
    const copy = roundTrip(error);
    assert.ok(copy instanceof HttpError);
    assert.deepEqual(
      [{ ...copy }, copy.message, copy.stack, copy.cause],
      [{ status: 400 }, 'bad', error.stack, 1],
    );
    const child = roundTrip(Object.assign(new NotFound(), { status: 404, url: '/' }));
    assert.deepEqual([child.constructor, child.url], [HttpError, '/']);
    assert.deepEqual(roundTrip(new HttpError('no status')), new Error('no status'));
  });

  it('drops what is not data, at any depth, and keeps the rest', () => {
    class Client {
      port = 80;
      send = fail;
    }
    const revoked = Proxy.revocable({}, {});
    revoked.revoke();
    const gone = new ArrayBuffer(1);
    structuredClone(gone, { transfer: [gone] });
    const junk = [
      fail,
      Symbol(),
      Promise.resolve(),
      new WeakMap(),
      new SharedArrayBuffer(1),
      gone,
      revoked.proxy,
      new Proxy({}, { ownKeys: fail }),
      { [HANDLE]: fail },
    ];
    const details = {
      ...junk,
      client: new Client(),
      list: [1, fail, 3],
      map: new Map([
        ['a', 1],
        ['b', fail],
      ]),
      set: new Set([fail, 2]),
      get broken() {
        return fail();
      },
    };
    assert.deepEqual(roundTrip([errorWith({ details })])[0].details, {
      client: { port: 80 },
      list: Object.assign([1], { 2: 3 }),
      map: new Map([['a', 1]]),
      set: new Set([2]),
    });
  });

  it('does not excuse what lies outside it, even the same object', () => {
    const [clean, job] = [{ inner: errorWith({ fail }) }, { options: { fail } }];
    assertRefused([errorWith({}), fail], /value\[1\]/);
    assertRefused([errorWith({ job }), job], /value\[1\]/);
    const [error, copy] = roundTrip([errorWith({ clean }), clean]);
    assert.equal(error.clean, copy);
  });

  it('with too long a chain of causes arrives with the start of it', () => {
    let error;
    for (let i = 5000; i > 0; i--) error = new Error(String(i), { cause: error });
    let last = roundTrip(error);
    while (last.cause) last = last.cause;
    assert.equal(last.message, '1000');
  });
});

describe('encodableError', () => {
  it('keeps the data in whatever was thrown', () => {
    for (const thrown of ['text', 0, undefined, null, 1n, new TypeError('bad'), new Uint8Array(70_000)]) {
      assert.deepEqual(roundTrip(encodableError(thrown)), thrown);
    }
    assert.deepEqual(roundTrip(encodableError({ code: 5, fail })), { code: 5 });
    assert.deepEqual(encode(encodableError(errorWith({ ref: makeHandle(0, 42) }))).handles, [42]);
  });

  it('describes what has no data', () => {
    for (const thrown of [fail, Symbol('odd'), Promise.resolve(), new Proxy({}, { getPrototypeOf: fail })]) {
      assert.match(roundTrip(encodableError(thrown)).message, /thrown that cannot be serialized: \S/);
    }
  });

  it('reads a getter only once', () => {
    let reads = 0;
    const snapshot = encodableError({
      get value() {
        return reads++ === 0 ? 'first' : fail;
      },
    });
    assert.deepEqual(roundTrip(snapshot), { value: 'first' });
  });
});
