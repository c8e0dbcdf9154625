#include "member.h"

// The inbox is a ring with many writers and one reader. A cell holds its lap and a notice, and a writer fills it with
// one compare-and-swap, so a writer that dies leaves no gap. The default sequential consistency pairs "write a
// notice, then read wakeAt" with "write wakeAt, then read the cell": one side always sees the other.

namespace mobula {
namespace {

constexpr uint64_t kNoticeMask = (1ULL << kIdBits) - 1;

constexpr uint64_t emptyCellAt(uint64_t position) { return position / kInboxCells << kIdBits; }

Slot join(const Segment& segment, int32_t pid, bool isNode) {
  for (Slot slot = isNode ? kNodeSlot : kNodeSlot + 1; slot < kSlotCount; slot++) {
    // Raised first, so that a process that dies while joining is still found.
    Slot last = segment.header.lastSlot;
    while (last < slot && !segment.header.lastSlot.compare_exchange_weak(last, slot)) {
    }
    int32_t vacant = 0;
    if (std::atomic_ref(segment.process(slot).pid).compare_exchange_strong(vacant, pid)) return slot;
  }
  throw std::length_error("The store has as many processes as it can hold");
}

}  // namespace

Member::Member(const Segment& joined, bool isNode)
    : segment(joined), slot(join(joined, pid, isNode)), self(joined.process(slot)) {
  self.storeJournal.depth = self.queueJournal.depth = 0;
  poke(self.doorbell, doorbell.name());
}

void Member::mark(bool inside) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  self.inside = inside;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void Member::post(Slot receiver, Id notice, bool urgent) {
  Inbox& inbox = segment.process(receiver).inbox;
  for (;;) {
    uint64_t position = inbox.tail;
    uint64_t cell = emptyCellAt(position);
    const bool filled = inbox.cells[position % kInboxCells].compare_exchange_strong(cell, cell | notice);
    if (!filled && (cell & ~kNoticeMask) == emptyCellAt(position - kInboxCells)) return demandResync(receiver);
    const uint64_t next = position + 1;
    inbox.tail.compare_exchange_strong(position, next);
    if (filled) return ringIfAsleep(receiver, urgent ? UINT64_MAX : next);
  }
}

void Member::demandResync(Slot receiver) {
  segment.process(receiver).inbox.lostNotices = true;
  ringIfAsleep(receiver, UINT64_MAX);
}

void Member::ringIfAsleep(Slot receiver, uint64_t position) {
  auto& wakeAt = segment.process(receiver).inbox.wakeAt;
  const uint64_t wanted = wakeAt;
  if (wanted && position >= wanted && wakeAt.exchange(0)) toRing_.push_back(receiver);
}

void Member::ringAll() noexcept {
  for (const Slot receiver : toRing_) ringer_.ring(peek(segment.process(receiver).doorbell));
  toRing_.clear();
}

bool Member::hasNotice() const {
  const Inbox& inbox = self.inbox;
  return inbox.cells[inbox.head % kInboxCells] != emptyCellAt(inbox.head) || inbox.lostNotices;
}

Id Member::nextNotice() {
  Inbox& inbox = self.inbox;
  auto& cell = inbox.cells[inbox.head % kInboxCells];
  const Id notice = cell & kNoticeMask;
  if (!notice) return inbox.lostNotices && inbox.lostNotices.exchange(false) ? kResync : 0;
  // Nothing is published by emptying a cell.
  cell.store(emptyCellAt(inbox.head + kInboxCells), std::memory_order_relaxed);
  inbox.head++;
  const Id following = inbox.cells[(inbox.head + 1) % kInboxCells].load(std::memory_order_relaxed);
  __builtin_prefetch(&segment.entries[indexOf(following)], 1);
  return notice;
}

bool Member::sleep(uint32_t batch) {
  self.inbox.wakeAt = self.inbox.head + batch;
  if (!hasNotice()) return true;
  wake();
  return false;
}

// At worst a writer still sees the old value, and rings once too often.
void Member::wake() {
  if (self.inbox.wakeAt.load(std::memory_order_relaxed)) self.inbox.wakeAt.store(0, std::memory_order_relaxed);
}

}  // namespace mobula
