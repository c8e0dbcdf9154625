// Arrangements that random operations seldom reach.
#pragma once

#include "support.h"

namespace mobula {

struct Stage {
  Segment segment{Segment::create(64 << 20, 1 << 16)};
  Peer node{segment, true}, caller{segment};
  Queue& queue = node.openQueue("calls", true);

  Id take() {
    Entry* call = node.queues.take(queue, false);
    return call ? node.table.idOf(*call) : 0;
  }
};

inline void settleDependenciesInReverse() {
  Stage stage;
  const Id slow = stage.node.promise(), quick = stage.node.promise();
  const Id first = stage.caller.submit(stage.queue, {{slow, true}});
  const Id second = stage.caller.submit(stage.queue, {{quick, true}});
  const Id ofAnotherCaller = stage.node.submit(stage.queue, {{quick, true}});
  stage.node.settle(quick);
  CHECK(stage.take() == ofAnotherCaller && !stage.take());
  stage.node.settle(slow);
  CHECK(stage.take() == first && stage.take() == second);
  audit(stage.segment);
}

inline void recallSleeper() {
  Stage stage;
  Peer sleeper(stage.segment), searcher(stage.segment);
  stage.node.queues.grant(sleeper.member.slot, stage.queue);
  CHECK(sleeper.queues.rest() == Mode::Sleeping);
  stage.node.queues.grant(searcher.member.slot, stage.queue);
  stage.caller.submit(stage.queue);
  CHECK(stage.node.queues.recall(sleeper.member.slot, Recall::WhenIdle));
  CHECK(searcher.queues.claim());
  audit(stage.segment);
}

/** Each round leaves small survivors between holes that are too small for the next round's objects. */
inline void fragmentArena() {
  Stage stage;
  Peer& caller = stage.caller;
  for (size_t sizeBytes = 64 << 10; sizeBytes <= 32 << 20; sizeBytes *= 2) {
    std::vector<Id> large;
    for (size_t totalBytes = sizeBytes; totalBytes < 63 << 20; totalBytes += sizeBytes) {
      large.push_back(caller.promise());
      CHECK(caller.table.allocate(caller.table.at(large.back()), sizeBytes, 0, Charge::Pool) == Refusal::None);
      caller.table.publish(caller.table.at(large.back()), Outcome::Value, {});
      caller.put(100);
    }
    for (const Id id : large) caller.table.disown(id);
  }
  stage.node.table.reap(caller.member.slot);
  auditEmpty(stage.segment);
}

}  // namespace mobula
