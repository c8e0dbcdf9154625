// The workers of a queue: who has leased it, who searches, and who is woken.
#include <algorithm>
#include <utility>

#include "queues.h"

namespace mobula {
namespace {

/** Less work than this is left to the workers that are awake: waking another would cost more than it saves. */
constexpr uint64_t kWorthWakingNs = 100'000;

}  // namespace

void Queues::grant(Slot slot, Queue& queue) {
  // A worker that died as it ended its last lease seems to have none, until that is rolled back.
  revoke(slot);
  Process& worker = segment_.process(slot);
  auto txn = member_.lock(queue);
  txn.set(worker.recall, Recall::None);
  txn.set(worker.mode, Mode::Searching);
  txn.add(queue.count(Mode::Searching), 1);
  txn.set(worker.nextWorker, queue.firstWorker);
  txn.set(queue.firstWorker, slot);
  txn.set(worker.queue, segment_.queues.indexOf(queue));
  member_.post(slot, kNudge);
}

bool Queues::recall(Slot slot, Recall when) {
  Process& worker = segment_.process(slot);
  const Index index = peek(worker.queue);
  if (!index) return true;
  Queue& queue = segment_.queues[index];
  auto txn = member_.lock(queue);
  if (!worker.queue) return true;
  txn.set(worker.recall, std::max(when, worker.recall));
  // A sleeper would never look at its recall, and the calls that wait have other workers on their way.
  const bool isNeeded = worker.recall == Recall::WhenIdle && queue.waiting && worker.mode != Mode::Sleeping;
  if (worker.mode == Mode::Busy || isNeeded) return false;
  detach(txn, queue, slot);
  return true;
}

void Queues::revoke(Slot slot) {
  // Taking a lock that it held rolls back what it left half done.
  if (const uint64_t offset = peek(segment_.process(slot).queueJournal.lockOffset)) {
    member_.lock(*reinterpret_cast<Queue*>(segment_.base() + offset));
  }
  const Index index = peek(segment_.process(slot).queue);
  if (!index) return;
  auto txn = member_.lock(segment_.queues[index]);
  if (segment_.process(slot).queue == index) detach(txn, segment_.queues[index], slot);
}

bool Queues::hasWaitingCall() const {
  const Index index = peek(self_.queue);
  return index && peek(segment_.queues[index].waiting);
}

Entry* Queues::claim() {
  const Index index = peek(self_.queue);
  if (!index) return nullptr;
  Queue& queue = segment_.queues[index];
  if (peek(self_.mode) != Mode::Busy && !peek(queue.waiting)) return nullptr;

  auto txn = member_.lock(queue);
  if (peek(self_.queue) != index) return nullptr;
  if (self_.mode == Mode::Busy && queue.averageCallNs / 2048 != averageCallNs_ / 2048) {
    txn.set(queue.averageCallNs, averageCallNs_);
  }
  if (self_.recall == Recall::AfterCall || (self_.recall == Recall::WhenIdle && !queue.waiting)) {
    detach(txn, queue, member_.slot);
    member_.post(kNodeSlot, kNudge);
    return nullptr;
  }
  if (self_.mode >= Mode::Napping && queue.waiting <= queue.count(Mode::Searching)) return nullptr;
  Entry* call = pop(txn, queue);
  if (!call) {
    if (self_.mode == Mode::Busy) isLookout_ = queue.count(Mode::Searching) == 0;
    setMode(txn, queue, self_, Mode::Searching);
    return nullptr;
  }
  poke(self_.running, self_.running + 1);
  setMode(txn, queue, self_, Mode::Busy);
  txn.add(queue.claims, 1);
  staff(txn, queue);
  return call;
}

void Queues::endCall(Index name, uint64_t startNs) {
  const uint64_t durationNs = os::nowNs() - startNs;
  averageCallNs_ = uint32_t((3ULL * averageCallNs_ + std::min(durationNs, 10 * kWorthWakingNs)) / 4);
  const auto durationUs = uint32_t(std::min<uint64_t>(durationNs / 1000, UINT32_MAX));
  self_.history[self_.spanCount % kHistorySpans] = {startNs, durationUs, name};
  poke(self_.spanCount, self_.spanCount + 1);
  poke(self_.running, self_.running - 1);
}

Mode Queues::rest() {
  const Index index = peek(self_.queue);
  if (!index || peek(self_.mode) == Mode::Sleeping) return Mode::Sleeping;
  Queue& queue = segment_.queues[index];
  auto txn = member_.lock(queue);
  if (peek(self_.queue) != index) return Mode::Searching;
  if (self_.recall != Recall::None && !queue.waiting && self_.mode != Mode::Busy) {
    detach(txn, queue, member_.slot);
    member_.post(kNodeSlot, kNudge);
    return Mode::Sleeping;
  }
  setMode(txn, queue, self_, Mode::Sleeping);
  const uint32_t searching = queue.count(Mode::Searching);
  // While others serve a lively queue, one worker naps, so that a call never waits long behind a slow one.
  const bool isLively =
      std::exchange(claimsAtRest_, queue.claims) != queue.claims && searching + queue.count(Mode::Busy) > 0;
  if (queue.waiting > searching) setMode(txn, queue, self_, Mode::Searching);
  else if (isLively && !queue.count(Mode::Napping)) setMode(txn, queue, self_, Mode::Napping);
  isLookout_ = false;
  return self_.mode;
}

/** Sees to it that every waiting call has a worker on its way, or that the listener knows. */
void Queues::staff(Transaction& txn, Queue& queue) {
  const uint32_t searching = queue.count(Mode::Searching);
  if (queue.waiting <= searching) {
    if (queue.firstWorker || !queue.blocked) return;
  }
  const uint32_t unserved = queue.waiting - searching;
  const uint32_t napping = queue.count(Mode::Napping), resting = napping + queue.count(Mode::Sleeping);
  const bool isCovered =
      napping && searching + queue.count(Mode::Busy) > 0 && unserved * (queue.averageCallNs + 256ULL) < kWorthWakingNs;
  if (isCovered) return;
  if (resting) {
    Slot slot = queue.firstWorker;
    const Mode wanted = napping ? Mode::Napping : Mode::Sleeping;
    while (segment_.process(slot).mode != wanted) slot = segment_.process(slot).nextWorker;
    setMode(txn, queue, segment_.process(slot), Mode::Searching);
    member_.post(slot, kNudge);
  }
  if (!queue.signalled && (unserved > resting || !queue.firstWorker)) {
    txn.set(queue.signalled, true);
    member_.post(queue.listener, queue.id);
  }
}

void Queues::setMode(Transaction& txn, Queue& queue, Process& worker, Mode mode) {
  if (worker.mode == mode) return;
  txn.add(queue.count(worker.mode), -1);
  txn.add(queue.count(mode), 1);
  txn.set(worker.mode, mode);
}

void Queues::detach(Transaction& txn, Queue& queue, Slot slot) {
  Process& worker = segment_.process(slot);
  Slot* link = &queue.firstWorker;
  while (*link != slot) link = &segment_.process(*link).nextWorker;
  txn.set(*link, worker.nextWorker);
  txn.add(queue.count(worker.mode), -1);
  txn.set(worker.queue, 0);
  staff(txn, queue);
}

}  // namespace mobula
