#include "allocator.h"

#include <algorithm>

namespace mobula {
namespace {

/** Four bins for each doubling of size. */
unsigned binOf(uint64_t sizeBytes) {
  const uint64_t units = sizeBytes / Allocator::kAlignmentBytes;
  const unsigned shift = units < 8 ? 0 : unsigned(std::bit_width(units)) - 3;
  return shift * 4 + unsigned(units >> shift);
}

/** A bin holds blocks both smaller and larger than a request, and only so many of them are tried. */
constexpr int kProbes = 8;

}  // namespace

void Allocator::format(std::byte* base, uint64_t offset, uint64_t sizeBytes) {
  auto& header = *reinterpret_cast<Header*>(base);
  const Pool<Block> blocks(base, header.blocks);
  Transaction txn(base, header.lock, kNodeSlot, &Process::storeJournal);
  const Index index = blocks.take(txn);
  const unsigned bin = binOf(sizeBytes);
  blocks[index] = {offset, sizeBytes, 0, 0, 0, 0, Use::Cold, false};
  header.bins[size_t(Use::Cold)][bin] = index;
  header.occupiedBins[size_t(Use::Cold)][bin / 64] = 1ULL << bin % 64;
}

Index Allocator::take(Transaction& txn, uint64_t sizeBytes) {
  sizeBytes = roundUp(sizeBytes, kAlignmentBytes);
  Index index = findFree(Use::Warm, sizeBytes);
  if (!index) index = findFree(Use::Cold, sizeBytes);
  if (!index) return 0;

  Block& block = blocks_[index];
  const Use use = block.use;
  unlink(txn, index);
  if (block.sizeBytes > sizeBytes) {
    const Index rest = blocks_.take(txn);
    blocks_[rest] = {block.offset + sizeBytes, block.sizeBytes - sizeBytes, index, block.right, 0, 0, use, false};
    if (block.right) txn.set(blocks_[block.right].left, rest);
    txn.set(block.right, rest);
    txn.set(block.sizeBytes, sizeBytes);
    link(txn, rest, use);
  }
  txn.set(block.use, Use::Taken);
  block.wasCold = use == Use::Cold;
  txn.add(header_.takenBytes, int64_t(sizeBytes));
  return index;
}

void Allocator::give(Transaction& txn, Index index) {
  txn.add(header_.takenBytes, -int64_t(blocks_[index].sizeBytes));
  release(txn, index, Use::Warm);
}

void Allocator::shed(Transaction& txn, uint64_t residentBytes) {
  // The largest go first, since they take the fewest system calls.
  for (unsigned bin = kBins - 1; header_.warmBytes > 0 && header_.takenBytes + header_.warmBytes > residentBytes;) {
    const Index index = header_.bins[size_t(Use::Warm)][bin];
    if (!index) {
      bin--;
      continue;
    }
    // A page at either end may become wholly free only now.
    const uint64_t from = blocks_[index].offset - os::pageBytes() + 1;
    const uint64_t to = blocks_[index].offset + blocks_[index].sizeBytes + os::pageBytes() - 1;
    unlink(txn, index);
    const Block& cold = blocks_[release(txn, index, Use::Cold)];
    // Before the commit, or a death in between would leave pages that nothing counts.
    os::punchPages(segment_.fd(), std::max(from, cold.offset), std::min(to, cold.offset + cold.sizeBytes));
    txn.commit();
  }
}

Index Allocator::findFree(Use use, uint64_t sizeBytes) const {
  const unsigned bin = binOf(sizeBytes);
  const auto& bins = header_.bins[size_t(use)];
  Index index = bins[bin];
  for (int probe = 0; index && probe < kProbes; probe++, index = blocks_[index].next) {
    if (blocks_[index].sizeBytes >= sizeBytes) return index;
  }
  for (unsigned from = bin + 1; from < kBins; from = (from | 63) + 1) {
    const uint64_t occupied = header_.occupiedBins[size_t(use)][from / 64] >> from % 64;
    if (occupied) return bins[from + unsigned(std::countr_zero(occupied))];
  }
  return 0;
}

void Allocator::link(Transaction& txn, Index index, Use use) {
  Block& block = blocks_[index];
  const unsigned bin = binOf(block.sizeBytes);
  Index& first = header_.bins[size_t(use)][bin];
  uint64_t& occupied = header_.occupiedBins[size_t(use)][bin / 64];
  txn.set(block.use, use);
  txn.set(block.previous, 0);
  txn.set(block.next, first);
  if (first) txn.set(blocks_[first].previous, index);
  else txn.set(occupied, occupied | 1ULL << bin % 64);
  txn.set(first, index);
  if (use == Use::Warm) txn.add(header_.warmBytes, int64_t(block.sizeBytes));
}

void Allocator::unlink(Transaction& txn, Index index) {
  const Block& block = blocks_[index];
  const unsigned bin = binOf(block.sizeBytes);
  Index& first = header_.bins[size_t(block.use)][bin];
  uint64_t& occupied = header_.occupiedBins[size_t(block.use)][bin / 64];
  txn.set(block.previous ? blocks_[block.previous].next : first, block.next);
  if (block.next) txn.set(blocks_[block.next].previous, block.previous);
  if (!first) txn.set(occupied, occupied & ~(1ULL << bin % 64));
  if (block.use == Use::Warm) txn.add(header_.warmBytes, -int64_t(block.sizeBytes));
}

void Allocator::absorbRight(Transaction& txn, Index index) {
  Block& block = blocks_[index];
  const Index absorbed = block.right;
  txn.add(block.sizeBytes, int64_t(blocks_[absorbed].sizeBytes));
  txn.set(block.right, blocks_[absorbed].right);
  if (block.right) txn.set(blocks_[block.right].left, index);
  blocks_.give(txn, absorbed);
}

Index Allocator::release(Transaction& txn, Index index, Use use) {
  if (const Index right = blocks_[index].right; right && blocks_[right].use == use) {
    unlink(txn, right);
    absorbRight(txn, index);
  }
  if (const Index left = blocks_[index].left; left && blocks_[left].use == use) {
    unlink(txn, left);
    absorbRight(txn, left);
    index = left;
  }
  link(txn, index, use);
  return index;
}

}  // namespace mobula
