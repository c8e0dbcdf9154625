// Divides the arena into blocks: segregated fit with coalescing, warm pages first. It works under the store's lock.
#pragma once

#include "segment.h"

namespace mobula {

class Allocator {
 public:
  static constexpr uint64_t kAlignmentBytes = 64;

  /** Makes the whole arena of a new segment one cold block. */
  static void format(std::byte* base, uint64_t offset, uint64_t sizeBytes);

  explicit Allocator(const Segment& segment) : segment_(segment), header_(segment.header), blocks_(segment.blocks) {}

  /** 0 if no free block is large enough. */
  Index take(Transaction& txn, uint64_t sizeBytes);
  void give(Transaction& txn, Index index);
  /** Returns warm pages to the system until at most so many bytes are resident, or none is warm. It commits. */
  void shed(Transaction& txn, uint64_t residentBytes);

 private:
  Index findFree(Use use, uint64_t sizeBytes) const;
  void link(Transaction& txn, Index index, Use use);
  void unlink(Transaction& txn, Index index);
  void absorbRight(Transaction& txn, Index index);
  /** Merges a block with its free neighbours of that use, and lists the result. */
  Index release(Transaction& txn, Index index, Use use);

  const Segment& segment_;
  Header& header_;
  const Pool<Block>& blocks_;
};

}  // namespace mobula
