// What must always hold: the scheduler's indexes agree with a recount, and each instruction is one that can be obeyed.

import assert from 'node:assert/strict';

const count = (items, test) => items.reduce((sum, item) => sum + Number(test(item)), 0);

function sameMembers(index, expected, what) {
  assert.ok(
    (index.size ?? index.length) === expected.length && [...index].every((x) => expected.includes(x)),
    what,
  );
}

function checkSite(site, leases, holdings) {
  const own = leases.filter((lease) => lease.site === site);
  const ofKind = (kind) => own.filter((lease) => lease.demand.kind === kind);
  sameMembers(site.taskLeases, ofKind('tasks'), 'task leases of a site');
  sameMembers(site.actorLeases, ofKind('actor'), 'actor leases of a site');
  assert.equal(
    site.lentCpus,
    count(own, (lease) => lease.lending * lease.demand.request.cpus),
  );
  const held = holdings.filter((holding) => holding.site === site);
  for (const [name, free] of site.free) {
    assert.equal(free, site.total.get(name) - count(held, ({ amounts }) => amounts.get(name) ?? 0), name);
    assert.ok(free >= 0 || name === 'cpus', 'only CPUs are ever overdrawn');
  }
  for (const [id, free] of site.freeDevices) {
    assert.equal(free, site.devices.get(id) - count(held, ({ devices }) => devices.get(id) ?? 0), id);
    assert.ok(free >= 0, 'no GPU is overfull');
  }
}

function checkLedger({ ledger, groups, demands }) {
  const leases = [...ledger.leases.values()];
  const claims = [...leases, ...ledger.reservations];
  const liveGroups = new Set([...groups.values(), ...leases.flatMap((lease) => lease.group ?? [])]);
  const bundles = [...liveGroups].flatMap((group) => group.bundles ?? []);
  const holdings = [
    ...claims.map(({ site, demand, devices }) => ({ site, amounts: demand.request.amounts, devices })),
    ...bundles.map(({ total, devices }) => ({ site: ledger.node, amounts: total, devices })),
  ];
  for (const site of [ledger.node, ...bundles]) checkSite(site, leases, holdings);
  for (const group of liveGroups)
    assert.equal(group.leases, leases.filter((lease) => lease.group === group).length);
  for (const demand of demands.values()) {
    const own = leases.filter((lease) => lease.demand === demand);
    assert.equal(demand.leases, own.length);
    assert.equal(demand.lending, own.filter((lease) => lease.lending).length);
    assert.equal(demand.reserved, ledger.reservations.filter((claim) => claim.demand === demand).length);
    assert.ok(demand.kind === 'tasks' || demand.leases + demand.reserved <= 1, 'an actor has one worker');
  }
  const tasks = leases.filter(({ demand }) => demand.kind === 'tasks');
  sameMembers(ledger.taskLeases, tasks, 'task leases');
  for (const [depth, tier] of ledger.tiers) {
    const inTier = ({ demand }) => demand.kind === 'tasks' && demand.depth === depth;
    sameMembers(tier.leases, leases.filter(inTier), 'leases of a depth');
    assert.ok(tier.leases.size <= tier.limit, 'a depth has no more leases than its limit');
    assert.equal(tier.held, count(claims, inTier));
    assert.equal(tier.lending, tasks.filter((lease) => inTier(lease) && lease.lending).length);
  }
}

function checkWorkers({ workers, ledger }) {
  const all = [...workers.all.values()];
  const inState = (...states) => all.filter(({ state }) => states.includes(state));
  sameMembers(workers.idle, inState('used', 'fresh'), 'idle workers');
  sameMembers(workers.starting, inState('starting'), 'starting workers');
  const leased = inState('leased').map(({ id }) => id);
  sameMembers([...ledger.leases.keys()], leased, 'leased workers');
  for (const state of ['used', 'fresh', 'starting']) {
    const shelved = [...workers.shelves].flatMap(([name, shelf]) =>
      shelf[state].filter((w) => w.shelfName === name),
    );
    sameMembers(shelved, inState(state), `${state} workers on their shelves`);
  }
}

function checkQueue({ queue, demands, groups, changed }) {
  const claimants = [...demands.values(), ...groups.values()];
  const members = [...queue.lines.values()].flatMap((line) =>
    [...line.members].filter((one) => one.line === line),
  );
  const inLine = claimants.filter(({ line }) => line);
  sameMembers(members, inLine, 'members of lines');
  for (const line of queue.lines.values()) assert.ok(line.members.size > 0, 'no line is empty');
  for (const one of claimants) {
    if (changed.has(one)) continue;
    const isParked = one.placement && !groups.get(one.placement.group)?.bundles;
    const waits = one.kind === 'group' ? !one.bundles : one.waiting > 0 && !isParked;
    assert.equal(one.line !== undefined, waits, 'exactly those who wait are in a line');
  }
}

/** Recomputes every index of the scheduler from its leases, reservations, groups and workers. */
export function checkBooks(scheduler) {
  checkLedger(scheduler);
  checkWorkers(scheduler);
  checkQueue(scheduler);
}

const exact = (name, value = 0) => (name === 'memory' ? value : Math.round(value * 10_000));

/** From the shell's own records: what is newly taken fits beside all that is held and not lent. */
function checkRoom(shell, resources, placement) {
  const group = placement && shell.groups.get(placement.group);
  assert.ok(!group || group.state === 'ready', 'a placed demand runs only in a ready group');
  const holders = [...shell.workers.values()].filter(
    ({ demand }) => demand && demand.placement?.group === group?.id,
  );
  const readyGroups = group ? [] : [...shell.groups.values()].filter(({ state }) => state === 'ready');
  const reserved = readyGroups.flatMap(({ bundles }) => bundles);
  const stock = !group ? [shell.total] : group.bundles;
  for (const name of new Set(resources.flatMap(Object.keys))) {
    // A lender that resumes may overdraw one bundle while another has room, and the shell cannot tell them apart.
    if (name === 'cpus' && stock.length > 1) continue;
    const held = holders
      .filter((worker) => name !== 'cpus' || !worker.reportedLending)
      .map((w) => w.demand.resources);
    const sum = (list) => count(list, (item) => exact(name, item[name]));
    assert.ok(
      sum(resources) === 0 || sum([...resources, ...held, ...reserved]) <= sum(stock),
      `${name} is overbooked`,
    );
  }
}

export function checkInstruction(shell, instruction) {
  const worker = shell.workers.get(instruction.worker);
  const demand = shell.demands.get(instruction.demand);
  switch (instruction.type) {
    case 'spawn': {
      const starting = count([...shell.workers.values()], ({ ready }) => !ready);
      return assert.ok(!worker && starting < Math.max(2, Math.ceil(shell.total.cpus)), 'spawns are bounded');
    }
    case 'grant':
      assert.ok(worker.ready && !worker.demand && !worker.ending, 'a grant goes to an idle worker');
      assert.ok(demand.queue.length > 0, 'a grant has a call to take');
      assert.ok(demand.kind === 'tasks' || !worker.used, 'an actor gets a fresh worker');
      assert.deepEqual([worker.workerKey, worker.gpuIds], [demand.workerKey, instruction.gpuIds]);
      assert.equal(instruction.gpuIds.length, Math.ceil(demand.resources.gpus ?? 0));
      return checkRoom(shell, [demand.resources], demand.placement);
    case 'recall':
      assert.ok(worker.recall !== 'next' && worker.recall !== instruction.when, 'a recall is not repeated');
      return assert.equal(worker.demand.kind, 'tasks');
    case 'stop':
      return assert.ok(!worker.demand && !worker.ending, 'only an idle worker is stopped');
    case 'evict':
      // It may have given its lease back since the group was removed.
      return assert.equal(shell.groups.get(worker.lastPlacement.group).state, 'removed');
    case 'refuse':
      return assert.ok(demand.queue.length > 0, 'a refusal has a call to fail');
    case 'groupReady':
      assert.equal(shell.groups.get(instruction.group).state, 'waiting');
      return checkRoom(shell, shell.groups.get(instruction.group).bundles);
  }
}
