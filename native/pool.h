// Hands out fixed-size records from chunks of 64, so that scans skip what is free and idle pages can be returned.
#pragma once

#include <bit>
#include <stdexcept>

#include "transaction.h"

namespace mobula {

template <typename Record>
class Pool {
 public:
  Pool(std::byte* base, PoolHeader& header)
      : header_(header),
        chunks_(reinterpret_cast<Chunk*>(base + header.chunksOffset)),
        records_(reinterpret_cast<Record*>(base + header.recordsOffset)) {}

  Record& operator[](Index index) const { return records_[index]; }
  Index indexOf(const Record& record) const { return Index(&record - records_); }
  bool covers(Index index) const { return index / kChunkRecords < header_.chunkLimit; }

  Index take(Transaction& txn) const {
    if (!header_.firstOpen) {
      if (header_.chunkCount == header_.chunkLimit) throw std::length_error("The store's tables are full");
      txn.set(header_.firstOpen, header_.chunkCount);
      txn.add(header_.chunkCount, 1);
    }
    const Index number = header_.firstOpen;
    Chunk& chunk = chunks_[number];
    const auto bit = Index(std::countr_one(chunk.taken));
    chunk.resident = true;
    txn.set(chunk.taken, chunk.taken | 1ULL << bit);
    if (chunk.taken == kAll) txn.set(header_.firstOpen, chunk.nextOpen);
    return number * kChunkRecords + bit;
  }

  void give(Transaction& txn, Index index) const {
    Chunk& chunk = chunks_[index / kChunkRecords];
    if (chunk.taken == kAll) {
      txn.set(chunk.nextOpen, header_.firstOpen);
      txn.set(header_.firstOpen, index / kChunkRecords);
    }
    txn.set(chunk.taken, chunk.taken & ~(1ULL << index % kChunkRecords));
  }

  /** Visits each taken record. The visitor may give records back. */
  template <typename Visitor>
  void forEach(Visitor visit) const {
    for (Index number = 1; number < header_.chunkCount; number++) {
      for (uint64_t rest = kAll; (rest &= chunks_[number].taken); rest &= rest - 1) {
        visit(records_[number * kChunkRecords + Index(std::countr_zero(rest))]);
      }
    }
  }

  /** Returns the pages of empty chunks to the system, showing each of their records to `beforeLoss`. */
  template <typename Visitor>
  void trim(int fd, Visitor beforeLoss) const {
    const auto offsetOf = [&](Index number) {
      return header_.recordsOffset + uint64_t(number) * kChunkRecords * sizeof(Record);
    };
    for (Index from = 1, to; from < header_.chunkCount; from = to + 1) {
      bool anyResident = false;
      for (to = from; to < header_.chunkCount && !chunks_[to].taken; to++) {
        if (!chunks_[to].resident) continue;
        for (Index bit = 0; bit < kChunkRecords; bit++) beforeLoss(records_[to * kChunkRecords + bit]);
        chunks_[to].resident = false;
        anyResident = true;
      }
      if (anyResident) os::punchPages(fd, offsetOf(from), offsetOf(to));
    }
  }

 private:
  static constexpr uint64_t kAll = UINT64_MAX;

  PoolHeader& header_;
  Chunk* const chunks_;
  Record* const records_;
};

}  // namespace mobula
