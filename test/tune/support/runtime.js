// One runtime for a whole suite, which each test must leave as it found it.
import assert from 'node:assert/strict';
import { availableResources, clusterResources, collectGarbage, init, shutdown, storeStats } from 'mobula';

export function withRuntime(options) {
  before(() => init(options));
  after(() => shutdown());
  afterEach(async () => {
    await collectGarbage();
    assert.deepEqual(await availableResources(), await clusterResources());
    assert.equal((await storeStats()).objectCount, 0);
  });
}
