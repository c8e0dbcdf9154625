// Read-only surveys of the table, for listings, error messages and the node's choices.
#pragma once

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

class Census {
 public:
  Census(Member& member, Table& table) : member_(member), segment_(member.segment), table_(table) {}

  uint64_t countObjects() const;
  std::vector<Id> survey(Survey which, Id parent, size_t limit) const;
  std::vector<HoldRecord> holdsOn(std::span<const Id> targets) const;
  /** Holds by entries are summed under process 0. */
  std::vector<HoldTotal> holdTotals() const;

 private:
  template <typename Visitor>
  void forEachHold(Visitor visit) const;

  Member& member_;
  const Segment& segment_;
  Table& table_;
};

}  // namespace mobula
