// The entry of a test cluster's node. Its options come in a variable, since anyone can read a command line.
import { runNode } from '../cli/node-command.js';

const options = JSON.parse(process.env.MOBULA_TEST_NODE!);
delete process.env.MOBULA_TEST_NODE;
runNode(options).catch((error: Error) => {
  console.error(`${error.name}: ${error.message}`);
  process.exit(1);
});
