// What workers inherit from the driver: its loaders, arguments, environment and directory, but not its debugger or its role.

export interface Launch {
  execArgv: string[];
  /** The driver's arguments, after its script. */
  argv: string[];
  env: Record<string, string>;
  cwd: string;
}

const DRIVER_ONLY_OPTIONS = [
  // What to run.
  /^(-|--|-[epic]|-pe|--eval|--print|--input-type|--interactive|--check|--run|--entry-url)$/,
  /^--(watch|test|experimental-test|build-snapshot|snapshot-blob)(-|$)/,
  // One port, or one output file, cannot serve many processes.
  /^--(inspect|debug-port|cpu-prof|heap-prof|prof|trace-events?)(-|$)/,
  // Already applied to the environment, which the program may have changed since.
  /^--env-file(-|$)/,
];

/** By these a parent tells its child that there is a channel between them, or which part to play. */
const DRIVER_ONLY_VARIABLES = new Set([
  'MOBULA_WORKER',
  'NODE_CHANNEL_FD',
  'NODE_CHANNEL_SERIALIZATION_MODE',
  'NODE_TEST_CONTEXT',
  'NODE_TEST_WORKER_ID',
  'NODE_UNIQUE_ID',
  'WATCH_REPORT_DEPENDENCIES',
]);

/** A word of NODE_OPTIONS: spaces separate words, except between double quotes. */
const OPTION_WORD = /(?:[^ "]|"(?:\\.|[^"\\])*")+/g;

/** In the driver. An `execArgv` replaces the driver's own Node options, and is taken as it is. */
export function workerLaunch(execArgv: string[] = inheritable(process.execArgv)): Launch {
  const env: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) {
    if (value !== undefined && !DRIVER_ONLY_VARIABLES.has(name)) env[name] = value;
  }
  if (env.NODE_OPTIONS) env.NODE_OPTIONS = inheritable(env.NODE_OPTIONS.match(OPTION_WORD) ?? []).join(' ');
  // First, so that the user's --no-enable-source-maps wins.
  return {
    execArgv: ['--enable-source-maps', ...execArgv],
    argv: process.argv.slice(2),
    env,
    cwd: process.cwd(),
  };
}

/** In a worker. `argv[1]` stays the worker's own script, so that a module's test for being the main one is false. */
export function adoptArgv(argv: readonly string[]): void {
  process.argv = [...process.argv.slice(0, 2), ...argv];
}

/** Node takes no separate value that starts with a dash, so every other word shares the fate of the option before it. */
function inheritable(words: string[]): string[] {
  let keep = true;
  return words.filter((word) => {
    const option = /^-[^=]*/.exec(word.replaceAll('"', ''))?.[0].replaceAll('_', '-');
    if (option) keep = !DRIVER_ONLY_OPTIONS.some((pattern) => pattern.test(option));
    return keep;
  });
}
