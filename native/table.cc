// The life of an entry: made, settled, read, and given up.
#include "table.h"

#include <algorithm>

namespace mobula {
namespace {

constexpr size_t kCacheFill = 64, kCacheLimit = 4096;
constexpr uint32_t kGenerationLimit = 1 << (kIdBits - kIndexBits);

/** Publishes what was written to the entry before, and sees what the other side wrote. */
bool exchangeState(Entry& entry, State& expected, State next) {
  return std::atomic_ref(entry.state).compare_exchange_strong(expected, next, std::memory_order_acq_rel);
}

uint32_t hashOf(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char character : text) hash = (hash ^ uint8_t(character)) * 16777619;
  return hash;
}

}  // namespace

Phase Table::phaseOf(Id id) const {
  if (!segment_.entries.covers(indexOf(id))) return Phase::Free;
  const State state = stateOf(segment_.entries[indexOf(id)]);
  return mobula::idOf(indexOf(id), state) == id && state.phase >= Phase::Pending ? state.phase : Phase::Free;
}

Entry* Table::find(Id id) const { return phaseOf(id) == Phase::Free ? nullptr : &segment_.entries[indexOf(id)]; }

Entry& Table::at(Id id) const {
  if (Entry* entry = find(id)) return *entry;
  throw std::out_of_range("The store has no such entry");
}

Entry& Table::create(Origin origin, Index queue, CallOptions options, Bytes arguments) {
  if (arguments.size() > kInlineArgumentBytes) throw std::length_error("The arguments do not fit the entry");
  if (cache_.empty()) fillCache();
  Entry& entry = segment_.entries[cache_.back()];
  cache_.pop_back();
  // The node's listings peek at these.
  poke(entry.parent, options.parent);
  poke(entry.queue, queue);
  poke(entry.name, origin.name);
  poke(entry.site, origin.site);
  poke(entry.role, origin.role);
  poke(entry.runner, member_.slot);
  poke(entry.creatorPid, member_.pid);
  poke(entry.attempt, 0);
  poke(entry.maxRetries, options.maxRetries);
  poke(entry.valueBytes, 0);
  entry.previous = kNeverQueued;
  entry.timeoutMs = options.timeoutMs;
  entry.retryErrors = options.retryErrors;
  entry.isConsumer = options.isConsumer;
  entry.argumentBytes = uint8_t(arguments.size());
  std::copy_n(arguments.data(), arguments.size(), entry.bytes);
  const State state = stateOf(entry).in(Phase::Pending).with(options.watched ? kOwned | kWatched : kOwned);
  std::atomic_ref(entry.state).store(state, std::memory_order_release);
  return entry;
}

Id Table::intern(std::string_view text, Role role, bool ordered, Slot listener, Index& hold) {
  if (cache_.empty()) fillCache();
  auto txn = member_.lockStore();
  Index& bucket = bucketOf(text);
  Index index = bucket;
  while (index && (segment_.entries[index].role != role || textOf(segment_, segment_.entries[index]) != text)) {
    index = segment_.entries[index].next;
  }
  Entry& entry = index ? segment_.entries[index] : create({role, 0, 0});
  if (!index) {
    const State state = share(entry);
    if (place(txn, entry, text.size(), uint32_t(text.size()), Charge::Overdraft) != Refusal::None) {
      throw std::length_error("The store has no room for a name");
    }
    write(entry, 0, std::as_bytes(std::span(text)));
    txn.set(entry.next, bucket);
    txn.set(bucket, segment_.entries.indexOf(entry));
    if (role == Role::Queue) txn.set(entry.queue, queues_.open(txn, idOf(entry), ordered, listener));
    else txn.set(entry.holdCount, 1);
    txn.set(entry.state, state.in(Phase::Value).without(kOwned).with(kKept));
  }
  if (role == Role::Queue) hold = addHold(txn, entry, HoldKind::Handle, member_.slot);
  return idOf(entry);
}

Index& Table::bucketOf(std::string_view text) const { return header_.names[hashOf(text) % kNameBuckets]; }

void Table::publish(Entry& entry, Outcome outcome, std::span<const Id> contents) {
  const Index index = segment_.entries.indexOf(entry);
  const bool urgent = isUrgent(entry);
  State state = stateOf(entry);
  while (!state.has(kShared) && outcome == Outcome::Value && contents.empty()) {
    if (!exchangeState(entry, state, state.has(kOwned) ? state.in(Phase::Value) : recycled(state))) continue;
    if (state.has(kWatched)) member_.post(state.owner, mobula::idOf(index, state), urgent);
    if (!state.has(kOwned)) cache(entry);
    return;
  }

  auto txn = member_.lockStore();
  state = share(entry);
  txn.set(entry.usedAt, ++header_.clock);
  if (state.settled()) return txn.set(entry.state, state.without(kAbsent));
  for (size_t position = contents.size(); position-- > 0;) {
    const Index hold = addHold(txn, at(contents[position]), HoldKind::Content, index);
    segment_.holds[hold].nextOfHolder = entry.contents;
    txn.set(entry.contents, hold);
    txn.commit();
  }
  const State settled = state.in(outcome == Outcome::Value ? Phase::Value : Phase::Error);
  txn.set(entry.state, outcome == Outcome::Error && !state.has(kQuiet) ? settled.with(kUnseen) : settled);
  tidy(txn, entry);
  if (state.has(kWatched)) member_.post(state.owner, mobula::idOf(index, state), urgent);
}

/** While more calls wait in the same queue, more results are coming, and a caller may sleep through this one. */
bool Table::isUrgent(Entry& entry) const {
  return entry.role != Role::Call || !peek(segment_.queues[entry.queue].waiting);
}

Reading Table::read(Id id, std::span<std::byte> into) {
  Entry* entry = find(id);
  if (!entry) return {Phase::Free, false, 0, 0};
  State state = stateOf(*entry);
  if (state.phase == Phase::Value && !state.has(kShared)) {
    std::copy_n(segment_.bytesOf(*entry), entry->valueBytes, into.begin());
    return {state.phase, false, entry->valueBytes, 0};
  }
  if (!state.settled()) return {state.phase, false, 0, 0};

  auto txn = member_.lockStore();
  state = stateOf(*entry);
  if (!state.settled() || state.has(kAbsent)) return {state.phase, state.has(kAbsent), 0, 0};
  if (state.has(kUnseen)) txn.set(entry->state, state.without(kUnseen));
  entry->usedAt = ++header_.clock;
  const uint32_t streamBytes = entry->valueBytes ? entry->valueBytes : entry->streamBytes;
  const bool fits = streamBytes <= into.size();
  if (fits) std::copy_n(segment_.bytesOf(*entry), streamBytes, into.begin());
  const bool hasMore = !fits || entry->size() > streamBytes;
  return {state.phase, false, streamBytes, hasMore ? addHold(txn, *entry, HoldKind::Pin, member_.slot) : 0};
}

Phase Table::watch(Id id) {
  Entry* entry = find(id);
  if (!entry) return Phase::Free;
  State state = stateOf(*entry);
  if (state.phase == Phase::Value && !state.has(kShared)) return state.phase;
  const auto isMine = [&] { return state.has(kOwned) && state.owner == member_.slot; };
  while (!state.has(kShared) && isMine()) {
    if (state.settled() || exchangeState(*entry, state, state.with(kWatched))) return state.phase;
  }

  auto txn = member_.lockStore();
  state = share(*entry);
  if (mobula::idOf(indexOf(id), state) != id || state.phase < Phase::Pending) return Phase::Free;
  if (state.settled()) return state.phase;
  if (isMine()) txn.set(entry->state, state.with(kWatched));
  else addWatcher(txn, addHold(txn, *entry, HoldKind::Watch, member_.slot));
  return Phase::Pending;
}

void Table::disown(Id id) {
  Entry& entry = at(id);
  State state = stateOf(entry);
  while (!state.has(kShared)) {
    if (!exchangeState(entry, state, state.settled() ? recycled(state) : state.without(kOwned))) continue;
    if (state.settled()) cache(entry);
    return;
  }
  auto txn = member_.lockStore();
  txn.set(entry.state, stateOf(entry).without(kOwned));
  tidy(txn, entry);
}

void Table::silence(Id id) {
  auto txn = member_.lockStore();
  Entry& entry = at(id);
  txn.set(entry.state, share(entry).with(kQuiet).without(kUnseen));
}

/** Under the store's lock. It is not logged: an entry that is shared for no reason is merely slower. */
State Table::share(Entry& entry) {
  State state = stateOf(entry);
  while (state.phase >= Phase::Pending && !state.has(kShared)) {
    if (exchangeState(entry, state, state.with(kShared))) return state.with(kShared);
  }
  return state;
}

State Table::recycled(State state) const {
  return {state.generation % (kGenerationLimit - 1) + 1, member_.slot, Phase::Cached, 0};
}

void Table::fillCache() {
  auto txn = member_.lockStore();
  while (cache_.size() < kCacheFill) {
    const Index index = segment_.entries.take(txn);
    State state = segment_.entries[index].state;
    if (!state.generation) state.generation = header_.generationFloor;
    txn.set(segment_.entries[index].state, recycled(state));
    txn.commit();
    cache_.push_back(index);
  }
  std::ranges::reverse(cache_);
}

void Table::cache(Entry& entry) {
  if (cache_.size() < kCacheLimit) return cache_.push_back(segment_.entries.indexOf(entry));
  auto txn = member_.lockStore();
  uncache(txn, entry);
  for (size_t count = 0; count < kCacheFill; count++) {
    uncache(txn, segment_.entries[cache_.back()]);
    cache_.pop_back();
  }
}

void Table::uncache(Transaction& txn, Entry& entry) {
  txn.set(entry.state, {stateOf(entry).generation, 0, Phase::Free, 0});
  segment_.entries.give(txn, segment_.entries.indexOf(entry));
  txn.commit();
}

void Table::tidy(Transaction& txn, Entry& entry) {
  untidy_.push_back(segment_.entries.indexOf(entry));
  tidyAll(txn);
}

void Table::tidyAll(Transaction& txn) {
  for (txn.commit(); !untidy_.empty(); txn.commit()) {
    const Index index = untidy_.back();
    untidy_.pop_back();
    Entry& entry = segment_.entries[index];
    if (!stateOf(entry).settled()) continue;
    dropHolds(txn, entry.arguments);
    notifyWatchers(txn, entry);
    if (!isUnreferenced(entry)) continue;
    if (stateOf(entry).has(kKept | kUnseen)) {
      member_.post(kNodeSlot, idOf(entry));
      continue;
    }
    dropHolds(txn, entry.contents);
    dropBytes(txn, entry);
    txn.set(entry.sizeBytes, 0);
    if (cache_.size() >= kCacheLimit) {
      uncache(txn, entry);
      continue;
    }
    txn.set(entry.state, recycled(stateOf(entry)));
    txn.commit();
    cache_.push_back(index);
  }
}

bool Table::discard(Id id) {
  auto txn = member_.lockStore();
  Entry* entry = find(id);
  if (!entry) return true;
  const State state = stateOf(*entry);
  if (!state.has(kShared) || !state.settled() || !isUnreferenced(*entry)) return false;
  if (entry->role == Role::Queue) {
    if (!queues_.close(txn, entry->queue)) return false;
    Index* link = &bucketOf(textOf(segment_, *entry));
    while (*link != indexOf(id)) link = &segment_.entries[*link].next;
    txn.set(*link, entry->next);
    txn.set(entry->role, Role::Control);
  }
  txn.set(entry->state, stateOf(*entry).without(kKept | kUnseen));
  tidy(txn, *entry);
  return true;
}

}  // namespace mobula
