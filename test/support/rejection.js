// Gives a test the error with which a promise rejects.
import assert from 'node:assert/strict';

export const rejection = (promise) =>
  promise.then(
    () => assert.fail('It did not reject.'),
    (error) => error,
  );
