// When a waiting process spins, and when it sleeps at once.
import assert from 'node:assert/strict';
import { SpinCredit } from '#src/store/spin-credit.js';

/** How many of the waits spin, if each spin loses so much. */
function spinsIn(credit, waits, lostUs) {
  let spins = 0;
  for (let wait = 0; wait < waits; wait++) {
    if (!credit.allowsSpin()) continue;
    spins++;
    credit.record(lostUs);
  }
  return spins;
}

describe('SpinCredit', () => {
  it('always spins while work comes in time', () => {
    assert.equal(spinsIn(new SpinCredit(), 1000, 0), 1000);
  });

  for (const lostUs of [50, 3000]) {
    it(`loses about a microsecond a wait where each spin loses ${lostUs} µs`, () => {
      const waits = 100_000;
      assert.ok(spinsIn(new SpinCredit(), waits, lostUs) * lostUs < 1.1 * waits);
    });
  }

  it('spins again soon after the longest loss', () => {
    const credit = new SpinCredit();
    spinsIn(credit, 100_000, 1e9);
    spinsIn(credit, 5001, 0);
    assert.equal(spinsIn(credit, 1000, 0), 1000);
  });
});
