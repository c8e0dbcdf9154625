// The object table: entries, their bytes, and the holds that keep them alive.
//
// An entry that only its owner knows, and whose value fits inside it, is private: it changes by compare-and-swap, so
// a small call takes no global lock. Anything more makes it shared, for good, and puts it under the store's lock.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "allocator.h"
#include "queues.h"

namespace mobula {

using Bytes = std::span<const std::byte>;

/** Whose room an object takes. An overdraft, for a small error, is counted but never refused. */
enum class Charge : uint8_t { Quota, Pool, Overdraft };
/** A quiet error is not reported if nobody reads it. */
enum class Outcome : uint8_t { Value, Error, QuietError };
enum class Refusal : uint8_t { None, PoolFull, QuotaFull };

struct Origin {
  Role role;
  Index name, site;
};

struct CallOptions {
  Id parent;
  uint32_t timeoutMs;
  uint16_t maxRetries;
  bool retryErrors, isConsumer, watched;
};

/** An entry that a call's arguments mention. The call waits for those that are dependencies. */
struct Mention {
  Id id;
  bool isDependency;
};

struct Reading {
  Phase phase;
  bool absent;
  uint32_t streamBytes;
  /** Taken when the object has more than was copied. */
  Index pin;
};

inline Id idOf(Index index, State state) { return Id(state.generation) << kIndexBits | index; }

/** Acquire, to pair with the release that published the entry's other fields. */
inline State stateOf(Entry& entry) { return std::atomic_ref(entry.state).load(std::memory_order_acquire); }

class Table {
 public:
  Table(Member& member, Queues& queues)
      : member_(member), segment_(member.segment), header_(segment_.header), queues_(queues), allocator_(segment_) {}

  /** Null if the id is stale. The entry stays only while the caller holds it. */
  Entry* find(Id id) const;
  Entry& at(Id id) const;
  Id idOf(Entry& entry) const { return mobula::idOf(segment_.entries.indexOf(entry), stateOf(entry)); }
  Phase phaseOf(Id id) const;

  // Making entries. A new one is pending, and both owned and claimed by this process.
  Entry& create(Origin origin, Index queue = 0, CallOptions options = {}, Bytes arguments = {});
  void mention(Entry& call, std::span<const Mention> mentions);
  /** The entry with this text. A name lasts for ever; for a queue, `hold` receives a handle. */
  Id intern(std::string_view text, Role role, bool ordered, Slot listener, Index& hold);

  // Settling a claimed entry, or bringing back an absent one.
  Refusal allocate(Entry& entry, uint64_t sizeBytes, uint32_t streamBytes, Charge charge);
  /** All three steps, for a value that is one short stream. */
  Refusal settle(Entry& entry, Bytes stream, Outcome outcome, Charge charge);
  void write(Entry& entry, uint64_t offset, Bytes bytes);
  void publish(Entry& entry, Outcome outcome, std::span<const Id> contents);

  /** Copies the stream if it fits. */
  Reading read(Id id, std::span<std::byte> into);
  /** The ids that an entry's value, or a call's arguments, mention, in order. */
  std::vector<Id> mentionsOf(Entry& entry, bool inArguments) const;
  /** Returns the phase. If that is pending, this process will get a notice. */
  Phase watch(Id id);

  /** 0 if the entry is gone, or if its bytes are wanted and absent. */
  Index hold(Id id, HoldKind kind);
  void release(Index hold);
  void disown(Id id);
  /** Counts its failure, past or future, as seen. */
  void silence(Id id);

  // Quotas. Bytes that outlive their account join the pool.
  void openAccount(uint64_t quotaBytes);

  // The node's duties.
  /** Drops the bytes of an object that is not pinned, and keeps the entry. */
  bool evict(Id id);
  /** The node will hear when nothing holds it. */
  void keep(Id id);
  /** Before `publish`, for a pending entry whose bytes lie on another node. */
  void markAbsent(Id id, uint64_t sizeBytes, uint32_t streamBytes);
  /** Frees a kept entry unless something holds it or, for a queue, uses it. */
  bool discard(Id id);
  void setAlarm(uint64_t usedBytes);
  /** Returns idle pages to the system. */
  void trim();
  /** Undoes and frees all that a dead process had. Returns the entries it had claimed, now claimed by this one. */
  std::vector<Id> reap(Slot dead);

 private:
  State share(Entry& entry);
  State recycled(State state) const;
  void fillCache();
  void cache(Entry& entry);
  void uncache(Transaction& txn, Entry& entry);
  bool isUrgent(Entry& entry) const;

  Index addHold(Transaction& txn, Entry& target, HoldKind kind, Index holder);
  void addWatcher(Transaction& txn, Index hold);
  void removeWatcher(Transaction& txn, Hold& hold);
  void dropHold(Transaction& txn, Index hold);
  void dropHolds(Transaction& txn, Index& list);
  void notifyWatchers(Transaction& txn, Entry& entry);
  /** Brings an entry, and all that it lets go of, to rest. Each step commits, and can be left to `reap`. */
  void tidy(Transaction& txn, Entry& entry);
  void tidyAll(Transaction& txn);

  Refusal charge(Transaction& txn, Entry& entry, uint64_t sizeBytes, Charge charge);
  Refusal place(Transaction& txn, Entry& entry, uint64_t sizeBytes, uint32_t streamBytes, Charge charge);
  void dropBytes(Transaction& txn, Entry& entry);
  void closeAccount(Transaction& txn, Process& process);
  void sweepEntry(Transaction& txn, Entry& entry, Slot dead, bool diedInside, std::vector<Id>& orphans);
  Index& bucketOf(std::string_view text) const;

  Member& member_;
  const Segment& segment_;
  Header& header_;
  Queues& queues_;
  Allocator allocator_;
  /** Free entries that are marked as this process's, so that it takes them without a lock. */
  std::vector<Index> cache_;
  std::vector<Index> untidy_;
};

inline bool isUnreferenced(Entry& entry) { return !stateOf(entry).has(kOwned) && !entry.holdCount; }

inline std::string_view textOf(const Segment& segment, Entry& entry) {
  return {reinterpret_cast<const char*>(segment.bytesOf(entry)), entry.size()};
}

}  // namespace mobula
