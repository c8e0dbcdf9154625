// The calls in a queue: their order, their dependencies, and who claims them.
#include "queues.h"

namespace mobula {
namespace {

/** Consumers free memory, so they go first; but only so many in a row. */
constexpr uint32_t kMaxOvertakes = 64;

Slot callerOf(Entry& call) { return peek(call.state).owner; }

/** Under that queue's lock. A call that has moved on, or whose entry has another use by now, counts as claimed. */
Place placeIn(Index queue, Entry& call) {
  if (peek(call.queue) != queue) return Place::Claimed;
  const Place place = std::atomic_ref(call.place).load(std::memory_order_acquire);
  return peek(call.queue) == queue ? place : Place::Claimed;
}

}  // namespace

Index Queues::open(Transaction& store, Id id, bool ordered, Slot listener) {
  const Index index = segment_.queues.take(store);
  Queue& queue = segment_.queues[index];
  if (!queue.initialized) os::initRobustMutex(queue.lock.mutex);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  queue.initialized = true;
  auto txn = member_.lock(queue);
  txn.set(queue.id, id);
  txn.set(queue.ordered, ordered);
  txn.set(queue.listener, listener);
  txn.set(queue.signalled, false);
  txn.set(queue.dead, false);
  txn.set(queue.forwarded, 0);
  txn.set(queue.averageCallNs, UINT32_MAX);
  return index;
}

bool Queues::close(Transaction& store, Index index) {
  Queue& queue = segment_.queues[index];
  auto txn = member_.lock(queue);
  if (queue.waiting || queue.blocked || queue.firstWorker) return false;
  segment_.queues.give(store, index);
  return true;
}

void Queues::push(Entry& call) {
  Queue& queue = queueOf(call);
  auto txn = member_.lock(queue);
  txn.set(call.runner, 0);
  const Index predecessor = lastBlocked_.empty() ? 0 : lastBlockedOfMine(queue);
  if (predecessor || (peek(call.state).has(kShared) && peek(call.unsettledDependencies))) {
    insertAfter(txn, queue, Place::Blocked, predecessor ? predecessor : queue.list(Place::Blocked).tail, call);
    if (queue.ordered) lastBlocked_[queue.id] = segment_.entries.indexOf(call);
  } else {
    append(txn, queue, call);
  }
  staff(txn, queue);
}

void Queues::retry(Entry& call, Index index) {
  poke(call.queue, index);
  Queue& queue = queueOf(call);
  auto txn = member_.lock(queue);
  txn.set(call.runner, 0);
  if (call.attempt < UINT16_MAX - 1) txn.add(call.attempt, 1);
  insertAfter(txn, queue, Place::Producers, 0, call);
  staff(txn, queue);
}

void Queues::unblock(Entry& call) {
  const Index index = peek(call.queue);
  if (!index) return;
  Queue& queue = segment_.queues[index];
  auto txn = member_.lock(queue);
  if (placeIn(index, call) != Place::Blocked) return;
  unblockFrom(txn, queue, segment_.entries.indexOf(call));
}

bool Queues::withdraw(Id id) {
  Entry& call = segment_.entries[indexOf(id)];
  const Index index = peek(call.queue);
  if (!index) return false;
  Queue& queue = segment_.queues[index];
  auto txn = member_.lock(queue);
  if (placeIn(index, call) == Place::Claimed || peek(call.state).generation != id >> kIndexBits) return false;
  const Index follower = call.place == Place::Blocked && queue.ordered ? call.next : 0;
  claimQueued(txn, queue, call);
  if (follower) unblockFrom(txn, queue, follower);
  return true;
}

Entry* Queues::take(Queue& queue, bool blockedToo) {
  auto txn = member_.lock(queue);
  Entry* call = pop(txn, queue);
  if (!call && blockedToo && queue.blocked) {
    call = &segment_.entries[queue.list(Place::Blocked).head];
    claimQueued(txn, queue, *call);
  }
  if (!call) txn.set(queue.signalled, false);
  // In the same step, so that the queue's load never misses a call that is about to be forwarded.
  else if (!blockedToo) poke(queue.forwarded, peek(queue.forwarded) + 1);
  return call;
}

Backlog Queues::backlog(Queue& queue, bool rearm) {
  auto txn = member_.lock(queue);
  Backlog backlog = {queue.waiting, queue.blocked, 0, 0, queue.list(Place::Consumers).head != 0};
  for (Slot slot = queue.firstWorker; slot; slot = segment_.process(slot).nextWorker) {
    Process& worker = segment_.process(slot);
    backlog.running += peek(worker.running);
    if (worker.mode != Mode::Busy && worker.recall != Recall::AfterCall) backlog.idleWorkers++;
  }
  if (rearm) txn.set(queue.signalled, backlog.waiting > backlog.idleWorkers);
  return backlog;
}

void Queues::setListener(Queue& queue, Slot listener) {
  auto txn = member_.lock(queue);
  txn.set(queue.listener, listener);
  txn.set(queue.signalled, false);
  staff(txn, queue);
}

/** A list's head has no valid `previous`, which spares the commonest removal a write to another call. */
void Queues::insertAfter(Transaction& txn, Queue& queue, Place place, Index previous, Entry& call) {
  List& list = queue.list(place);
  const Index index = segment_.entries.indexOf(call);
  Index& link = previous ? segment_.entries[previous].next : list.head;
  txn.set(call.place, place);
  txn.set(call.previous, previous);
  txn.set(call.next, link);
  txn.set(link ? segment_.entries[link].previous : list.tail, index);
  txn.set(link, index);
  txn.add(place == Place::Blocked ? queue.blocked : queue.waiting, 1);
}

void Queues::remove(Transaction& txn, Queue& queue, Entry& call) {
  List& list = queue.list(call.place);
  const Index previous = list.head == segment_.entries.indexOf(call) ? 0 : call.previous;
  txn.set(previous ? segment_.entries[previous].next : list.head, call.next);
  if (!call.next) txn.set(list.tail, previous);
  else if (previous) txn.set(segment_.entries[call.next].previous, previous);
  txn.add(call.place == Place::Blocked ? queue.blocked : queue.waiting, -1);
}

void Queues::append(Transaction& txn, Queue& queue, Entry& call) {
  const Place place = call.isConsumer && !queue.ordered ? Place::Consumers : Place::Producers;
  insertAfter(txn, queue, place, queue.list(place).tail, call);
}

Entry* Queues::pop(Transaction& txn, Queue& queue) {
  if (!queue.waiting) return nullptr;
  const Index producer = queue.list(Place::Producers).head, consumer = queue.list(Place::Consumers).head;
  if (producer && consumer) txn.set(queue.overtakes, (queue.overtakes + 1) % kMaxOvertakes);
  Entry& call = segment_.entries[consumer && (!producer || queue.overtakes) ? consumer : producer];
  __builtin_prefetch(&segment_.entries[call.next], 1);
  claimQueued(txn, queue, call);
  return &call;
}

void Queues::claimQueued(Transaction& txn, Queue& queue, Entry& call) {
  remove(txn, queue, call);
  txn.set(call.place, Place::Claimed);
  txn.set(call.runner, member_.slot);
}

/** In an ordered queue each caller's blocked calls lie together, so that none can pass an earlier one. */
Index Queues::lastBlockedOfMine(Queue& queue) {
  const auto known = lastBlocked_.find(queue.id);
  if (known == lastBlocked_.end()) return 0;
  const auto isMine = [&](Entry& call) {
    return placeIn(segment_.queues.indexOf(queue), call) == Place::Blocked && callerOf(call) == member_.slot;
  };
  if (isMine(segment_.entries[known->second])) return known->second;
  lastBlocked_.erase(known);
  Index last = 0;
  for (Index index = queue.list(Place::Blocked).head; index; index = segment_.entries[index].next) {
    if (callerOf(segment_.entries[index]) == member_.slot) last = index;
  }
  return last;
}

void Queues::unblockFrom(Transaction& txn, Queue& queue, Index index) {
  const Slot caller = callerOf(segment_.entries[index]);
  const bool isBehindOwnCall = queue.ordered && queue.list(Place::Blocked).head != index &&
                               callerOf(segment_.entries[segment_.entries[index].previous]) == caller;
  while (index && !isBehindOwnCall) {
    Entry& call = segment_.entries[index];
    if (callerOf(call) != caller || peek(call.unsettledDependencies)) break;
    index = queue.ordered ? call.next : 0;
    remove(txn, queue, call);
    append(txn, queue, call);
    staff(txn, queue);
    txn.commit();
  }
}

}  // namespace mobula
