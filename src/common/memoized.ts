// Computes each key's value once.
export function memoized<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new Map<Key, Value>();
  return (key) => values.get(key) ?? values.set(key, compute(key)).get(key)!;
}
