// Read-only surveys of the table, for listings, error messages and the node's choices.
#pragma once

#include <map>
#include <tuple>

#include "table.h"

namespace mobula {

enum class Survey : uint8_t {
  Objects,    // Largest first.
  Calls,      // Those that are pending.
  Children,   // Pending calls that the given call made.
  Spillable,  // Least recently used first.
  Kept,       // Queues, absent objects and unread failures.
};

struct HoldRecord {
  Id target;
  /** `None` stands for the owner's first handle. */
  HoldKind kind;
  /** A process id or an entry's id, by kind. */
  uint64_t holder;
};

/** What one process holds in one way. */
struct HoldTotal {
  int32_t pid;
  HoldKind kind;
  uint64_t count, bytes;
};

/** Objects that were made alike and are of like size; with a `kind`, those of them that one holder holds in that way.
 */
struct ObjectGroup {
  Role role;
  Index name, site;
  int32_t creatorPid;
  /** The number of bits in each one's size. */
  uint8_t sizeBits;
  bool isAbsent;
  HoldKind kind;
  /** 0 for holds by entries. */
  int32_t holderPid;

  auto operator<=>(const ObjectGroup&) const = default;
};

struct Total {
  uint64_t count, bytes;
  Id example;
};

class Census {
 public:
  Census(Member& member, Table& table) : member_(member), segment_(member.segment), table_(table) {}

  uint64_t countObjects() const;
  std::vector<Id> survey(Survey which, Id parent, size_t limit) const;
  std::vector<HoldRecord> holdsOn(std::span<const Id> targets) const;
  /** Holds by entries are summed under process 0. */
  std::vector<HoldTotal> holdTotals() const;
  /** An object counts once in each of its groups, however many holds a holder has on it. */
  std::map<ObjectGroup, Total> objectTotals() const;
  /** Pending calls, by queue, callee, site and state. */
  std::map<std::tuple<Index, Index, Index, Slot, bool>, Total> callTotals() const;

 private:
  template <typename Visitor>
  void forEachHold(Visitor visit) const;

  Member& member_;
  const Segment& segment_;
  Table& table_;
};

}  // namespace mobula
