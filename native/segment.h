// The shared segment as one process maps it: a sparse memory file that holds every record and every object.
#pragma once

#include "layout.h"
#include "pool.h"

namespace mobula {

class Segment {
 public:
  /** Makes and formats the file, and returns its descriptor. */
  static int create(uint64_t capacityBytes, uint32_t entryLimit = 1 << kIndexBits);

  /** Takes over the descriptor. */
  explicit Segment(int fd);
  Segment(const Segment&) = delete;

  int fd() const { return file_.fd; }
  std::byte* base() const { return file_.base; }
  Process& process(Slot slot) const { return reinterpret_cast<Process*>(base() + header.processesOffset)[slot]; }
  std::byte* bytesOf(Entry& entry) const {
    return entry.valueBytes ? entry.bytes + entry.argumentBytes : base() + blocks[entry.block].offset;
  }

 private:
  struct MappedFile {
    explicit MappedFile(int descriptor);
    ~MappedFile();
    const int fd;
    const uint64_t sizeBytes;
    std::byte* const base;
  } file_;

 public:
  Header& header;
  const Pool<Entry> entries;
  const Pool<Hold> holds;
  const Pool<Block> blocks;
  const Pool<Queue> queues;
};

}  // namespace mobula
