import assert from 'node:assert/strict';
import { workerLaunch } from '#src/definitions/index.js';

/** What workers get from a driver with these Node options and this environment. */
function launchFrom({ execArgv = [], env = {}, override }) {
  const original = { execArgv: process.execArgv, env: process.env };
  Object.assign(process, { execArgv, env });
  try {
    return workerLaunch(override);
  } finally {
    Object.assign(process, original);
  }
}

describe('what workers are started with', () => {
  const kept = [
    ...['--require', '/x/preflight.cjs', '--import', 'file:///x/loader.mjs', '-r', 'inspect', '-C', 'test'],
    ...[
      '--conditions=watch',
      '--experimental-strip-types',
      '--max_old_space_size=4096',
      '--preserve-symlinks',
    ],
  ];

  it('keeps loaders, conditions and heap flags, and maps stacks to the source', () => {
    assert.deepEqual(launchFrom({ execArgv: kept }).execArgv, ['--enable-source-maps', ...kept]);
  });

  it("drops the driver's own options, with their values", () => {
    for (const dropped of [
      ['--inspect'],
      ['--inspect-brk=9230'],
      ['--inspect-port', '9230'],
      ['--inspect_wait'],
      ['--watch', '--watch-path', 'src', '--watch-preserve-output'],
      ['-e', 'main()'],
      ['-pe', '1'],
      ['-p', '-e', '1'],
      ['--eval=a = 1'],
      ['--input-type', 'module'],
      ['--test', '--test-reporter', 'tap', '--experimental-test-coverage'],
      ['--cpu-prof', '--cpu-prof-name', 'out.cpuprofile', '--heap-prof', '--prof'],
      ['--env-file', '.env'],
    ]) {
      const { execArgv } = launchFrom({ execArgv: [...dropped, ...kept, ...dropped] });
      assert.deepEqual(execArgv.slice(1), kept, dropped.join(' '));
    }
  });

  it('drops them from NODE_OPTIONS too, and leaves quoted words whole', () => {
    const loader = String.raw`--require "/a b/ --inspect \"c\".cjs"`;
    const env = {
      NODE_OPTIONS: `--inspect-port 9230  ${loader} "--inspect=0" --cpu-prof-dir="/a b" --import=tsx`,
    };
    assert.equal(launchFrom({ env }).env.NODE_OPTIONS, `${loader} --import=tsx`);
  });

  it("passes on the environment, but not the driver's channel to its own parent", () => {
    const env = {
      A: '1',
      EMPTY: '',
      NODE_CHANNEL_FD: '3',
      WATCH_REPORT_DEPENDENCIES: '1',
      NODE_TEST_CONTEXT: 'child',
    };
    assert.deepEqual(launchFrom({ env }).env, { A: '1', EMPTY: '' });
  });

  it("takes given options as they are, in place of the driver's", () => {
    const { execArgv } = launchFrom({ execArgv: kept, override: ['--inspect=0'] });
    assert.deepEqual(execArgv, ['--enable-source-maps', '--inspect=0']);
  });
});
