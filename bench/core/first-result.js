// A whole program, for the time from its start to its first result.
import { init, task } from 'mobula';

const one = task(() => 1);

await init({ cpus: 2 });
console.log(await one.run());
