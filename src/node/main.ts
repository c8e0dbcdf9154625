// The entry of an embedded node. Its driver starts it with the segment as descriptor 3, and holds its standard input open.
import { addon } from '../store/native.js';
import { Node } from './node.js';

// Ctrl-C is for the driver, which may want to save its work first.
addon().leadProcessGroup();

const node = new Node(3);
const stop = (): void => void node.stop().then(() => process.exit());
process.stdin.on('close', stop).resume();
process.on('SIGTERM', stop);
// Nobody may be reading any more.
process.stderr.on('error', () => {});
