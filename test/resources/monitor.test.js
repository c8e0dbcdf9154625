import assert from 'node:assert/strict';
import { ActorDiedError, OutOfMemoryError } from 'mobula';
import { newGate, notes } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { held, Holder, pid } from './fixtures/calls.js';

describe('a machine past its memoryUsageThreshold', () => {
  // Any machine is past this one.
  useRuntime({ memoryUsageThreshold: 0.0001 });

  it('ends a running task, retries it, and then fails it as out of memory', async () => {
    const gate = newGate();
    const error = await held
      .options({ maxRetries: 1 })
      .run(gate)
      .catch((error) => error);
    assert.ok(error instanceof OutOfMemoryError);
    assert.match(error.message, /past the memoryUsageThreshold of 0.0001/);
    assert.ok(notes(gate).length <= 2);
  });

  it('ends an actor, whose calls learn why', async () => {
    const holder = Holder.remote();
    const gate = newGate();
    const error = await holder.ask.run(holder, gate).catch((error) => error);
    // It may be ended before its call begins.
    assert.ok((notes(gate).length > 0 ? error : (error.cause ?? error)) instanceof OutOfMemoryError, error);
    await assert.rejects(holder.pid.run(), ActorDiedError);
  });

  it('still starts one call at a time, so that nothing waits for ever', async () => {
    const retried = pid.options({ maxRetries: 20 });
    assert.equal((await Promise.all([retried.run(), retried.run(), retried.run()])).length, 3);
  });
});
