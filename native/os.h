// Every call into the operating system. Failures throw std::system_error.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace mobula::os {

uint64_t nowNs();
/** Sleeps until this process has run for so much longer, in any of its threads. */
void awaitProcessorTime(uint64_t durationNs);
/** Asks that this thread, which runs only briefly, go before others when it wakes. Linux heeds it from 6.12 on. */
void preferPromptWakeUps();
uint64_t pageBytes();
int32_t processId();
unsigned usableCores();
void relaxCpu();
void yieldCpu();

/** A sparse file in memory that only its owner can open, and that vanishes with its last user. */
int createMemoryFile(uint64_t sizeBytes);
uint64_t fileSize(int fd);
void closeFile(int fd);
std::byte* mapShared(int fd, uint64_t sizeBytes);
/** Copy-on-write. Null if the process has run out of mappings. */
std::byte* mapPrivate(int fd, uint64_t offset, uint64_t sizeBytes);
void unmap(std::byte* address, uint64_t sizeBytes);
/** Returns the whole pages between these offsets to the system. */
void punchPages(int fd, uint64_t from, uint64_t to);
void writeAt(int fd, uint64_t offset, std::span<const std::byte> bytes);

uint64_t pageFaultCount();
/** How much of a private mapping has been copied. All of it, if the kernel will not say. */
uint64_t writtenBytes(const std::byte* address, uint64_t sizeBytes);
/** Resident memory that no file or shared segment backs. */
uint64_t privateBytes();
/** Has `malloc` keep freed pages for reuse, until `trimHeap`. A new page costs more than filling it does. */
void keepHeapWarm();
void trimHeap();

void initRobustMutex(pthread_mutex_t& mutex);
/** Returns whether the last holder died holding it. */
bool lockRobustMutex(pthread_mutex_t& mutex);
void unlockMutex(pthread_mutex_t& mutex);

/** The kernel-chosen name of an abstract socket. */
using DoorbellName = uint64_t;

/** Wakes an event loop from another process. It carries no data, and leaves no file. */
class Doorbell {
 public:
  Doorbell();
  ~Doorbell();
  Doorbell(const Doorbell&) = delete;
  int fd() const { return fd_; }
  DoorbellName name() const { return name_; }
  void drain() const;

 private:
  int fd_;
  DoorbellName name_ = 0;
};

class Ringer {
 public:
  Ringer();
  ~Ringer();
  Ringer(const Ringer&) = delete;
  void ring(DoorbellName name) noexcept;

 private:
  int fd_;
};

/** Descendants whose parents die become children of this process. */
void adoptOrphans();
void dieWithParent();
/** Unlike a new session, this keeps the share of the processor that `nice` gave the whole program. */
void leadProcessGroup();
/** Kills a child that this process did not start, and waits for it. */
void endOrphan(int32_t pid);
[[noreturn]] void killSelf();
/** A function of the running executable, or null. */
void* findSymbol(const char* name);

}  // namespace mobula::os
