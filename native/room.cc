// Room in the store: the bytes of entries, and the capacity and quotas that they are charged to.
#include <algorithm>

#include "table.h"

namespace mobula {
namespace {

/** From this size, the kernel fills new pages faster than it takes a fault for each. */
constexpr size_t kWriteCallBytes = 32 * 1024;

/** Up to this size, a copy costs less than taking the lock a second time. */
constexpr size_t kCopiedUnderLockBytes = 4096;

uint64_t chargeFor(uint64_t sizeBytes) { return std::max<uint64_t>(32, roundUp(sizeBytes, 16)); }

bool fitsInside(const Entry& entry, uint64_t sizeBytes) { return entry.argumentBytes + sizeBytes <= kInlineBytes; }

/** A result that fits its call takes no room that the call did not have. */
bool needsNoRoom(const Entry& entry, uint64_t sizeBytes) {
  return entry.role != Role::Object && entry.role != Role::Arguments && fitsInside(entry, sizeBytes);
}

}  // namespace

Refusal Table::allocate(Entry& entry, uint64_t sizeBytes, uint32_t streamBytes, Charge mode) {
  if (needsNoRoom(entry, sizeBytes)) {
    // An attempt at a larger result, since given up, may have left its room.
    if (entry.block) {
      auto txn = member_.lockStore();
      dropBytes(txn, entry);
    }
    poke(entry.valueBytes, uint8_t(sizeBytes));
    return Refusal::None;
  }
  auto txn = member_.lockStore();
  share(entry);
  dropBytes(txn, entry);
  txn.commit();
  const Refusal refusal = place(txn, entry, sizeBytes, streamBytes, mode);
  txn.commit();
  allocator_.shed(txn, header_.capacityBytes);
  return refusal;
}

Refusal Table::settle(Entry& entry, Bytes stream, Outcome outcome, Charge mode) {
  const auto steps = [&] {
    const Refusal refusal = allocate(entry, stream.size(), uint32_t(stream.size()), mode);
    if (refusal != Refusal::None) return refusal;
    write(entry, 0, stream);
    publish(entry, outcome, {});
    return refusal;
  };
  if (needsNoRoom(entry, stream.size()) || stream.size() > kCopiedUnderLockBytes) return steps();
  auto txn = member_.lockStore();
  return steps();
}

Refusal Table::place(Transaction& txn, Entry& entry, uint64_t sizeBytes, uint32_t streamBytes, Charge mode) {
  if (entry.role < Role::Control) {
    if (const Refusal refusal = charge(txn, entry, sizeBytes, mode); refusal != Refusal::None) return refusal;
  }
  txn.set(entry.sizeBytes, sizeBytes);
  txn.set(entry.streamBytes, streamBytes);
  if (fitsInside(entry, sizeBytes)) {
    txn.set(entry.valueBytes, uint8_t(sizeBytes));
    return Refusal::None;
  }
  txn.set(entry.block, allocator_.take(txn, sizeBytes));
  if (entry.block) return Refusal::None;
  // Warm and cold neighbours do not merge, so cooling them all may make a gap for the next try.
  dropBytes(txn, entry);
  allocator_.shed(txn, 0);
  return Refusal::PoolFull;
}

Refusal Table::charge(Transaction& txn, Entry& entry, uint64_t sizeBytes, Charge mode) {
  const uint64_t bytes = chargeFor(sizeBytes);
  Process& self = member_.self;
  const bool hasQuota = mode == Charge::Quota && self.quotaBytes;
  if (hasQuota && self.quotaUsedBytes + bytes > self.quotaBytes) return Refusal::QuotaFull;
  const uint64_t neededBytes = header_.usedBytes + bytes + (hasQuota ? 0 : header_.reservedBytes);
  if (mode != Charge::Overdraft && neededBytes > header_.capacityBytes) return Refusal::PoolFull;
  if (hasQuota) {
    txn.add(self.quotaUsedBytes, int64_t(bytes));
    txn.add(header_.reservedBytes, -int64_t(bytes));
    txn.set(entry.account, self.account);
  }
  txn.add(header_.usedBytes, int64_t(bytes));
  txn.set(entry.state, stateOf(entry).with(kCharged));
  if (header_.usedBytes > header_.alarmBytes) {
    txn.set(header_.alarmBytes, UINT64_MAX);
    member_.post(kNodeSlot, kNudge);
  }
  return Refusal::None;
}

void Table::dropBytes(Transaction& txn, Entry& entry) {
  if (stateOf(entry).has(kCharged)) {
    const uint64_t bytes = chargeFor(entry.sizeBytes);
    txn.add(header_.usedBytes, -int64_t(bytes));
    txn.set(entry.state, stateOf(entry).without(kCharged));
  }
  if (entry.account) {
    Process& payer = segment_.process(entry.account % kSlotCount);
    if (payer.account == entry.account) {
      // Account numbers come round again after a million, hence the bound.
      const auto bytes = int64_t(std::min(chargeFor(entry.sizeBytes), payer.quotaUsedBytes));
      txn.add(payer.quotaUsedBytes, -bytes);
      txn.add(header_.reservedBytes, bytes);
    }
    txn.set(entry.account, 0);
  }
  if (entry.valueBytes) txn.set(entry.valueBytes, 0);
  if (!entry.block) return;
  allocator_.give(txn, entry.block);
  txn.set(entry.block, 0);
}

void Table::write(Entry& entry, uint64_t offset, Bytes bytes) {
  if (bytes.empty()) return;
  const bool hasRoom = (entry.valueBytes || entry.block) && offset + bytes.size() <= entry.size();
  if (!hasRoom) throw std::out_of_range("The bytes do not fit the entry");
  if (bytes.size() >= kWriteCallBytes && segment_.blocks[entry.block].wasCold) {
    os::writeAt(segment_.fd(), segment_.blocks[entry.block].offset + offset, bytes);
  } else {
    // Not ranges::copy, which g++ 12 compiles to a loop over single bytes when they are const.
    memcpy(segment_.bytesOf(entry) + offset, bytes.data(), bytes.size());
  }
}

void Table::openAccount(uint64_t quotaBytes) {
  auto txn = member_.lockStore();
  Process& self = member_.self;
  closeAccount(txn, self);
  txn.set(self.account, (self.account & ~uint32_t(kSlotCount - 1)) | member_.slot);
  txn.set(self.quotaBytes, quotaBytes);
  txn.add(header_.reservedBytes, int64_t(quotaBytes));
}

void Table::closeAccount(Transaction& txn, Process& process) {
  txn.add(header_.reservedBytes, -int64_t(process.quotaBytes - process.quotaUsedBytes));
  txn.set(process.quotaBytes, 0);
  txn.set(process.quotaUsedBytes, 0);
  txn.add(process.account, kSlotCount);
}

bool Table::evict(Id id) {
  auto txn = member_.lockStore();
  Entry* entry = find(id);
  if (!entry || !stateOf(*entry).settled() || !entry->block || entry->pinCount) return false;
  dropBytes(txn, *entry);
  txn.set(entry->state, stateOf(*entry).with(kAbsent | kKept));
  return true;
}

void Table::keep(Id id) {
  auto txn = member_.lockStore();
  Entry& entry = at(id);
  txn.set(entry.state, share(entry).with(kKept));
}

void Table::markAbsent(Id id, uint64_t sizeBytes, uint32_t streamBytes) {
  auto txn = member_.lockStore();
  Entry& entry = at(id);
  txn.set(entry.state, share(entry).with(kAbsent | kKept));
  txn.set(entry.sizeBytes, sizeBytes);
  txn.set(entry.streamBytes, streamBytes);
}

void Table::setAlarm(uint64_t usedBytes) {
  auto txn = member_.lockStore();
  txn.set(header_.alarmBytes, usedBytes);
}

void Table::trim() {
  auto txn = member_.lockStore();
  allocator_.shed(txn, 0);
  // A punched entry forgets its generation, and so starts again above all that were forgotten.
  segment_.entries.trim(segment_.fd(), [&](const Entry& entry) {
    header_.generationFloor = std::max(header_.generationFloor, entry.state.generation);
  });
  segment_.holds.trim(segment_.fd(), [](const Hold&) {});
  segment_.blocks.trim(segment_.fd(), [](const Block&) {});
}

}  // namespace mobula
