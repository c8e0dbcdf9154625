import assert from 'node:assert/strict';
import fc from 'fast-check';
import { decodeBatch, encodeBatch } from '#src/cluster/net/batch.js';
import { Link } from '#src/cluster/net/link.js';

/** Two ends whose packets wait on a wire until the test moves or drops them. */
function pair(chunkBytes) {
  return [0, 1].map(() => {
    const end = { wire: [], sent: [], received: [] };
    end.link = new Link({
      chunkBytes,
      publish: (packet) => end.wire.push(Buffer.from(packet)),
      deliver: (batch) => end.received.push(batch.toString()),
    });
    return end;
  });
}

function heal(ends) {
  for (let round = 0; round < 10; round++) {
    for (const end of ends) end.link.tick();
    while (ends.some((end) => end.wire.length > 0)) {
      ends.forEach((end, side) =>
        end.wire.splice(0).forEach((packet) => ends[1 - side].link.receive(packet)),
      );
    }
  }
}

describe('a link', () => {
  it('delivers every batch once and in order, whatever is lost, repeated or overtaken', () => {
    const actions = [
      'send',
      'send',
      'move',
      'move',
      'move',
      'drop',
      'repeat',
      'overtake',
      'tick',
      'reconnect',
    ];
    const step = fc.tuple(fc.nat(1), fc.constantFrom(...actions), fc.string({ maxLength: 20 }));
    const property = fc.property(fc.array(step, { maxLength: 200, size: 'max' }), (steps) => {
      const ends = pair(8);
      for (const [side, action, text] of steps) {
        const { link, wire, sent } = ends[side];
        if (action === 'send') {
          sent.push(`${sent.length}${text}`);
          link.send(Buffer.from(sent.at(-1)));
        } else if (action === 'tick') link.tick();
        else if (action === 'reconnect') link.resynchronize();
        else if (action === 'drop') wire.shift();
        else if (wire.length > 0) {
          const packet = action === 'repeat' ? wire[0] : action === 'overtake' ? wire.pop() : wire.shift();
          assert.ok(ends[1 - side].link.receive(packet));
        }
      }
      heal(ends);
      assert.deepEqual(ends[0].received, ends[1].sent);
      assert.deepEqual(ends[1].received, ends[0].sent);
      assert.ok(ends.every((end) => end.link.isSettled));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('sends a silent peer no more than its window, and the rest once it answers', () => {
    const ends = pair(2 ** 20);
    ends[0].link.send(Buffer.alloc(20 * 2 ** 20, 'x'));
    for (let i = 0; i < 100; i++) ends[0].link.tick();
    assert.ok(Buffer.concat(ends[0].wire).length < 5 * 2 ** 20);
    heal(ends);
    assert.equal(ends[1].received[0].length, 20 * 2 ** 20);
  });

  it('is not disturbed by random bytes', () => {
    const ends = pair(8);
    ends[0].link.send(Buffer.from('before the noise'));
    for (const noise of fc.sample(fc.uint8Array({ maxLength: 40, size: 'max' }), {
      seed: 1,
      numRuns: 2000,
    })) {
      for (const end of ends) assert.equal(end.link.receive(noise), false);
    }
    heal(ends);
    assert.deepEqual(ends[1].received, ['before the noise']);
  });
});

describe('a batch', () => {
  const messages = [
    { type: 'a', bytes: Buffer.from('one') },
    { type: 'b', text: 'é😀' },
    { type: 'c', bytes: Buffer.alloc(0) },
  ];

  it('keeps its messages and their bytes', () => {
    assert.deepEqual(decodeBatch(encodeBatch(messages)), messages);
  });

  it('is refused when cut short anywhere', () => {
    const batch = encodeBatch(messages);
    for (let length = 0; length < batch.length; length++)
      assert.throws(() => decodeBatch(batch.subarray(0, length)));
  });
});
