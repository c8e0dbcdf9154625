// The records in the shared segment. They hold indexes and offsets, never pointers, and start out as zeros.
#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>

#include "os.h"

namespace mobula {

/** Names a record in its pool. 0 is none. */
using Index = uint32_t;
/** An entry's generation above its index. It fits a JavaScript number. */
using Id = uint64_t;
/** Names a process. 0 is none. */
using Slot = uint16_t;

inline constexpr uint64_t kMagic = 0x01'616c75626f6d;  // "mobula" and the layout's version
inline constexpr unsigned kIndexBits = 26;
inline constexpr unsigned kIdBits = 53;
inline constexpr unsigned kSlotBits = 12;
inline constexpr Slot kSlotCount = 1 << kSlotBits;
inline constexpr Slot kNodeSlot = 1;
inline constexpr uint32_t kChunkRecords = 64;

constexpr Index indexOf(Id id) { return Index(id & ((1 << kIndexBits) - 1)); }
constexpr uint64_t roundUp(uint64_t bytes, uint64_t unit) { return (bytes + unit - 1) / unit * unit; }

/** Reads a field that another process may be changing, where a stale value does no harm. */
template <typename T>
T peek(T& field) {
  return std::atomic_ref(field).load(std::memory_order_relaxed);
}

/** Writes a field that another process may be peeking at. */
template <typename T>
void poke(T& field, std::type_identity_t<T> value) {
  std::atomic_ref(field).store(value, std::memory_order_relaxed);
}

enum class Phase : uint8_t { Free, Cached, Pending, Value, Error };

/** Control entries are the runtime's own messages: like names and queues, they are neither charged nor listed. */
enum class Role : uint8_t { Object, Call, Arguments, Control, Name, Queue };

enum Flag : uint8_t {
  kOwned = 1,    // The owner's first handle, which needs no hold record.
  kShared = 2,   // From now on it changes only under the store's lock. Until then, by compare-and-swap.
  kWatched = 4,  // The owner wants to hear when it settles.
  kKept = 8,     // The node hears when nothing holds it, and frees it.
  kUnseen = 16,  // A failure that nobody has read, which is kept likewise.
  kCharged = 32,
  kAbsent = 64,  // Its bytes are on disk or on another node.
  kQuiet = 128,  // Its failure is not to be reported.
};

struct alignas(8) State {
  uint32_t generation;
  Slot owner;
  Phase phase;
  uint8_t flags;

  bool has(uint8_t any) const { return flags & any; }
  bool settled() const { return phase >= Phase::Value; }
  State with(uint8_t more) const { return {generation, owner, phase, uint8_t(flags | more)}; }
  State without(uint8_t fewer) const { return {generation, owner, phase, uint8_t(flags & ~fewer)}; }
  State in(Phase next) const { return {generation, owner, next, flags}; }
};

/** Which of its queue's lists a call is in. */
enum class Place : uint8_t { Claimed, Producers, Consumers, Blocked };

/** What `previous` says of an entry until it is first queued. */
inline constexpr Index kNeverQueued = UINT32_MAX;

inline constexpr size_t kInlineBytes = 88;
inline constexpr size_t kInlineArgumentBytes = 64;

/** An object, or a call that will become one. A small call touches only the first cache line or two. */
struct alignas(64) Entry {
  State state;
  Id parent;
  Index next, previous;
  Index queue;
  Index name, site;
  uint32_t timeoutMs;
  int32_t creatorPid;
  /** The one process that may settle it. 0 while it is queued. */
  Slot runner;
  uint16_t attempt, maxRetries;
  Place place;
  Role role;
  /** The result lies after the arguments, which a retry needs whole. */
  uint8_t argumentBytes, valueBytes;
  bool retryErrors, isConsumer;
  std::byte bytes[kInlineBytes];

  // Zero unless it is shared.
  uint64_t sizeBytes;
  uint32_t streamBytes;
  Index block;
  uint32_t holdCount, pinCount;
  Index contents, arguments, watchers;
  uint32_t unsettledDependencies;
  uint32_t account;
  uint32_t usedAt;

  uint64_t size() const { return valueBytes ? valueBytes : sizeBytes; }
};
static_assert(sizeof(Entry) == 192);

/** Pins and views keep the bytes in place. The last three kinds belong to an entry, the others to a process. */
enum class HoldKind : uint8_t { None, Handle, Pin, View, Watch, Content, Argument, Dependency };

struct Hold {
  Index target;
  /** A slot or an entry, by kind. */
  Index holder;
  Index nextOfHolder;
  Index nextWatcher, previousWatcher;
  HoldKind kind;
  bool watching;
};

/** Warm free blocks still have their pages; cold ones have given them back. */
enum class Use : uint8_t { Warm, Cold, Taken };

struct Block {
  uint64_t offset, sizeBytes;
  Index left, right;
  Index next, previous;
  Use use;
  bool wasCold;
};

struct Lock {
  pthread_mutex_t mutex;
  Slot holder;
};

/** What a worker is doing about the queue that it has leased. A napping one looks again soon unasked. */
enum class Mode : uint8_t { Busy, Searching, Napping, Sleeping };
enum class Recall : uint8_t { None, WhenIdle, AfterCall };

struct List {
  Index head, tail;
};

/** Queue records are never given another use or punched, so locking a stale one is harmless. */
struct alignas(64) Queue {
  Lock lock;
  uint32_t waiting;
  uint32_t claims;
  List lists[3];
  uint16_t workers[4];
  uint32_t blocked;
  uint32_t overtakes;
  uint32_t averageCallNs;
  Id id;
  Slot firstWorker;
  /** Hears when calls wait that no worker is about to take, once until it asks again. */
  Slot listener;
  bool signalled;
  bool ordered;
  bool initialized;
  /** Its actor is dead, so a pool passes it over. */
  bool dead;
  /** Unfinished calls that the node has passed on to another queue, here or elsewhere. */
  uint32_t forwarded;

  List& list(Place place) { return lists[size_t(place) - 1]; }
  uint16_t& count(Mode mode) { return workers[size_t(mode)]; }
};

struct Journal {
  struct Undo {
    uint64_t offsetAndSize, value;
  };
  uint64_t lockOffset;
  uint32_t count, depth;
  Undo undo[127];
};

inline constexpr uint64_t kInboxCells = 32 * 1024;

struct Inbox {
  alignas(64) std::atomic<uint64_t> tail;
  /** The position at which to ring, or 0 while the process is awake. */
  alignas(64) std::atomic<uint64_t> wakeAt;
  std::atomic<bool> lostNotices;
  alignas(64) uint64_t head;
  alignas(64) std::atomic<uint64_t> cells[kInboxCells];
};

enum class Verdict : uint8_t { None, Memory, Heap, Timeout };

inline constexpr uint32_t kHistorySpans = 4096;

struct Span {
  uint64_t startNs;
  uint32_t durationUs;
  Index name;
};

struct Process {
  int32_t pid;
  os::DoorbellName doorbell;
  /** Set during an operation. If the process dies then, the follow-up of that operation is still owed. */
  alignas(64) bool inside;

  // Under the lock of the leased queue.
  Index queue;
  Slot nextWorker;
  Mode mode;
  Recall recall;

  // Under the store's lock.
  uint64_t quotaBytes, quotaUsedBytes;
  uint32_t account;

  // Written by the worker, for the node to see.
  uint32_t running;
  Id call;
  uint64_t callStartNs;
  std::atomic<bool> lending, lendingSeen;
  Verdict verdict;
  Id verdictCall;
  uint64_t observedBytes;
  uint64_t spanCount;

  Journal storeJournal, queueJournal;
  Span history[kHistorySpans];
  Inbox inbox;
};

struct Chunk {
  uint64_t taken;
  Index nextOpen;
  bool resident;
};

struct PoolHeader {
  uint64_t chunksOffset, recordsOffset;
  Index chunkLimit, chunkCount, firstOpen;
};

inline constexpr unsigned kBins = 192;
inline constexpr uint32_t kNameBuckets = 64 * 1024;

struct Header {
  uint64_t magic;
  uint64_t capacityBytes, arenaOffset, processesOffset;
  std::atomic<Slot> lastSlot;
  /** Some request waits for resources, so the node must hear at once of a CPU that is lent. */
  std::atomic<bool> contended;

  alignas(64) Lock lock;
  uint64_t usedBytes;
  /** The part of all open quotas that is not used yet. */
  uint64_t reservedBytes;
  /** The node hears when `usedBytes` passes this. */
  uint64_t alarmBytes;
  uint32_t clock;
  uint32_t generationFloor;
  PoolHeader entries, holds, blocks, queues;
  uint64_t takenBytes, warmBytes;
  uint64_t occupiedBins[2][kBins / 64];
  Index bins[2][kBins];
  Index names[kNameBuckets];
};

}  // namespace mobula
