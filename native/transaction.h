// Holds a lock, and makes what is done under it atomic against the death of the process.
// Each store is logged first. Whoever next finds the holder dead undoes all since the last commit.
#pragma once

#include <cstdlib>
#include <cstring>
#include <exception>

#include "layout.h"

namespace mobula {

class Transaction {
 public:
  /** Transactions on one lock may nest, so that several steps pay for it once. Each still commits at its end. */
  Transaction(std::byte* base, Lock& lock, Slot slot, Journal Process::* which)
      : base_(base), lock_(lock), journal_(processAt(slot).*which) {
    if (journal_.depth++) return;
    poke(journal_.lockOffset, offsetOf(&lock));
    fence();
    if (os::lockRobustMutex(lock.mutex) && lock.holder) rollBack(processAt(lock.holder).*which);
    fence();
    lock.holder = slot;
  }

  ~Transaction() {
    if (journal_.count && std::uncaught_exceptions()) rollBack(journal_);
    commit();
    if (--journal_.depth) return;
    lock_.holder = 0;
    os::unlockMutex(lock_.mutex);
  }

  Transaction(const Transaction&) = delete;

  template <typename T>
  void set(T& field, std::type_identity_t<T> value) {
    static_assert(sizeof(T) <= 8);
    if (journal_.count == std::size(journal_.undo)) std::abort();
    Journal::Undo& undo = journal_.undo[journal_.count];
    undo.offsetAndSize = offsetOf(&field) << 4 | sizeof(T);
    const T before = peek(field);
    memcpy(&undo.value, &before, sizeof(T));
    fence();
    journal_.count++;
    fence();
    // Release, so that a reader without the lock who sees a new state also sees what it describes.
    std::atomic_ref(field).store(value, std::memory_order_release);
  }

  template <typename T>
  void add(T& field, int64_t change) {
    set(field, T(int64_t(field) + change));
  }

  /** Everything must be consistent here, though work may remain that `reap` knows how to finish. */
  void commit() {
    fence();
    journal_.count = 0;
    fence();
  }

 private:
  /** A killed process's stores all land, so only the compiler could put them out of order. */
  static void fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  uint64_t offsetOf(const void* field) const { return uint64_t(static_cast<const std::byte*>(field) - base_); }

  Process& processAt(Slot slot) const {
    return reinterpret_cast<Process*>(base_ + reinterpret_cast<Header*>(base_)->processesOffset)[slot];
  }

  void rollBack(Journal& journal) {
    for (; journal.count > 0; journal.count--) {
      const Journal::Undo& undo = journal.undo[journal.count - 1];
      std::byte* field = base_ + (undo.offsetAndSize >> 4);
      const size_t size = undo.offsetAndSize & 15;
      // A whole word at once, because states are read without the lock.
      if (size == 8) poke(*reinterpret_cast<uint64_t*>(field), undo.value);
      else memcpy(field, &undo.value, size);
      fence();
    }
  }

  std::byte* const base_;
  Lock& lock_;
  Journal& journal_;
};

}  // namespace mobula
