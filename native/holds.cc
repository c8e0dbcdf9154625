// Holds: each is a record of who keeps an entry alive, so that a process's death frees exactly its own.
#include <algorithm>

#include "table.h"

namespace mobula {
namespace {

bool pins(HoldKind kind) { return kind == HoldKind::Pin || kind == HoldKind::View; }

}  // namespace

Index Table::hold(Id id, HoldKind kind) {
  auto txn = member_.lockStore();
  Entry* entry = find(id);
  if (!entry) return 0;
  const State state = share(*entry);
  if (mobula::idOf(indexOf(id), state) != id || state.phase < Phase::Pending) return 0;
  // A process may have died while it freed this one.
  if (state.settled() && isUnreferenced(*entry) && !state.has(kKept | kUnseen)) return 0;
  if (pins(kind) && (!state.settled() || state.has(kAbsent))) return 0;
  return addHold(txn, *entry, kind, member_.slot);
}

void Table::release(Index hold) {
  auto txn = member_.lockStore();
  dropHold(txn, hold);
  tidyAll(txn);
}

void Table::mention(Entry& call, std::span<const Mention> mentions) {
  auto txn = member_.lockStore();
  share(call);
  for (size_t position = mentions.size(); position-- > 0;) {
    const auto [id, isDependency] = mentions[position];
    Entry& target = at(id);
    const HoldKind kind = isDependency ? HoldKind::Dependency : HoldKind::Argument;
    const Index hold = addHold(txn, target, kind, segment_.entries.indexOf(call));
    segment_.holds[hold].nextOfHolder = call.arguments;
    txn.set(call.arguments, hold);
    if (isDependency && !stateOf(target).settled()) {
      addWatcher(txn, hold);
      txn.add(call.unsettledDependencies, 1);
    }
    txn.commit();
  }
}

std::vector<Id> Table::mentionsOf(Entry& entry, bool inArguments) const {
  std::vector<Id> ids;
  auto txn = member_.lockStore();
  for (Index hold = inArguments ? entry.arguments : entry.contents; hold; hold = segment_.holds[hold].nextOfHolder) {
    ids.push_back(idOf(segment_.entries[segment_.holds[hold].target]));
  }
  return ids;
}

Index Table::addHold(Transaction& txn, Entry& target, HoldKind kind, Index holder) {
  share(target);
  const Index index = segment_.holds.take(txn);
  segment_.holds[index] = {segment_.entries.indexOf(target), holder, 0, 0, 0, kind, false};
  txn.add(target.holdCount, 1);
  if (pins(kind)) txn.add(target.pinCount, 1);
  return index;
}

/** Watchers form a ring, so that they hear in the order in which they came. */
void Table::addWatcher(Transaction& txn, Index index) {
  Hold& hold = segment_.holds[index];
  Index& first = segment_.entries[hold.target].watchers;
  hold.watching = true;
  hold.nextWatcher = first ? first : index;
  hold.previousWatcher = first ? segment_.holds[first].previousWatcher : index;
  txn.set(segment_.holds[hold.previousWatcher].nextWatcher, index);
  txn.set(segment_.holds[hold.nextWatcher].previousWatcher, index);
  if (!first) txn.set(first, index);
}

void Table::removeWatcher(Transaction& txn, Hold& hold) {
  const Index index = segment_.holds.indexOf(hold);
  Index& first = segment_.entries[hold.target].watchers;
  if (first == index) txn.set(first, hold.nextWatcher == index ? 0 : hold.nextWatcher);
  txn.set(segment_.holds[hold.previousWatcher].nextWatcher, hold.nextWatcher);
  txn.set(segment_.holds[hold.nextWatcher].previousWatcher, hold.previousWatcher);
  txn.set(hold.watching, false);
  if (hold.kind == HoldKind::Dependency) txn.add(segment_.entries[hold.holder].unsettledDependencies, -1);
}

void Table::dropHold(Transaction& txn, Index index) {
  Hold& hold = segment_.holds[index];
  Entry& target = segment_.entries[hold.target];
  if (hold.watching) removeWatcher(txn, hold);
  txn.add(target.holdCount, -1);
  if (pins(hold.kind)) txn.add(target.pinCount, -1);
  segment_.holds.give(txn, index);
  if (isUnreferenced(target)) untidy_.push_back(hold.target);
}

void Table::dropHolds(Transaction& txn, Index& list) {
  while (const Index hold = list) {
    txn.set(list, segment_.holds[hold].nextOfHolder);
    dropHold(txn, hold);
    txn.commit();
  }
}

void Table::notifyWatchers(Transaction& txn, Entry& entry) {
  while (const Index index = entry.watchers) {
    Hold& hold = segment_.holds[index];
    const Index holder = hold.holder;
    if (hold.kind == HoldKind::Watch) {
      member_.post(Slot(holder), idOf(entry));
      dropHold(txn, index);
      txn.commit();
    } else {
      removeWatcher(txn, hold);
      txn.commit();
      if (!segment_.entries[holder].unsettledDependencies) queues_.unblock(segment_.entries[holder]);
    }
  }
}

}  // namespace mobula
