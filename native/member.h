// One process's place in the segment: its slot, its locks, and the inbox by which others tell it of entries.
#pragma once

#include <vector>

#include "segment.h"

namespace mobula {

/** Notices that are not ids. After `kResync`, others may have been lost, so the process checks all that it awaits. */
inline constexpr Id kNudge = 1, kResync = 2;

class Member {
 public:
  Member(const Segment& segment, bool isNode);

  /** Spans one call into the store. Doorbells ring at its end, when no lock is held. */
  class Operation {
   public:
    explicit Operation(Member& member) : member_(member) { member.mark(true); }
    ~Operation() {
      if (!member_.toRing_.empty()) member_.ringAll();
      member_.mark(false);
    }

   private:
    Member& member_;
  };

  /** The store's lock comes before a queue's. */
  Transaction lockStore() const { return {segment.base(), segment.header.lock, slot, &Process::storeJournal}; }
  Transaction lock(Queue& queue) const { return {segment.base(), queue.lock, slot, &Process::queueJournal}; }

  /** A notice that is not urgent wakes its receiver only if it completes the batch that the receiver awaits. */
  void post(Slot receiver, Id notice, bool urgent = true);
  void demandResync(Slot receiver);
  bool hasNotice() const;
  /** 0 when the inbox is empty. */
  Id nextNotice();
  /** Asks to be rung after so many notices. False, and still awake, if one is here already. */
  bool sleep(uint32_t batch);
  void wake();

  const Segment& segment;
  const os::Doorbell doorbell;
  const int32_t pid = os::processId();
  const Slot slot;
  Process& self;

 private:
  void mark(bool inside);
  void ringIfAsleep(Slot receiver, uint64_t position);
  void ringAll() noexcept;

  os::Ringer ringer_;
  std::vector<Slot> toRing_;
};

}  // namespace mobula
