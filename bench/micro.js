// The synchronous costs on a caller's own thread: npm run bench:micro
import Benchmark from 'benchmark';
import { deserialize, init, put, runtimeContext, serialize, shutdown } from 'mobula';
import { noop } from './core/definitions.js';

const SMALL = { id: 1, name: 'small', values: [1, 2, 3] };

await init({ cpus: 2 });
await noop.run();
const ref = await put(SMALL);
const bytes = serialize(SMALL);

new Benchmark.Suite()
  .add('clone and release a ref', () => ref.clone().release(), { maxTime: 1 })
  .add('options()', () => noop.options({ timeoutMs: 100 }), { maxTime: 1 })
  .add('runtimeContext()', () => runtimeContext(), { maxTime: 1 })
  .add('serialize a small object', () => serialize(SMALL), { maxTime: 1 })
  .add('deserialize it', () => deserialize(bytes), { maxTime: 1 })
  .on('cycle', ({ target }) => console.log(String(target)))
  .run();
await shutdown();
