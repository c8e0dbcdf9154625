// Queues of calls, and the workers that lease them. Each queue has its own lock, so calls take no global one.
#pragma once

#include <unordered_map>

#include "member.h"

namespace mobula {

struct Backlog {
  /** Calls that could run now, and those that wait for a dependency. */
  uint32_t waiting, blocked;
  uint32_t idleWorkers, running;
  bool hasConsumers;
};

class Queues {
 public:
  explicit Queues(Member& member) : member_(member), segment_(member.segment), self_(member.self) {}

  /** Under the store's lock. */
  Index open(Transaction& store, Id id, bool ordered, Slot listener);
  /** Under the store's lock. False while the queue has a call or a worker. */
  bool close(Transaction& store, Index queue);

  /** Gives up this process's claim on a call, to the back of its queue. */
  void push(Entry& call);
  /** The same for another attempt, to the front. */
  void retry(Entry& call, Index queue);
  /** Lets a call run if nothing blocks it any more. */
  void unblock(Entry& call);
  /** Claims a queued call wherever it is. False if another process has. */
  bool withdraw(Id id);
  /** Claims the next call without a lease. If there is none, the listener will hear of the next. */
  Entry* take(Queue& queue, bool blockedToo);
  /** With `rearm`, the listener hears again when there is next a backlog, unless there is one now. */
  Backlog backlog(Queue& queue, bool rearm);
  void setListener(Queue& queue, Slot listener);

  // The node's side of a lease.
  void grant(Slot worker, Queue& queue);
  /** Returns whether the lease has ended. If not, the worker ends it and nudges the node. */
  bool recall(Slot worker, Recall when);
  /** Ends the lease, if any, of a worker that may be dead. */
  void revoke(Slot worker);

  // The worker's side.
  Entry* claim();
  void endCall(Index name, uint64_t startNs);
  /** Whether this worker is the one that may spin on its queue. */
  bool isLookout() const { return isLookout_ && peek(self_.mode) == Mode::Searching; }
  bool hasWaitingCall() const;
  /** Stops searching. Returns `Searching` instead if a call is there. */
  Mode rest();

 private:
  void insertAfter(Transaction& txn, Queue& queue, Place place, Index previous, Entry& call);
  void remove(Transaction& txn, Queue& queue, Entry& call);
  void append(Transaction& txn, Queue& queue, Entry& call);
  Entry* pop(Transaction& txn, Queue& queue);
  void claimQueued(Transaction& txn, Queue& queue, Entry& call);
  Index lastBlockedOfMine(Queue& queue);
  void unblockFrom(Transaction& txn, Queue& queue, Index first);
  void staff(Transaction& txn, Queue& queue);
  void setMode(Transaction& txn, Queue& queue, Process& worker, Mode mode);
  void detach(Transaction& txn, Queue& queue, Slot worker);
  Queue& queueOf(const Entry& call) const { return segment_.queues[call.queue]; }

  Member& member_;
  const Segment& segment_;
  Process& self_;
  /** For each ordered queue in which this process may have blocked calls, the last of them. */
  std::unordered_map<Id, Index> lastBlocked_;
  uint32_t averageCallNs_ = 0;
  uint32_t claimsAtRest_ = 0;
  bool isLookout_ = false;
};

}  // namespace mobula
