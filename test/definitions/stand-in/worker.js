// The stand-in's worker: loads each definition that it is sent, and calls it.
import { adoptArgv, loadDefinition } from '#src/definitions/index.js';

let context;

process.on('disconnect', () => process.exit());
process.on('message', async ({ launch, call, id, args, ...first }) => {
  if (launch) {
    context = first.context;
    return adoptArgv(launch.argv);
  }
  try {
    const fn = await loadDefinition(id, context);
    process.send({ call, value: await fn(...args) });
  } catch ({ name, message, code, stack }) {
    process.send({ call, error: { name, message, code, stack } });
  }
});
