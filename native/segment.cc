#include "segment.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "allocator.h"

namespace mobula {
namespace {

/** The largest page size of the supported machines. */
constexpr uint64_t kRegionBytes = 64 * 1024;
constexpr uint64_t kGigabyte = 1ULL << 30;
constexpr uint32_t kQueueLimit = 1 << 20;

/** Address space is free and pages are not: so much more of it leaves a gap for any object that has room. */
uint64_t arenaBytesFor(uint64_t capacityBytes) {
  return roundUp(std::clamp(16 * capacityBytes, kGigabyte, 4 * capacityBytes + 128 * kGigabyte), kRegionBytes);
}

Header& checkedHeader(std::byte* base) {
  auto& header = *reinterpret_cast<Header*>(base);
  if (header.magic != kMagic) throw std::runtime_error("The store belongs to another version of mobula");
  return header;
}

}  // namespace

int Segment::create(uint64_t capacityBytes, uint32_t entryLimit) {
  uint64_t endOffset = 0;
  const auto region = [&](uint64_t sizeBytes) {
    return std::exchange(endOffset, endOffset + roundUp(sizeBytes, kRegionBytes));
  };
  const auto pool = [&](uint64_t recordBytes, uint64_t limit) {
    const auto chunkLimit = Index(limit / kChunkRecords);
    return PoolHeader{region(chunkLimit * sizeof(Chunk)), region(limit * recordBytes), chunkLimit, 1, 0};
  };
  region(sizeof(Header));
  const uint64_t processesOffset = region(kSlotCount * sizeof(Process));
  const PoolHeader entries = pool(sizeof(Entry), entryLimit), holds = pool(sizeof(Hold), 4ULL * entryLimit),
                   blocks = pool(sizeof(Block), 2ULL * entryLimit),
                   queues = pool(sizeof(Queue), std::min(entryLimit, kQueueLimit));
  const uint64_t arenaOffset = region(arenaBytesFor(capacityBytes));

  const int fd = os::createMemoryFile(endOffset);
  std::byte* base = os::mapShared(fd, arenaOffset);
  auto& header = *reinterpret_cast<Header*>(base);
  header.capacityBytes = capacityBytes;
  header.arenaOffset = arenaOffset;
  header.processesOffset = processesOffset;
  header.lastSlot = kNodeSlot;
  header.alarmBytes = UINT64_MAX;
  header.entries = entries;
  header.holds = holds;
  header.blocks = blocks;
  header.queues = queues;
  os::initRobustMutex(header.lock.mutex);
  Allocator::format(base, arenaOffset, endOffset - arenaOffset);
  header.magic = kMagic;
  os::unmap(base, arenaOffset);
  return fd;
}

Segment::MappedFile::MappedFile(int descriptor)
    : fd(descriptor), sizeBytes(os::fileSize(fd)), base(os::mapShared(fd, sizeBytes)) {}

Segment::MappedFile::~MappedFile() {
  os::unmap(base, sizeBytes);
  os::closeFile(fd);
}

Segment::Segment(int fd)
    : file_(fd),
      header(checkedHeader(base())),
      entries(base(), header.entries),
      holds(base(), header.holds),
      blocks(base(), header.blocks),
      queues(base(), header.queues) {}

}  // namespace mobula
