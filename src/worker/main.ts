// The entry of a worker process. The node starts it with the segment as descriptor 3.
import { registerHandles } from '../api/handle-kinds.js';
import { Session, shared } from '../api/session.js';
import { adoptArgv } from '../definitions/index.js';
import { Client } from '../protocol/client.js';
import { addon } from '../store/native.js';
import { Executor } from './executor.js';
import { unbufferOutput } from './output.js';

addon().dieWithParent();
if (process.ppid !== Number(process.argv[2])) process.exit(1);
// What a task leaves running then stays below this worker, and ends with it.
addon().adoptOrphans();
addon().leadProcessGroup();
addon().keepHeapWarm();
unbufferOutput();

const client = new Client(3);
registerHandles(client.store);
client.store.waits.begin(false);

// A promise that an earlier task left behind is no reason to fail the one that runs now.
process.on('unhandledRejection', (reason) => {
  if (process.listenerCount('unhandledRejection') > 1) return;
  console.error(`mobula: a task or actor left a rejected promise unhandled (pid ${process.pid}):`, reason);
});
process.on('uncaughtExceptionMonitor', (error) => {
  if (process.listenerCount('uncaughtException') === 0)
    client.tell('lastWords', String(error?.stack ?? error));
});

// Not a top-level await: it would put this module's body on the stack of all that follows.
void client.request('join').then((welcome) => {
  adoptArgv(welcome.argv);
  const executor = new Executor((shared.session = new Session(client, welcome, '')));
  Object.assign(client.commands, executor.commands);
  client.store.pump.server = executor;
  client.store.waits.onLending = (lending) => client.store.native.lend(lending);
  client.tell('serving');
});
