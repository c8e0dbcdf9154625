// The methods that submit, claim and wait for calls, and that limit a running one.
#include <algorithm>
#include <utility>

#include "attachment.h"

namespace mobula {
namespace {

/** Packed beside `maxRetries` in one argument. */
enum SubmitFlag : uint32_t {
  kSubmitWatched = 1 << 16,
  kSubmitConsumer = 1 << 17,
  kSubmitRetryErrors = 1 << 18,
  kSubmitControl = 1 << 19,
};
/** Above the flags: the attempts that a call from another node has used up. */
constexpr uint32_t kAttemptShift = 20, kMaxPackedAttempt = 2047;

Queue& queueAt(Client& client, Id id) { return client.segment.queues[client.table.at(id).queue]; }

Id submit(Attachment& self, Client& client, Id queue, Index name, Index site, uint32_t argumentBytes, uint32_t flags,
          uint32_t timeoutMs, Id parent, Id box, Napi::Value mentioned) {
  const Origin origin = {flags & kSubmitControl ? Role::Control : Role::Call, name, site};
  const CallOptions options = {parent,
                               timeoutMs,
                               uint16_t(flags),
                               bool(flags & kSubmitRetryErrors),
                               bool(flags & kSubmitConsumer),
                               bool(flags & kSubmitWatched)};
  std::vector<Mention> mentions;
  if (box) mentions.push_back({box, true});
  for (const int64_t signedId : listFromJs<int64_t>(mentioned)) {
    // A stale id throws here, before there is a call that nobody would settle.
    mentions.push_back({client.table.idOf(client.table.at(Id(std::abs(signedId)))), signedId < 0});
  }
  Entry& call =
      client.table.create(origin, client.table.at(queue).queue, options, self.writeBuffer.first(argumentBytes));
  const Id id = client.table.idOf(call);
  poke(call.attempt, uint16_t(flags >> kAttemptShift));
  if (!mentions.empty()) {
    auto txn = client.member.lockStore();
    client.table.mention(call, mentions);
    if (box) client.table.disown(box);
  }
  client.queues.push(call);
  return id;
}

Id handOver(Attachment& self, Client& client, Entry* call) {
  if (!call) return 0;
  std::copy_n(call->bytes, call->argumentBytes, self.readBuffer.begin());
  self.out[kOutName] = call->name;
  self.out[kOutQueue] = double(client.segment.queues[call->queue].id);
  self.out[kOutArgumentBytes] = call->argumentBytes;
  if (!call->argumentBytes) {
    // No lock is needed: a claimed call's holds stay as they are.
    Entry& box = client.segment.entries[client.segment.holds[call->arguments].target];
    self.out[kOutBox] = double(client.table.idOf(box));
  }
  self.out[kOutAttempt] = call->attempt;
  self.out[kOutRetriesLeft] = call->retryErrors && call->attempt < call->maxRetries;
  self.out[kOutTimeoutMs] = call->timeoutMs;
  return client.table.idOf(*call);
}

/** Past this, the other side may be waiting for this very core. */
constexpr uint64_t kYieldAfterNs = 4000;

/** A yield that takes longer has let another process run. */
constexpr uint64_t kIdleYieldNs = 1200;

uint32_t spin(Attachment& self, Client& client, bool forCalls, uint32_t durationUs) {
  const auto hasWork = [&] { return client.member.hasNotice() || (forCalls && client.queues.hasWaitingCall()); };
  // Only the inbox is read, so a death here owes nothing.
  client.member.self.inside = false;
  const uint64_t startNs = os::nowNs();
  uint64_t elapsedNs = 0;
  while (elapsedNs < durationUs * 1000ULL && !hasWork()) {
    const bool yields = self.sharesCore || elapsedNs > kYieldAfterNs;
    if (yields) os::yieldCpu();
    for (int turn = 0; turn < 8 && !yields; turn++) {
      if (hasWork()) return 0;
      os::relaxCpu();
    }
    const uint64_t beforeNs = std::exchange(elapsedNs, os::nowNs() - startNs);
    if (yields) self.sharesCore = elapsedNs - beforeNs > kIdleYieldNs;
  }
  return elapsedNs < durationUs * 1000ULL ? 0 : uint32_t(std::min<uint64_t>(elapsedNs / 1000, UINT32_MAX));
}

Watchdog& watchdogOf(Attachment& self, Client& client) {
  if (!self.watchdog) self.watchdog = new Watchdog(self.env, client.member.self);
  return *self.watchdog;
}

/** What `submit` needs to make the same call again. */
uint32_t submitFlagsOf(const Entry& call) {
  uint32_t flags = call.maxRetries | std::min<uint32_t>(call.attempt, kMaxPackedAttempt) << kAttemptShift;
  if (call.isConsumer) flags |= kSubmitConsumer;
  if (call.retryErrors) flags |= kSubmitRetryErrors;
  if (call.role == Role::Control) flags |= kSubmitControl;
  return flags;
}

void defineQueueing(Methods& methods) {
  methods.define(
      "submit", [](Attachment& self, Client& client, Id queue, Index name, Index site, uint32_t argumentBytes,
                   uint32_t flags, uint32_t timeoutMs, Id parent, Id box, Napi::Value mentioned) {
        return submit(self, client, queue, name, site, argumentBytes, flags, timeoutMs, parent, box, mentioned);
      });
  methods.define("take", [](Attachment& self, Client& client, Id queue, bool blockedToo) {
    Entry* call = client.queues.take(queueAt(client, queue), blockedToo);
    if (call) self.out[kOutSubmitFlags] = submitFlagsOf(*call);
    return handOver(self, client, call);
  });
  methods.define("move", [](Attachment&, Client& client, Id id, Id queue) {
    Entry& call = client.table.at(id);
    poke(call.queue, client.table.at(queue).queue);
    client.queues.push(call);
  });
  methods.define("setForwarded", [](Attachment&, Client& client, Id queue, uint32_t count) {
    poke(queueAt(client, queue).forwarded, count);
  });
  methods.define("withdraw", [](Attachment&, Client& client, Id id) {
    return client.table.find(id) && client.queues.withdraw(id);
  });
  methods.define("retry", [](Attachment&, Client& client, Id id, Id queue) {
    client.queues.retry(client.table.at(id), client.table.at(queue).queue);
  });
  methods.define("backlog", [](Attachment&, Client& client, Id queue, bool rearm) {
    const Backlog backlog = client.queues.backlog(queueAt(client, queue), rearm);
    return Record()
        .set("waiting", backlog.waiting)
        .set("blocked", backlog.blocked)
        .set("idleWorkers", backlog.idleWorkers)
        .set("running", backlog.running)
        .set("listener", peek(queueAt(client, queue).listener))
        .set("hasConsumers", backlog.hasConsumers);
  });
  methods.define("load", [](Attachment&, Client& client, Id id) {
    Queue& queue = queueAt(client, id);
    const auto txn = client.member.lock(queue);
    const Backlog backlog = client.queues.backlog(queue, false);
    return peek(queue.dead) ? -1.0 : backlog.waiting + backlog.blocked + backlog.running + peek(queue.forwarded);
  });
  methods.define("markDead", [](Attachment&, Client& client, Id queue) { poke(queueAt(client, queue).dead, true); });
  methods.define("setListener", [](Attachment&, Client& client, Id queue, Slot listener) {
    client.queues.setListener(queueAt(client, queue), listener);
  });
}

void defineWaiting(Methods& methods) {
  methods.define("nextNotice", [](Attachment& self, Client& client) {
    const Id notice = client.member.nextNotice();
    self.out[kOutPhase] = double(notice > kResync ? client.table.phaseOf(notice) : Phase::Free);
    return notice;
  });
  methods.define("wake", [](Attachment&, Client& client) { client.member.wake(); });
  methods.define("sleep", [](Attachment&, Client& client, uint32_t batch) { return client.member.sleep(batch); });
  methods.define("spin", [](Attachment& self, Client& client, bool forCalls, uint32_t us) {
    return spin(self, client, forCalls, us);
  });
}

void defineWorking(Methods& methods) {
  methods.define("claim", [](Attachment& self, Client& client) {
    const Id id = handOver(self, client, client.queues.claim());
    if (!id) return id;
    Process& process = client.member.self;
    poke(process.call, id);
    poke(process.callStartNs, os::nowNs());
    self.out[kOutStartNs] = double(process.callStartNs);
    return id;
  });
  methods.define("endCall", [](Attachment&, Client& client, Index name, uint64_t startNs) {
    client.queues.endCall(name, startNs);
  });
  methods.define("isLookout", [](Attachment&, Client& client) { return client.queues.isLookout(); });
  methods.define("rest", [](Attachment&, Client& client) { return client.queues.rest(); });
  methods.define("lend", [](Attachment&, Client& client, bool lending) {
    // Sequentially consistent against the node's "set contended, then read lending".
    Process& process = client.member.self;
    process.lending = lending;
    if (lending && !process.lendingSeen && client.segment.header.contended) client.member.post(kNodeSlot, kNudge);
  });
  methods.define("arm", [](Attachment& self, Client& client, Id call, uint64_t requestBytes, uint64_t deadlineNs) {
    watchdogOf(self, client).arm(call, requestBytes, deadlineNs);
  });
  methods.define("leftOverBytes", [](Attachment& self, Client& client, uint64_t requestBytes, bool trimsFirst) {
    return watchdogOf(self, client).leftOverBytes(requestBytes, trimsFirst);
  });
  methods.define("rebase", [](Attachment& self, Client& client) { return watchdogOf(self, client).rebase(); });
  methods.define("excuseMemory",
                 [](Attachment& self, Client& client, bool isExcused) { watchdogOf(self, client).excuse(isExcused); });
  methods.define("checkMemory", [](Attachment& self, Client& client) { watchdogOf(self, client).check(); });
}

}  // namespace

void defineCallMethods(Methods& methods) {
  defineQueueing(methods);
  defineWaiting(methods);
  defineWorking(methods);
}

}  // namespace mobula
