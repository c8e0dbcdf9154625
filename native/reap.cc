// The one path by which a dead process's share of the store comes back, however and wherever it died.
#include "table.h"

namespace mobula {

std::vector<Id> Table::reap(Slot dead) {
  Process& process = segment_.process(dead);
  const bool diedInside = process.inside;
  queues_.revoke(dead);

  std::vector<Id> orphans;
  auto txn = member_.lockStore();
  closeAccount(txn, process);
  txn.commit();
  segment_.holds.forEach([&](Hold& hold) {
    if (hold.kind >= HoldKind::Content || hold.holder != dead) return;
    dropHold(txn, segment_.holds.indexOf(hold));
    tidyAll(txn);
  });
  segment_.entries.forEach([&](Entry& entry) { sweepEntry(txn, entry, dead, diedInside, orphans); });
  segment_.queues.forEach([&](Queue& queue) {
    if (peek(queue.listener) == dead) queues_.setListener(queue, kNodeSlot);
  });

  // It may have owed anyone a notice, or a ring for a notice.
  for (Slot slot = kNodeSlot; diedInside && slot <= header_.lastSlot; slot++) {
    if (slot == dead || !peek(segment_.process(slot).pid)) continue;
    segment_.process(slot).inbox.wakeAt = 1;
    member_.demandResync(slot);
  }

  Inbox& inbox = process.inbox;
  inbox.wakeAt = 0;
  // It may have emptied a cell without moving on.
  if (inbox.cells[inbox.head % kInboxCells] >> kIdBits != (inbox.head / kInboxCells << kIdBits) >> kIdBits)
    inbox.head++;
  process.inside = false;
  process.lending = process.lendingSeen = false;
  process.verdict = Verdict::None;
  process.spanCount = process.running = 0;
  process.call = 0;
  std::atomic_ref(process.pid).store(0);
  return orphans;
}

void Table::sweepEntry(Transaction& txn, Entry& entry, Slot dead, bool diedInside, std::vector<Id>& orphans) {
  State state = stateOf(entry);
  if (state.phase == Phase::Cached && state.owner == dead) return uncache(txn, entry);
  if (state.phase < Phase::Pending) return;

  const bool wasOwner = state.owner == dead && state.has(kOwned | kWatched);
  const bool wasRunner = state.phase == Phase::Pending && peek(entry.runner) == dead;
  if (wasOwner || wasRunner) state = share(entry);
  if (wasOwner && state.has(kShared) && state.owner == dead) txn.set(entry.state, state.without(kOwned | kWatched));
  if (wasRunner) {
    txn.commit();
    dropHolds(txn, entry.contents);
    dropBytes(txn, entry);
    txn.set(entry.sizeBytes, 0);
    txn.set(entry.runner, member_.slot);
    // A call that was still being submitted may lack some of its arguments, so it must not look fit for a retry.
    if (entry.previous == kNeverQueued) txn.set(entry.queue, 0);
    orphans.push_back(idOf(entry));
  }
  txn.commit();
  if (diedInside && state.phase == Phase::Pending && peek(entry.place) == Place::Blocked) queues_.unblock(entry);
  if (state.has(kShared) && (wasOwner || wasRunner || diedInside)) tidy(txn, entry);
}

}  // namespace mobula
