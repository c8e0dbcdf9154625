// The store's invariants: each count, list and bitmap is worked out afresh from the records and compared.
#include <map>
#include <set>

#include "support.h"

namespace mobula {
namespace {

void auditPool(const Segment& segment, const PoolHeader& pool) {
  const auto* chunks = reinterpret_cast<Chunk*>(segment.base() + pool.chunksOffset);
  std::set<Index> open;
  for (Index number = pool.firstOpen; number; number = chunks[number].nextOpen) CHECK(open.insert(number).second);
  for (Index number = 1; number < pool.chunkCount; number++) {
    CHECK(open.contains(number) == (chunks[number].taken != UINT64_MAX));
  }
}

void auditBlocks(const Segment& segment) {
  const Header& header = segment.header;
  std::set<Index> byUse[3], listed[2], owned;
  uint64_t bytes[3] = {};
  segment.blocks.forEach([&](Block& block) {
    const Index index = segment.blocks.indexOf(block);
    const Block& right = segment.blocks[block.right];
    byUse[size_t(block.use)].insert(index);
    bytes[size_t(block.use)] += block.sizeBytes;
    CHECK(block.left ? segment.blocks[block.left].right == index : block.offset == header.arenaOffset);
    if (!block.right) return;
    CHECK(right.left == index && right.offset == block.offset + block.sizeBytes);
    CHECK(block.use == Use::Taken || block.use != right.use);
  });
  CHECK(bytes[size_t(Use::Warm)] == header.warmBytes && bytes[size_t(Use::Taken)] == header.takenBytes);
  CHECK(header.arenaOffset + bytes[0] + bytes[1] + bytes[2] == os::fileSize(segment.fd()));
  for (size_t use = 0; use < 2; use++) {
    for (unsigned bin = 0; bin < kBins; bin++) {
      CHECK((header.occupiedBins[use][bin / 64] >> bin % 64 & 1) == (header.bins[use][bin] != 0));
      for (Index previous = 0, index = header.bins[use][bin]; index; index = segment.blocks[previous = index].next) {
        CHECK(segment.blocks[index].previous == previous && listed[use].insert(index).second);
      }
    }
    CHECK(listed[use] == byUse[use]);
  }
  segment.entries.forEach([&](Entry& entry) {
    if (entry.block) CHECK(owned.insert(entry.block).second && segment.blocks[entry.block].sizeBytes >= entry.size());
  });
  CHECK(owned == byUse[size_t(Use::Taken)]);
}

void auditHolds(const Segment& segment) {
  struct Counts {
    uint32_t holds, pins, watchers, dependencies, mentions;
  };
  std::map<Index, Counts> counts;
  segment.holds.forEach([&](Hold& hold) {
    const State target = segment.entries[hold.target].state;
    CHECK(target.phase >= Phase::Pending && target.has(kShared) && !(hold.watching && target.settled()));
    counts[hold.target].holds++;
    counts[hold.target].pins += hold.kind == HoldKind::Pin || hold.kind == HoldKind::View;
    counts[hold.target].watchers += hold.watching;
    if (hold.kind < HoldKind::Content) return CHECK(segment.process(Slot(hold.holder)).pid);
    counts[hold.holder].mentions++;
    counts[hold.holder].dependencies += hold.watching;
  });
  segment.entries.forEach([&](Entry& entry) {
    const Index index = segment.entries.indexOf(entry);
    Counts count = counts[index];
    const bool isName = entry.role == Role::Name && entry.state.has(kKept);
    CHECK(entry.holdCount == count.holds + isName && entry.pinCount == count.pins);
    CHECK(entry.unsettledDependencies == count.dependencies);
    for (Index hold : {entry.contents, entry.arguments}) {
      for (; hold; hold = segment.holds[hold].nextOfHolder)
        CHECK(segment.holds[hold].holder == index && count.mentions--);
    }
    for (Index hold = entry.watchers; hold;) {
      const Index next = segment.holds[hold].nextWatcher;
      CHECK(segment.holds[next].previousWatcher == hold && count.watchers--);
      hold = next == entry.watchers ? 0 : next;
    }
    CHECK(!count.mentions && !count.watchers);
  });
}

void auditEntries(const Segment& segment) {
  uint64_t usedBytes = 0, reservedBytes = 0;
  std::map<uint32_t, uint64_t> bytesByAccount;
  segment.entries.forEach([&](Entry& entry) {
    const State state = entry.state;
    CHECK(state.phase != Phase::Free);
    if (state.phase == Phase::Cached || state.has(kOwned | kWatched)) CHECK(segment.process(state.owner).pid);
    if (state.phase == Phase::Pending)
      CHECK(entry.place == Place::Claimed ? segment.process(entry.runner).pid : !entry.runner);
    if (state.settled()) CHECK(!entry.arguments && (!isUnreferenced(entry) || state.has(kKept | kUnseen)));
    if (!state.has(kShared)) CHECK(!entry.block && !entry.sizeBytes && !entry.account && !entry.contents);
    const uint64_t bytes = state.has(kCharged) ? std::max<uint64_t>(32, roundUp(entry.sizeBytes, 16)) : 0;
    usedBytes += bytes;
    if (entry.account) bytesByAccount[entry.account] += bytes;
  });
  for (Slot slot = kNodeSlot; slot <= segment.header.lastSlot; slot++) {
    const Process& process = segment.process(slot);
    CHECK(!process.storeJournal.count && !process.queueJournal.count);
    CHECK(process.quotaUsedBytes == bytesByAccount[process.account] && (process.pid || !process.quotaBytes));
    reservedBytes += process.quotaBytes - process.quotaUsedBytes;
  }
  CHECK(usedBytes == segment.header.usedBytes && reservedBytes == segment.header.reservedBytes);
}

/** Returns how many calls the queue has. */
size_t auditLists(const Segment& segment, Queue& queue) {
  uint32_t waiting = 0, blocked = 0;
  for (const Place place : {Place::Producers, Place::Consumers, Place::Blocked}) {
    Index previous = 0;
    for (Index index = queue.list(place).head; index; index = segment.entries[previous = index].next) {
      const Entry& call = segment.entries[index];
      CHECK(call.state.phase == Phase::Pending && call.place == place && &segment.queues[call.queue] == &queue);
      CHECK(!previous || call.previous == previous);
      const bool isBehind = queue.ordered && previous && segment.entries[previous].state.owner == call.state.owner;
      CHECK(place == Place::Blocked ? call.unsettledDependencies || isBehind : !call.unsettledDependencies);
      (place == Place::Blocked ? blocked : waiting)++;
    }
    CHECK(queue.list(place).tail == previous);
  }
  CHECK(waiting == queue.waiting && blocked == queue.blocked);
  return waiting + blocked;
}

void auditQueues(const Segment& segment) {
  size_t calls = 0, leases = 0;
  segment.queues.forEach([&](Queue& queue) {
    CHECK(&segment.queues[segment.entries[indexOf(queue.id)].queue] == &queue);
    calls += auditLists(segment, queue);
    uint16_t workers[4] = {};
    for (Slot slot = queue.firstWorker; slot; slot = segment.process(slot).nextWorker, leases++) {
      const Process& worker = segment.process(slot);
      CHECK(worker.pid && &segment.queues[worker.queue] == &queue && leases < kSlotCount);
      workers[size_t(worker.mode)]++;
    }
    CHECK(!memcmp(workers, queue.workers, sizeof workers));
  });
  segment.entries.forEach([&](Entry& entry) { calls -= entry.place != Place::Claimed; });
  for (Slot slot = kNodeSlot; slot <= segment.header.lastSlot; slot++) leases -= segment.process(slot).queue != 0;
  CHECK(!calls && !leases);
}

}  // namespace

void audit(const Segment& segment) {
  const Header& header = segment.header;
  for (const PoolHeader& pool : {header.entries, header.holds, header.blocks, header.queues}) auditPool(segment, pool);
  auditBlocks(segment);
  auditHolds(segment);
  auditEntries(segment);
  auditQueues(segment);
}

void auditEmpty(const Segment& segment) {
  audit(segment);
  CHECK(!segment.header.usedBytes && !segment.header.takenBytes && !segment.header.reservedBytes);
  segment.entries.forEach([](Entry& entry) {
    CHECK(entry.state.phase == Phase::Cached || (entry.role >= Role::Name && entry.state.phase == Phase::Value));
  });
}

}  // namespace mobula
