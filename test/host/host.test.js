import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { detectGpus, detectLimits, memoryGauge } from '#src/host/index.js';

const MB = 2 ** 20;
const GB = 2 ** 30;
const V1_UNLIMITED = 9223372036854771712n;

const meminfo = (availableBytes) =>
  `MemTotal: ${(64 * GB) / 1024} kB\nMemFree: 1 kB\nMemAvailable:   ${availableBytes / 1024} kB`;
const stat = (fields) =>
  Object.entries(fields)
    .map((entry) => entry.join(' '))
    .join('\n');
const inFolder = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${folder}/${name}`, text]));

/** 16 CPUs and 64 GB, of which 4 GB are used. */
const MACHINE = {
  'proc/meminfo': meminfo(60 * GB),
  'proc/self/status': 'Cpus_allowed:\tffffffff\nCpus_allowed_list:\t0-31',
  'sys/devices/system/cpu/online': '0-15',
};
const V2 = {
  'proc/self/cgroup': '0::/pod/app',
  'proc/self/mountinfo': '30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate',
};
const v1 = (mountedGroup, group = '/docker/abc') => ({
  'proc/self/cgroup': `4:memory:${group}\n3:cpuset:${group}\n2:cpu,cpuacct:${group}\n0::/`,
  'proc/self/mountinfo': [
    '35 30 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw',
    ...['memory', 'cpuset', 'cpu,cpuacct'].map(
      (name) => `36 30 0:30 ${mountedGroup} /sys/fs/cgroup/${name} ro master:9 - cgroup cgroup rw,${name}`,
    ),
  ].join('\n'),
});

describe('the host', () => {
  let root;
  beforeEach(() => (root = mkdtempSync(join(tmpdir(), 'mobula-host-'))));
  afterEach(() => rmSync(root, { recursive: true }));

  function tree(...layers) {
    for (const [path, text] of Object.entries(Object.assign({}, ...layers))) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), `${text}\n`);
    }
    return root;
  }

  describe('limits', () => {
    const quota = (quotaUs) => ({ 'cpu.cfs_quota_us': quotaUs, 'cpu.cfs_period_us': 100000 });
    const cases = {
      'no cgroups': [16, 64 * GB, {}],
      'cgroup v1 without limits': [
        16,
        64 * GB,
        v1('/'),
        inFolder('memory/docker/abc', { 'memory.limit_in_bytes': V1_UNLIMITED }),
        inFolder('cpu,cpuacct/docker/abc', quota(-1)),
      ],
      'cgroup v2 at max': [
        16,
        64 * GB,
        V2,
        inFolder('pod/app', { 'memory.max': 'max', 'cpu.max': 'max 100000' }),
      ],
      'a v2 limit on a parent': [
        3,
        GB,
        V2,
        inFolder('pod', { 'memory.max': GB, 'cpu.max': '150000 50000' }),
        inFolder('pod/app', { 'memory.max': 2 * GB, 'cpu.max': 'max 100000' }),
      ],
      'a v1 limit on a parent': [
        4,
        GB,
        v1('/'),
        inFolder('memory/docker', { 'memory.limit_in_bytes': GB }),
        inFolder('memory/docker/abc', { 'memory.limit_in_bytes': V1_UNLIMITED }),
        inFolder('cpu,cpuacct/docker', quota(400000)),
      ],
      'a v1 container that has mounted only its own group': [
        2.5,
        GB,
        v1('/docker/abc'),
        inFolder('memory', { 'memory.limit_in_bytes': GB }),
        inFolder('cpu,cpuacct', quota(250000)),
      ],
      'a v1 limit on a parent that is out of sight': [
        16,
        GB,
        v1('/docker/abc'),
        inFolder('memory', {
          'memory.limit_in_bytes': V1_UNLIMITED,
          'memory.stat': `hierarchical_memory_limit ${GB}`,
        }),
      ],
      'a group whose name the mount table escapes': [
        16,
        GB,
        v1('/a\\040b', '/a b/c'),
        inFolder('memory/c', { 'memory.limit_in_bytes': GB }),
      ],
      'a mount of a group by another name': [
        16,
        GB,
        v1('/other'),
        inFolder('memory', { 'memory.limit_in_bytes': GB }),
      ],
      'a v2 container with its own namespace': [
        16,
        GB,
        V2,
        { 'proc/self/cgroup': '0::/' },
        inFolder('.', { 'memory.max': GB }),
      ],
      'memory.high below memory.max': [
        16,
        GB,
        V2,
        inFolder('pod/app', { 'memory.max': 2 * GB, 'memory.high': GB }),
      ],
      'limits above the machine': [
        16,
        64 * GB,
        V2,
        inFolder('pod', { 'memory.max': 99 * GB, 'cpu.max': '99000 1000' }),
      ],
      'a 2-CPU cpuset in v2': [2, 64 * GB, V2, inFolder('pod/app', { 'cpuset.cpus.effective': '3,7' })],
      'a 2-CPU cpuset in v1': [2, 64 * GB, v1('/'), inFolder('cpuset/docker/abc', { 'cpuset.cpus': '4-5' })],
      'an affinity mask that lists absent CPUs': [
        3,
        64 * GB,
        { 'proc/self/status': 'Cpus_allowed_list:\t0,14-19' },
      ],
      'a quota of half a CPU': [1, 64 * GB, V2, inFolder('pod/app', { 'cpu.max': '50000 100000' })],
    };
    for (const [name, [cpus, memoryBytes, ...layers]] of Object.entries(cases)) {
      it(`are ${cpus} CPUs and ${memoryBytes / GB} GB with ${name}`, () => {
        assert.deepEqual(detectLimits(tree(MACHINE, ...layers)), { cpus, memoryBytes });
      });
    }

    it('follow a real affinity mask', () => {
      const cpu = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
      const code = `import('${import.meta.resolve('#src/host/index.js')}').then((host) => console.log('%j', host.detectLimits()))`;
      const limits = JSON.parse(execFileSync('taskset', ['-c', cpu, process.execPath, '-e', code]));
      assert.equal(limits.cpus, 1);
      assert.ok(limits.memoryBytes > 0 && limits.memoryBytes <= totalmem());
    });
  });

  describe('memory gauge', () => {
    const group = (folder, limitBytes, usedBytes) =>
      inFolder(folder, { 'memory.max': limitBytes, 'memory.current': usedBytes });

    it('counts shared memory but not the file cache, in v2', () => {
      const fields = {
        anon: 100 * MB,
        file: 900 * MB,
        shmem: 200 * MB,
        inactive_file: 300 * MB,
        active_file: 400 * MB,
      };
      const cache = inFolder('pod/app', { 'memory.stat': stat({ ...fields, slab_reclaimable: 20 * MB }) });
      const gauge = memoryGauge(tree(MACHINE, V2, group('pod/app', GB, 1020 * MB), cache));
      assert.deepEqual(gauge(), { usedBytes: 300 * MB, limitBytes: GB });
    });

    it('counts shared memory but not the file cache, in v1', () => {
      const fields = {
        active_file: 1,
        total_cache: 900 * MB,
        total_inactive_file: 300 * MB,
        total_active_file: 400 * MB,
      };
      const files = {
        'memory.limit_in_bytes': GB,
        'memory.usage_in_bytes': 1000 * MB,
        'memory.stat': stat(fields),
      };
      const gauge = memoryGauge(tree(MACHINE, v1('/docker/abc'), inFolder('memory', files)));
      assert.deepEqual(gauge(), { usedBytes: 300 * MB, limitBytes: GB });
    });

    it('follows whichever will run out first: the group, its parent or the machine', () => {
      const gauge = memoryGauge(
        tree(MACHINE, V2, group('pod/app', GB, 100 * MB), group('pod', 32 * GB, 31 * GB)),
      );
      assert.deepEqual(gauge(), { usedBytes: 100 * MB, limitBytes: GB });
      tree(group('pod', 32 * GB, 31.5 * GB));
      assert.deepEqual(gauge(), { usedBytes: 31.5 * GB, limitBytes: 32 * GB });
      tree({ 'proc/meminfo': meminfo(0) });
      assert.deepEqual(gauge(), { usedBytes: 64 * GB, limitBytes: 64 * GB });
    });

    it('sees a limit that is set while it runs', () => {
      const gauge = memoryGauge(tree(MACHINE, V2, group('pod/app', 'max', 100 * MB)));
      assert.deepEqual(gauge(), { usedBytes: 4 * GB, limitBytes: 64 * GB });
      tree(group('pod/app', GB, 100 * MB));
      assert.deepEqual(gauge(), { usedBytes: 100 * MB, limitBytes: GB });
    });
  });

  describe('GPUs', () => {
    const THREE = {
      'dev/nvidia2': '',
      'dev/nvidia5': '',
      'dev/nvidia10': '',
      'dev/nvidiactl': '',
      'dev/nvidia-uvm': '',
    };

    it('are numbered from 0, whatever their device files are called', () => {
      assert.deepEqual(detectGpus({}, root), []);
      assert.deepEqual(detectGpus({}, tree(THREE)), ['0', '1', '2']);
    });

    it('are those of CUDA_VISIBLE_DEVICES, up to the first id that names none', () => {
      const cases = [
        ['2, 0', ['2', '0']],
        ['1,1', ['1']],
        ['0,3,1', ['0']],
        ['1,-1,0', ['1']],
        ['GPU-8932f937,MIG-GPU-89/1/0', ['GPU-8932f937', 'MIG-GPU-89/1/0']],
        ['', []],
        ['NoDevFiles', []],
      ];
      for (const [visible, ids] of cases)
        assert.deepEqual(detectGpus({ CUDA_VISIBLE_DEVICES: visible }, tree(THREE)), ids);
    });

    it('are taken from that variable on trust where there are no device files', () => {
      assert.deepEqual(detectGpus({ CUDA_VISIBLE_DEVICES: '4,6' }, root), ['4', '6']);
    });
  });
});
