import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { samplesOf } from '../support/markdown.js';
import { ROOT, run, runNode, typeCheck, useFolder } from '../support/run-node.js';

const SLOW_MS = 600_000;
const [SAMPLE] = samplesOf('README.md');

const PUT_AND_GET = `const { init, put, get } = require('mobula');
init().then(async () => console.log(await get(await put('stored'))));`;

const TUNE = `const { init } = require('mobula');
const tune = require('mobula/tune');
const square = tune.trainable(({ x }) => ({ y: x * x }));
init().then(async () => {
  const options = { space: { x: tune.grid([2, 3]) }, metric: 'y', mode: 'max', callbacks: [tune.tensorBoard()] };
  console.log('best:', (await tune.run(square, options)).best().lastResult.y);
});`;

const CLUSTER = `import { init, runtimeContext, shutdown, task } from 'mobula';
import { Cluster } from 'mobula/testing';
const where = task(() => runtimeContext().nodeId);
const cluster = await Cluster.start();
const node = await cluster.addNode({ cpus: 1 });
await init({ address: cluster.address });
console.log((await where.run()) === node.id);
await shutdown();
await cluster.stop();`;

const toJavaScript = (code, format) => transformSync(code, { loader: 'ts', target: 'node20', format }).code;
/** CommonJS has no top-level await, so all from `init` on goes into a function. */
const wrapDriver = (code) => code.replace(/^await init\([^]*/m, '(async () => {\n$&})();');

/** The environment of a user's shell, without what `npm run` has added. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)|prefix$/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

async function succeed(command, args, cwd) {
  const { code, stdout, output } = await run(command, args, { cwd, env, timeout: SLOW_MS });
  assert.equal(code, 0, output);
  return stdout;
}

/** A user's project, outside the checkout. */
class Project {
  static async create(path, ...installArgs) {
    mkdirSync(path);
    writeFileSync(join(path, 'package.json'), '{}');
    await succeed('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...installArgs], path);
    return Object.assign(new Project(), { path });
  }

  write(name, code) {
    writeFileSync(join(this.path, name), code);
    return name;
  }

  read(file) {
    return readFileSync(join(this.path, 'node_modules/mobula', file), 'utf8');
  }

  output(...args) {
    return succeed(process.execPath, args, this.path);
  }

  async failure(...args) {
    const { code, stderr } = await runNode(args, { cwd: this.path, env });
    assert.equal(code, 1);
    return stderr;
  }
}

/** From a repository of its own, so that what is not committed yet is tested too. */
async function installFromGit(folder) {
  const repository = join(folder, 'mobula.git');
  const git = (...args) => succeed('git', [`--git-dir=${repository}`, `--work-tree=${ROOT}`, ...args], ROOT);
  await succeed('git', ['init', '--bare', repository]);
  await git('add', '--all');
  await git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message=Snapshot');
  return Project.create(join(folder, 'cloned'), `git+file://${repository}`);
}

function itRunsThePrograms(project) {
  it("runs the README's sample as TypeScript, ESM and CommonJS", async () => {
    for (const args of [
      [join(ROOT, 'node_modules/.bin/tsx'), project().write('sample.mts', SAMPLE)],
      [project().write('sample.mjs', toJavaScript(SAMPLE, 'esm'))],
      [project().write('sample.cjs', toJavaScript(wrapDriver(SAMPLE), 'cjs'))],
    ]) {
      assert.match(await project().output(...args), /\d/);
    }
  });

  it('runs Tune through require, with its loggers', async () => {
    assert.match(await project().output(project().write('tune.cjs', TUNE)), /best: 9/);
  });
}

describe('the package', function () {
  this.timeout(SLOW_MS);
  let tarball, files, installingFromGit;
  // Before the folder is removed.
  after(() => Promise.allSettled([installingFromGit]));
  const folder = useFolder();

  before(async () => {
    const [packed] = JSON.parse(
      await succeed('npm', ['pack', '--json', '--pack-destination', folder.path], ROOT),
    );
    tarball = join(folder.path, packed.filename);
    files = packed.files.map(({ path }) => path);
    // It builds everything on one core, so the other tests run meanwhile.
    installingFromGit = installFromGit(folder.path);
    installingFromGit.catch(() => {});
  });

  it('holds a prebuilt addon, the means to compile one, and nothing that users do not need', () => {
    assert.ok(files.some((path) => path.startsWith(`prebuilds/linux-${process.arch}/`)));
    const needed =
      /^(dist\/.*\.(js|d\.ts|css|html|svg|txt)|prebuilds\/.*\.node|native\/.*\.(cc|h)|binding\.gyp|scripts\/install\.js)$/;
    const others = files.filter((path) => !needed.test(path));
    assert.deepEqual(others.sort(), ['LICENSE', 'README.md', 'package.json']);
  });

  describe('installed from its tarball with scripts off', () => {
    let project;
    before(
      async () => (project = await Project.create(join(folder.path, 'packed'), tarball, '--ignore-scripts')),
    );

    itRunsThePrograms(() => project);

    it('runs a task on another node of a cluster', async () => {
      assert.equal(await project.output(project.write('cluster.mjs', CLUSTER)), 'true\n');
    });

    it('has the mobula command', async () => {
      assert.match(await succeed('node_modules/.bin/mobula', ['--help'], project.path), /dashboard/);
    });

    for (const [resolution, module] of Object.entries({ nodenext: 'nodenext', bundler: 'preserve' })) {
      it(`has types that resolve under ${resolution}, with no other package`, async () => {
        const entries = Object.keys(JSON.parse(project.read('package.json')).exports)
          .filter((entry) => !entry.endsWith('.json'))
          .map((entry, i) => `export * as entry${i} from '${join('mobula', entry)}';\n`);
        const misuse = `import { put } from 'mobula';\n// @ts-expect-error\nexport const ref: string = put(1);\n`;
        const sources = [
          project.write('sample.mts', SAMPLE),
          ...['entries.mts', 'entries.cts'].map((name) => project.write(name, misuse + entries.join(''))),
        ];
        const flags = ['--module', module, '--moduleResolution', resolution];
        const { code, output } = await typeCheck(project.path, [...flags, ...sources]);
        assert.equal(code, 0, output);
      });
    }

    const librariesIn = (code) =>
      [...code.matchAll(/^\/\/ .*node_modules\/((?:@[^/]+\/)?[^/]+)/gm)].map((m) => m[1]);

    it('loads no library but its option checker and a checksum for those who only put, get and call', () => {
      const loaded = new Set(['./index.js', './node.js', './worker.js']);
      const libraries = new Set();
      for (const name of loaded) {
        const code = name.startsWith('./') ? project.read(join('dist', name)) : '';
        for (const [, imported] of code.matchAll(/^(?:import|}|export)(?:.* from)? "(?!node:)(.+)";$/gm)) {
          (imported.startsWith('./') ? loaded : libraries).add(imported);
        }
        for (const library of librariesIn(code)) libraries.add(library);
      }
      assert.deepEqual([...libraries], ['valibot', 'crc-32']);
    });

    it('has the licence of every library that it bundles', () => {
      const scripts = files.filter((path) => /^dist\/.*\.js$/.test(path));
      const libraries = new Set(scripts.flatMap((path) => librariesIn(project.read(path))));
      const notices = project.read('dist/THIRD-PARTY-NOTICES.txt');
      assert.ok(libraries.has('valibot'));
      assert.deepEqual(
        [...libraries].filter((library) => !notices.includes(`\n${library} `)),
        [],
      );
    });

    it('has stack traces that name its functions and its parts', async () => {
      const stderr = await project.failure(
        project.write('early.cjs', "require('mobula').init({ cpus: 'many' });"),
      );
      assert.match(stderr, /at validate \(.*node_modules\/mobula\/dist\/common-\w+\.js:\d+/);
      assert.doesNotMatch(stderr, /chunk-/);
    });
  });

  describe('installed without its optional dependencies', () => {
    let project;
    before(
      async () => (project = await Project.create(join(folder.path, 'slim'), tarball, '--omit=optional')),
    );

    it('puts and gets', async () => {
      assert.equal(await project.output(project.write('put.cjs', PUT_AND_GET)), 'stored\n');
    });

    it('says what Tune lacks', async () => {
      assert.match(await project.failure(project.write('tune.cjs', TUNE)), /lmdb.*--include=optional/);
    });

    it('says what is missing when no binary matches, and compiles one by the command that it names', async () => {
      rmSync(join(project.path, 'node_modules/mobula/prebuilds'), { recursive: true });
      const script = project.write('put.cjs', PUT_AND_GET);
      const [, args] = /addon is missing.*g\+\+.* run: npm (.*)/.exec(await project.failure(script));

      const options = {
        cwd: project.path,
        env: { ...env, npm_config_loglevel: 'error', CXX: 'no-such-compiler' },
      };
      assert.match(
        (await run('npm', args.split(' '), options)).output,
        /compiling one failed\. Install python3/,
      );
      await succeed('npm', args.split(' '), project.path);
      assert.equal(await project.output(script), 'stored\n');
    });
  });

  describe('installed from a git URL', () => {
    let project;
    before(async () => (project = await installingFromGit));

    itRunsThePrograms(() => project);
  });
});
