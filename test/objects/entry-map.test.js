// The table in which a process finds those who wait for an entry.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { EntryMap } from '#src/store/entry-map.js';
import { indexOf } from '#src/store/native.js';

const INDEXES = 2 ** 26;
const ids = fc
  .tuple(fc.nat(2), fc.constantFrom(0, 1, 255, 256, 257, 70_000, INDEXES - 1))
  .map(([generation, index]) => generation * INDEXES + index);

describe('EntryMap', () => {
  it('acts as a Map by index, in which another generation of an id finds nothing', () => {
    const property = fc.property(fc.array(fc.tuple(fc.boolean(), ids)), (steps) => {
      const [map, model] = [new EntryMap(), new Map()];
      for (const [adds, id] of steps) {
        const expected = model.get(indexOf(id))?.id === id ? { id } : undefined;
        assert.deepEqual(map.get(id), expected);
        if (adds) {
          map.add({ id });
          model.delete(indexOf(id));
          model.set(indexOf(id), { id });
        } else {
          assert.deepEqual(map.take(id), expected);
          if (expected) model.delete(indexOf(id));
        }
        assert.equal(map.size, model.size);
      }
      assert.deepEqual(map.items(), [...model.values()]);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});
