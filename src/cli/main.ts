#!/usr/bin/env node
// The `mobula` command: its arguments, help and exit codes. Each command's code is loaded when it runs.
import { createRequire } from 'node:module';
import { Argument, Command, CommanderError, Option } from 'commander';
import { InvalidArgumentError, MobulaError } from '../common/errors.js';
import { UNPRINTABLE } from '../common/printable.js';
import type { Runtime, Target } from '../inspect/runtime.js';
import type { Kind } from './list.js';
import { amounts, decimal, oneOf, wholeNumber } from './values.js';

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;
const RESULTS = 'mobula_results';
const KINDS = ['runtimes', 'objects', 'tasks', 'actors', 'workers', 'nodes'];

const { version } = createRequire(import.meta.url)('mobula/package.json') as { version: string };
const program = new Command('mobula')
  .description("See inside running mobula programs and their experiments, or run a cluster's node.")
  .version(version)
  .exitOverride()
  .showHelpAfterError('(add --help for usage)')
  .addHelpText(
    'after',
    `
Examples:
  mobula memory                      which line made what fills the store?
  mobula status                      why is this task waiting?
  mobula tune best ${RESULTS}/sweep --json

Exit codes: 0 success, 1 failure (such as no runtime), 2 wrong usage.`,
  );

const limitOption = (rows: number): Option =>
  new Option('-n, --limit <rows>', 'the most rows of each table')
    .default(rows)
    .argParser(wholeNumber(1, 1e7));

const runtimeCommand = (name: string, summary: string): Command =>
  program
    .command(name)
    .description(summary)
    .option(
      '-p, --pid <pid>',
      'a process of the runtime; by default the only one, or the one started here',
      wholeNumber(1, 2 ** 22),
    )
    .addOption(new Option('-a, --address <url>', 'the NATS server of a cluster').conflicts('pid'));

async function withRuntime(target: Target, use: (runtime: Runtime) => Promise<void>): Promise<void> {
  const runtime = await (await import('../inspect/runtime.js')).connect(target);
  await use(runtime).finally(() => runtime.close());
}

runtimeCommand('status', 'show resources, running calls, and why the rest wait')
  .addOption(limitOption(20))
  .option('--json', 'print all of it as JSON')
  .action((options) =>
    withRuntime(options, async (runtime) => (await import('./status.js')).status(runtime, options)),
  );

runtimeCommand('memory', "show objects by the line that made them and by holder, and each worker's memory")
  .option('--collect', 'collect garbage first, to leave only what is reachable')
  .addOption(limitOption(20))
  .option('--json', 'print all of it as JSON')
  .action((options) =>
    withRuntime(options, async (runtime) => (await import('./memory.js')).memory(runtime, options)),
  );

runtimeCommand('list', 'list the running programs, or the records of one')
  .alias('ls')
  .addArgument(new Argument('[kind]', KINDS.join(', ')).default('runtimes').argParser(oneOf(KINDS)))
  .addOption(limitOption(100))
  .option('--json', 'print JSON')
  .action(async (kind: Kind | 'runtimes', options) => {
    const { LISTS, listRuntimes } = await import('./list.js');
    if (kind === 'runtimes') listRuntimes(options);
    else await withRuntime(options, (runtime) => LISTS[kind](runtime, options));
  });

runtimeCommand('timeline', "write the workers' latest calls as a trace that Perfetto opens")
  .option('-o, --output <file>', 'where to write it', 'mobula-timeline.json')
  .option('-f, --follow', 'go on recording until the program ends, or Ctrl-C')
  .addOption(new Option('--json', 'print the trace instead').conflicts('output'))
  .action((options) =>
    withRuntime(options, async (runtime) => (await import('./timeline.js')).timeline(runtime, options)),
  );

runtimeCommand('dashboard', 'serve a live page, and Prometheus metrics, on this machine only')
  .argument('[experiment]', 'show this experiment; with it, a runtime only if --pid or --address names one')
  .option('--port <port>', 'by default any free one', wholeNumber(0, 65535))
  .option('--json', 'print the addresses and the token as JSON')
  .addHelpText('after', '\nThe token is random, unless MOBULA_DASHBOARD_TOKEN gives one.')
  .action(async (experiment, options) => (await import('./dashboard.js')).dashboard(experiment, options));

program
  .command('node')
  .description('offer this machine to a cluster; SIGTERM lets its calls finish first')
  .option('-a, --address <urls>', 'the NATS servers, separated by commas; or set MOBULA_ADDRESS')
  .option('--cpus <number>', "by default the container's limit", decimal)
  .option('--gpus <number>', 'by default all that are visible', decimal)
  .option('--memory <size>', 'what memory requests may add up to, such as 16GB')
  .option('--object-store-memory <size>', 'by default 30% of the memory')
  .option('--resources <name=amount,...>', 'custom resources', amounts)
  .option('--spill [directory]', 'move objects to disk when the store is full')
  .option('--root <directory>', "the project's folder; by default that of the current one")
  .option('--drain-timeout-ms <ms>', 'how long calls may take after SIGTERM (default: 25000)', decimal)
  .option('--node-timeout-ms <ms>', 'how long another node may be silent (default: 10000)', decimal)
  .addHelpText(
    'after',
    `
Credentials come from the address, or from NATS_TOKEN, NATS_USER and NATS_PASSWORD, NATS_CREDS or NATS_NKEY.
For TLS, set NATS_CA, and for a client certificate NATS_CERT and NATS_KEY.`,
  )
  .action(async ({ spill, ...options }) => {
    const { runNode } = await import('./node-command.js');
    const given = { ...options, spill: typeof spill === 'string' ? { directory: spill } : spill };
    await runNode(given).catch((error) => process.exit(exitCodeOf(error)));
  });

const tune = program.command('tune').description('read experiments, running or finished');
const tuneCommand = (name: string, summary: string): Command =>
  tune
    .command(name)
    .description(summary)
    .argument('[directory]', 'an experiment, its s3:// URL, or a storage path', RESULTS)
    .option('--metric <key>', "judge by this; by default the experiment's")
    .option('--mode <min|max>', "which end is best; by default the experiment's", oneOf(['min', 'max']))
    .option('--json', 'print all of it as JSON');

tuneCommand('ls', 'list the experiments in a storage path, or the trials of one')
  .alias('list')
  .addOption(limitOption(100))
  .action(async (directory, options) => (await import('./tune.js')).ls(directory, options));

tuneCommand('show', "show an experiment's best trials and its failures, or one trial")
  .argument('[trial]', "a trial's id or number")
  .addOption(limitOption(10))
  .action(async (directory, trial, options) => (await import('./tune.js')).show(directory, trial, options));

tuneCommand('best', "show the best trial's config, result and checkpoint").action(
  async (directory, options) => (await import('./tune.js')).best(directory, options),
);

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_USAGE;
  const isExpected = error instanceof MobulaError || (error instanceof Error && 'syscall' in error);
  const text = isExpected ? error.message : String((error as Error).stack ?? error);
  console.error(
    `mobula: ${text.replace(UNPRINTABLE, (character) => (character === '\n' ? character : '\ufffd'))}`,
  );
  return error instanceof InvalidArgumentError ? EXIT_USAGE : EXIT_FAILURE;
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? 0 : exitCodeOf(error)),
);
await program.parseAsync().catch((error) => (process.exitCode = exitCodeOf(error)));
