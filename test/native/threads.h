// Queues and inboxes under contention. Threads stand in for processes, so that ThreadSanitizer sees both sides.
#pragma once

#include <poll.h>

#include <deque>
#include <set>
#include <thread>

#include "support.h"

namespace mobula {

/** Sleeps as a process does. Only a lost wake-up could use up the time allowed. */
inline Id awaitNotice(Member& member) {
  for (;;) {
    if (const Id notice = member.nextNotice()) return notice;
    if (!member.sleep(1)) continue;
    pollfd doorbell = {member.doorbell.fd(), POLLIN, 0};
    CHECK(poll(&doorbell, 1, 30'000) == 1);
    member.doorbell.drain();
    member.wake();
  }
}

inline void floodInbox(Id noticesEach, bool overflows) {
  constexpr Id kWriters = 3, kFirst = 16;
  const Segment segment(Segment::create(1 << 20, 1 << 16));
  Member reader(segment, true);
  for (int lap = 0; lap < 2; lap++) {
    std::vector<std::jthread> writers;
    for (Id writer = 0; writer < kWriters; writer++) {
      writers.emplace_back([&, writer] {
        Member member(segment, false);
        for (Id count = 0; count < noticesEach; count++) {
          const Member::Operation operation(member);
          member.post(kNodeSlot, (kFirst + count) * kWriters + writer);
        }
      });
    }
    if (overflows) writers.clear();
    Id received[kWriters] = {};
    for (Id count = std::min(kWriters * noticesEach, kInboxCells); count > 0; count--) {
      const Id notice = awaitNotice(reader);
      CHECK(notice / kWriters == kFirst + received[notice % kWriters]++);
    }
    CHECK(reader.nextNotice() == (overflows ? kResync : 0) && !reader.hasNotice());
  }
}

/** Submits in bursts. Some calls depend on the one before, and some are given up at once. */
inline void callInBursts(Peer& caller, Queue& queue, uint64_t callCount) {
  for (uint64_t number = 0; number < callCount;) {
    std::set<Id> awaited;
    std::vector<Id> owned;
    for (int burst = 0; burst < 10; burst++, number++) {
      const Member::Operation operation(caller.member);
      std::vector<Mention> mentions;
      if (number % 3 == 0 && !owned.empty()) mentions.push_back({owned.back(), true});
      const Id id = caller.submit(queue, mentions, number);
      awaited.insert(id);
      if (number % 7 == 0) caller.table.disown(id);
      else owned.push_back(id);
    }
    while (!awaited.empty()) CHECK(awaited.erase(awaitNotice(caller.member)));
    for (const Id id : owned) {
      const Member::Operation operation(caller.member);
      caller.verify(id, id % 4 ? 8 : 500);
      caller.table.disown(id);
    }
  }
}

inline void workUntilRecalled(Peer& worker, bool ordered) {
  uint64_t nextByCaller[8] = {};
  while (peek(worker.member.self.queue)) {
    Mode mode = Mode::Busy;
    {
      const Member::Operation operation(worker.member);
      if (Entry* call = worker.queues.claim()) {
        const Id id = worker.table.idOf(*call);
        if (ordered) CHECK(!memcmp(call->bytes, &nextByCaller[stateOf(*call).owner], 8));
        nextByCaller[stateOf(*call).owner]++;
        worker.settle(id, id % 4 ? 8 : 500);
        worker.queues.endCall(0, os::nowNs());
      } else {
        mode = worker.queues.rest();
      }
    }
    if (mode == Mode::Sleeping && peek(worker.member.self.queue)) awaitNotice(worker.member);
    else if (mode != Mode::Busy) std::this_thread::yield();
  }
}

inline void contendForQueue(bool ordered) {
  const Segment segment(Segment::create(1 << 20, 1 << 16));
  Peer node(segment, true);
  Queue& queue = node.openQueue("calls", ordered);
  std::deque<Peer> workers;
  std::vector<std::jthread> working, calling;
  for (int count = ordered ? 1 : 3; count > 0; count--) {
    Peer& worker = workers.emplace_back(segment);
    node.queues.grant(worker.member.slot, queue);
    working.emplace_back([&worker, ordered] { workUntilRecalled(worker, ordered); });
  }
  for (int count = 0; count < 3; count++) {
    calling.emplace_back([&] {
      Peer caller(segment);
      callInBursts(caller, queue, 2000);
    });
  }
  calling.clear();
  for (Peer& worker : workers) {
    const Member::Operation operation(node.member);
    node.queues.recall(worker.member.slot, Recall::WhenIdle);
    node.member.post(worker.member.slot, kNudge);
  }
  working.clear();
  auditEmpty(segment);
}

}  // namespace mobula
