#include "census.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

// Private entries change without the lock, so what is said of one may be out of date at once.

namespace mobula {
namespace {

bool isObject(Entry& entry) { return stateOf(entry).settled() && peek(entry.role) < Role::Control; }

uint64_t sizeOf(Entry& entry) {
  const uint8_t valueBytes = peek(entry.valueBytes);
  return valueBytes ? valueBytes : entry.sizeBytes;
}

bool isPendingCall(Entry& entry) { return stateOf(entry).phase == Phase::Pending && peek(entry.role) == Role::Call; }

ObjectGroup groupOf(Entry& entry, HoldKind kind, int32_t holderPid) {
  const Role role = peek(entry.role);
  const Index name = role == Role::Call ? peek(entry.name) : 0;
  const auto sizeBits = uint8_t(std::bit_width(sizeOf(entry)));
  return {role, name, peek(entry.site), peek(entry.creatorPid), sizeBits, stateOf(entry).has(kAbsent), kind, holderPid};
}

/** Where an entry comes in the survey, lowest first, if it belongs there. */
std::optional<uint64_t> rankIn(Survey which, Entry& entry, Id parent, uint32_t clock) {
  const State state = stateOf(entry);
  const bool isCall = isPendingCall(entry);
  switch (which) {
    case Survey::Objects:
      if (isObject(entry)) return ~sizeOf(entry);
      break;
    case Survey::Calls:
      if (isCall) return peek(entry.runner) ? 0 : 1;
      break;
    case Survey::Children:
      if (isCall && peek(entry.parent) == parent) return 0;
      break;
    case Survey::Spillable:
      if (isObject(entry) && entry.block && !entry.pinCount && !state.has(kAbsent))
        return ~uint64_t(clock - entry.usedAt);
      break;
    case Survey::Kept:
      if (state.has(kKept | kUnseen) && entry.role != Role::Name) return 0;
      break;
  }
  return std::nullopt;
}

}  // namespace

uint64_t Census::countObjects() const {
  uint64_t count = 0;
  auto txn = member_.lockStore();
  segment_.entries.forEach([&](Entry& entry) { count += isObject(entry); });
  return count;
}

std::vector<Id> Census::survey(Survey which, Id parent, size_t limit) const {
  std::vector<std::pair<uint64_t, Id>> ranked;
  {
    auto txn = member_.lockStore();
    segment_.entries.forEach([&](Entry& entry) {
      if (const auto rank = rankIn(which, entry, parent, segment_.header.clock)) {
        ranked.emplace_back(*rank, table_.idOf(entry));
      }
    });
  }
  std::vector<Id> ids(std::min(limit, ranked.size()));
  const auto end = ranked.begin() + ptrdiff_t(ids.size());
  const auto byRankThenIndex = [](const auto& item) { return std::pair(item.first, indexOf(item.second)); };
  std::ranges::partial_sort(ranked, end, {}, byRankThenIndex);
  std::transform(ranked.begin(), end, ids.begin(), [](const auto& item) { return item.second; });
  return ids;
}

template <typename Visitor>
void Census::forEachHold(Visitor visit) const {
  const auto pidOf = [&](Index slot) { return uint64_t(peek(segment_.process(Slot(slot)).pid)); };
  auto txn = member_.lockStore();
  segment_.entries.forEach([&](Entry& entry) {
    if (const State state = stateOf(entry); state.has(kOwned)) visit(entry, HoldKind::None, pidOf(state.owner));
  });
  segment_.holds.forEach([&](const Hold& hold) {
    const bool byEntry = hold.kind >= HoldKind::Content;
    visit(segment_.entries[hold.target], hold.kind,
          byEntry ? table_.idOf(segment_.entries[hold.holder]) : pidOf(hold.holder));
  });
}

std::vector<HoldRecord> Census::holdsOn(std::span<const Id> targets) const {
  const std::unordered_set<Id> wanted(targets.begin(), targets.end());
  std::vector<HoldRecord> records;
  forEachHold([&](Entry& target, HoldKind kind, uint64_t holder) {
    if (const Id id = table_.idOf(target); wanted.contains(id)) records.push_back({id, kind, holder});
  });
  return records;
}

std::vector<HoldTotal> Census::holdTotals() const {
  std::map<std::pair<int32_t, HoldKind>, HoldTotal> totals;
  std::unordered_set<uint64_t> counted;
  forEachHold([&](Entry& target, HoldKind kind, uint64_t holder) {
    if (!isObject(target) || stateOf(target).has(kAbsent)) return;
    const int32_t pid = kind >= HoldKind::Content ? 0 : int32_t(holder);
    kind = std::clamp(kind, HoldKind::Handle, HoldKind::Argument);
    HoldTotal& total = totals.try_emplace({pid, kind}, HoldTotal{pid, kind, 0, 0}).first->second;
    total.count++;
    const uint64_t key = uint64_t(pid) << 32 | uint64_t(kind) << kIndexBits | segment_.entries.indexOf(target);
    const bool isOnlyHold = target.holdCount + stateOf(target).has(kOwned) <= 1;
    if (isOnlyHold || counted.insert(key).second) total.bytes += sizeOf(target);
  });
  std::vector<HoldTotal> list;
  for (const auto& item : totals) list.push_back(item.second);
  return list;
}

std::map<ObjectGroup, Total> Census::objectTotals() const {
  std::vector<std::tuple<Index, HoldKind, int32_t>> holds;
  forEachHold([&](Entry& target, HoldKind kind, uint64_t holder) {
    if (!isObject(target)) return;
    holds.emplace_back(segment_.entries.indexOf(target), std::clamp(kind, HoldKind::Handle, HoldKind::Argument),
                       kind >= HoldKind::Content ? 0 : int32_t(holder));
  });
  // They come as a few sorted runs, which is the bad case of an unstable sort.
  std::ranges::stable_sort(holds);
  holds.erase(std::unique(holds.begin(), holds.end()), holds.end());

  std::map<ObjectGroup, Total> totals;
  const auto add = [&](Entry& entry, HoldKind kind, int32_t holderPid) {
    if (!isObject(entry)) return;
    Total& total = totals[groupOf(entry, kind, holderPid)];
    total.count++;
    total.bytes += sizeOf(entry);
  };
  auto txn = member_.lockStore();
  segment_.entries.forEach([&](Entry& entry) { add(entry, HoldKind::None, 0); });
  for (const auto& [index, kind, holderPid] : holds) add(segment_.entries[index], kind, holderPid);
  return totals;
}

std::map<std::tuple<Index, Index, Index, Slot, bool>, Total> Census::callTotals() const {
  decltype(callTotals()) totals;
  auto txn = member_.lockStore();
  segment_.entries.forEach([&](Entry& entry) {
    if (!isPendingCall(entry)) return;
    const bool isBlocked = peek(entry.place) == Place::Blocked;
    Total& total = totals[{peek(entry.queue), peek(entry.name), peek(entry.site), peek(entry.runner), isBlocked}];
    // One from well inside its queue, so that it is likely to be still there when it is described.
    if (std::has_single_bit(++total.count)) total.example = table_.idOf(entry);
  });
  return totals;
}

}  // namespace mobula
