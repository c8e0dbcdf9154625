#include "os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace mobula::os {
namespace {

template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int datagramSocket() { return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

/** Linux names a socket that is bound without a name by a zero byte and five hex digits. */
constexpr size_t kDoorbellNameBytes = 6;

}  // namespace

uint64_t nowNs() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return uint64_t(now.tv_sec) * 1'000'000'000 + uint64_t(now.tv_nsec);
}

void awaitProcessorTime(uint64_t durationNs) {
  const timespec duration = {time_t(durationNs / 1'000'000'000), long(durationNs % 1'000'000'000)};
  // Some sandboxes cannot sleep on that clock.
  if (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &duration, nullptr) != 0) nanosleep(&duration, nullptr);
}

void preferPromptWakeUps() {
  // The kernel's `sched_attr`, which older C libraries do not declare.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t sliceNs, deadlineNs, periodNs;
  } attributes = {};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.sliceNs = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

uint64_t pageBytes() {
  static const auto bytes = uint64_t(sysconf(_SC_PAGESIZE));
  return bytes;
}

int32_t processId() { return getpid(); }

unsigned usableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? unsigned(CPU_COUNT(&cores)) : CPU_SETSIZE;
}

void relaxCpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void yieldCpu() { sched_yield(); }

int createMemoryFile(uint64_t sizeBytes) {
  const int fd = checked(memfd_create("mobula", MFD_CLOEXEC), "memfd_create");
  if (fchmod(fd, 0600) == 0 && ftruncate(fd, off_t(sizeBytes)) == 0) return fd;
  const std::system_error error(errno, std::generic_category(), "ftruncate");
  close(fd);
  throw error;
}

uint64_t fileSize(int fd) {
  struct stat status;
  checked(fstat(fd, &status), "fstat");
  return uint64_t(status.st_size);
}

void closeFile(int fd) { close(fd); }

std::byte* mapShared(int fd, uint64_t sizeBytes) {
  void* address = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  checked(address == MAP_FAILED ? -1 : 0, "mmap");
  // A core dump would touch, and so allocate, every page.
  madvise(address, sizeBytes, MADV_DONTDUMP);
  // An inherited descriptor would otherwise pass on to the user's own children.
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return static_cast<std::byte*>(address);
}

std::byte* mapPrivate(int fd, uint64_t offset, uint64_t sizeBytes) {
  void* address = mmap(nullptr, sizeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, off_t(offset));
  return address == MAP_FAILED ? nullptr : static_cast<std::byte*>(address);
}

void unmap(std::byte* address, uint64_t sizeBytes) { munmap(address, sizeBytes); }

void punchPages(int fd, uint64_t from, uint64_t to) {
  from = (from + pageBytes() - 1) & ~(pageBytes() - 1);
  to &= ~(pageBytes() - 1);
  if (from < to) fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, off_t(from), off_t(to - from));
}

void writeAt(int fd, uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto written =
        size_t(checked(TEMP_FAILURE_RETRY(pwrite(fd, bytes.data(), bytes.size(), off_t(offset))), "pwrite"));
    bytes = bytes.subspan(written);
    offset += written;
  }
}

uint64_t pageFaultCount() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return uint64_t(usage.ru_minflt + usage.ru_majflt);
}

uint64_t writtenBytes(const std::byte* address, uint64_t sizeBytes) {
  constexpr uint64_t kPresent = 1ULL << 63, kSwapped = 1ULL << 62, kFileBacked = 1ULL << 61;
  static const int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  const auto start = reinterpret_cast<uintptr_t>(address);
  const uint64_t end = (start + sizeBytes + pageBytes() - 1) / pageBytes();
  std::array<uint64_t, 2048> pages;
  uint64_t copies = 0;
  for (uint64_t page = start / pageBytes(); page < end; page += pages.size()) {
    const size_t count = std::min<uint64_t>(pages.size(), end - page);
    if (pread(fd, pages.data(), count * 8, off_t(page * 8)) != ssize_t(count * 8)) return sizeBytes;
    const auto isCopy = [](uint64_t flags) { return (flags & (kPresent | kSwapped)) && !(flags & kFileBacked); };
    copies += uint64_t(std::count_if(pages.begin(), pages.begin() + count, isCopy));
  }
  return copies * pageBytes();
}

uint64_t privateBytes() {
  static const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  char text[128] = {};
  checked(pread(fd, text, sizeof text - 1, 0), "read /proc/self/statm");
  char* rest = strchr(text, ' ');
  const uint64_t residentPages = strtoull(rest, &rest, 10);
  return (residentPages - strtoull(rest, nullptr, 10)) * pageBytes();
}

void keepHeapWarm() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
}

void trimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void initRobustMutex(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

bool lockRobustMutex(pthread_mutex_t& mutex) {
  static const int spins = usableCores() > 1 ? 40 : 0;
  int result = pthread_mutex_trylock(&mutex);
  for (int spin = 0; result == EBUSY && spin < spins; spin++) {
    for (int pause = 0; pause < 4; pause++) relaxCpu();
    result = pthread_mutex_trylock(&mutex);
  }
  // A waiter that is killed just as it is woken can take the wake-up with it, so no wait is endless.
  while (result == EBUSY || result == ETIMEDOUT) {
    timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 20'000'000;
    deadline.tv_sec += deadline.tv_nsec / 1'000'000'000;
    deadline.tv_nsec %= 1'000'000'000;
    result = pthread_mutex_timedlock(&mutex, &deadline);
  }
  if (result == 0) return false;
  if (result != EOWNERDEAD) throw std::system_error(result, std::generic_category(), "pthread_mutex_lock");
  pthread_mutex_consistent(&mutex);
  return true;
}

void unlockMutex(pthread_mutex_t& mutex) { pthread_mutex_unlock(&mutex); }

Doorbell::Doorbell() : fd_(checked(datagramSocket(), "socket")) {
  sockaddr_un address = {AF_UNIX, {}};
  socklen_t length = sizeof address;
  checked(bind(fd_, reinterpret_cast<sockaddr*>(&address), sizeof(sa_family_t)), "bind");
  checked(getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &length), "getsockname");
  memcpy(&name_, address.sun_path, kDoorbellNameBytes);
}

Doorbell::~Doorbell() { close(fd_); }

void Doorbell::drain() const { recv(fd_, nullptr, 0, 0); }

Ringer::Ringer() : fd_(checked(datagramSocket(), "socket")) {}

Ringer::~Ringer() { close(fd_); }

void Ringer::ring(DoorbellName name) noexcept {
  sockaddr_un address = {AF_UNIX, {}};
  memcpy(address.sun_path, &name, kDoorbellNameBytes);
  const auto send = [&] {
    return sendto(fd_, "", 1, MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
                  sizeof(sa_family_t) + kDoorbellNameBytes);
  };
  if (send() >= 0 || errno != EAGAIN) return;
  // Unheard rings count against their sender. If a new socket fails too, the receiver has rings enough.
  close(fd_);
  fd_ = datagramSocket();
  send();
}

void adoptOrphans() { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl"); }

/** By a handler rather than SIGKILL itself, so that the caller's process group goes too. Node uses no real-time signal.
 */
void dieWithParent() {
  struct sigaction action = {};
  action.sa_handler = [](int) {
    kill(-getpid(), SIGKILL);
    killSelf();
  };
  checked(sigaction(SIGRTMAX - 1, &action, nullptr), "sigaction");
  checked(prctl(PR_SET_PDEATHSIG, SIGRTMAX - 1), "prctl");
}

void leadProcessGroup() {
  // Otherwise a terminal may stop a background group that prints.
  signal(SIGTTOU, SIG_IGN);
  if (getpgrp() != getpid()) checked(setpgid(0, 0), "setpgid");
}

void endOrphan(int32_t pid) {
  if (pid > 0 && kill(pid, SIGKILL) == 0) TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

void killSelf() {
  kill(getpid(), SIGKILL);
  _exit(1);
}

void* findSymbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace mobula::os
