#include "watchdog.h"

#include <algorithm>
#include <stdexcept>

namespace mobula {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMegabyte = 1 << 20;
constexpr auto kPollInterval = 3ms, kDozeInterval = 1000ms;
constexpr int kQuietPollsBeforeDozing = 20;
/** No call can take much memory in less time than this. */
constexpr uint64_t kRebaseCheckIntervalNs = 500'000;

/** Eighths of the promised slack: what earlier calls may have left, where a call is guilty, and where it is suspect. */
constexpr uint64_t kLeftOver = 3, kGuilty = 6, kSuspect = 7;

uint64_t slackBytes(uint64_t requestBytes, uint64_t eighths) {
  return std::max(64 * kMegabyte, requestBytes / 4) / 8 * eighths;
}

template <typename Function>
Function* v8Function(const char* mangledName) {
  void* address = os::findSymbol(mangledName);
  if (!address) throw std::runtime_error(std::string("This build of Node does not export ") + mangledName);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

/** Node-API cannot interrupt JavaScript. These V8 functions take only pointers, and are the same in every Node. */
struct Watchdog::Engine {
  using Interrupt = void(void* isolate, void* data);
  using NearHeapLimit = size_t(void* data, size_t limitBytes, size_t initialLimitBytes);

  void* isolate = v8Function<void*()>("_ZN2v87Isolate10GetCurrentEv")();
  void (*requestInterrupt)(void*, Interrupt*, void*) =
      v8Function<void(void*, Interrupt*, void*)>("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
  void (*collectAll)(void*) = v8Function<void(void*)>("_ZN2v87Isolate21LowMemoryNotificationEv");
  void (*onNearHeapLimit)(void*, NearHeapLimit*, void*) =
      v8Function<void(void*, NearHeapLimit*, void*)>("_ZN2v87Isolate24AddNearHeapLimitCallbackEPFmPvmmES1_");
};

Watchdog::Watchdog(Process& self) : self_(self), engine_(*new Engine) {
  const auto onHeapFull = [](void* data, size_t limitBytes, size_t) -> size_t {
    auto& watchdog = *static_cast<Watchdog*>(data);
    // V8 also calls this before any collection of all available garbage, with the heap far from full.
    if (os::privateBytes() < limitBytes / 4 * 3 || watchdog.isCollecting_) return limitBytes;
    watchdog.convict(Verdict::Heap, watchdog.aboveBaseline(os::privateBytes()));
  };
  engine_.onNearHeapLimit(engine_.isolate, onHeapFull, this);
}

void Watchdog::arm(Id call, uint64_t requestBytes, uint64_t deadlineNs) {
  // The thread may see these one at a time: a limit that outlasts its call by a moment names that call.
  deadlineNs_.store(deadlineNs, std::memory_order_relaxed);
  requestBytes_.store(requestBytes, std::memory_order_relaxed);
  if (!call) return;
  call_.store(call, std::memory_order_release);
  armings_++;
  std::call_once(started_, [this] { std::thread([this] { watch(); }).detach(); });
  if (!dozing_) return;
  const std::lock_guard lock(mutex_);
  dozing_ = false;
  alarm_.notify_one();
}

uint64_t Watchdog::rebase(uint64_t requestBytes, bool always) {
  const uint64_t nowNs = os::nowNs();
  if (!always && nowNs - lastRebaseCheckNs_ < kRebaseCheckIntervalNs) return baselineBytes_;
  lastRebaseCheckNs_ = nowNs;
  if (always || aboveBaseline(os::privateBytes()) > slackBytes(requestBytes, kLeftOver)) baselineBytes_ = collect();
  return baselineBytes_;
}

void Watchdog::check() {
  const uint64_t requestBytes = requestBytes_;
  if (!requestBytes || aboveBaseline(os::privateBytes()) <= requestBytes + slackBytes(requestBytes, kSuspect)) return;
  const uint64_t liveBytes = aboveBaseline(collect());
  if (liveBytes > requestBytes + slackBytes(requestBytes, kGuilty)) convict(Verdict::Memory, liveBytes);
}

void Watchdog::watch() {
  uint64_t lastArmings = 0, lastResidentBytes = 0;
  for (int quietPolls = 0;;) {
    const uint64_t armings = armings_, requestBytes = requestBytes_, deadlineNs = deadlineNs_;
    if (deadlineNs && os::nowNs() > deadlineNs && armings == armings_ && deadlineNs == deadlineNs_) {
      convict(Verdict::Timeout, 0);
    }
    const uint64_t residentBytes = requestBytes ? os::privateBytes() : 0;
    if (requestBytes) inspectMemory(requestBytes, residentBytes);

    const bool isQuiet = armings == lastArmings && !deadlineNs && !(requestBytes && peek(self_.running)) &&
                         residentBytes < lastResidentBytes + kMegabyte;
    quietPolls = isQuiet ? std::min(quietPolls + 1, kQuietPollsBeforeDozing) : 0;
    lastArmings = armings;
    lastResidentBytes = residentBytes;
    std::unique_lock lock(mutex_);
    dozing_ = quietPolls == kQuietPollsBeforeDozing;
    if (dozing_ && armings == armings_) alarm_.wait_for(lock, kDozeInterval);
    else alarm_.wait_for(lock, kPollInterval);
  }
}

void Watchdog::inspectMemory(uint64_t requestBytes, uint64_t residentBytes) {
  // What one uninterruptible step takes, such as filling one buffer, cannot be garbage yet.
  if (const uint64_t askedAtBytes = interruptAskedAtBytes_) {
    const uint64_t limitBytes = std::max<uint64_t>(askedAtBytes, baselineBytes_) + requestBytes;
    if (residentBytes > limitBytes + slackBytes(requestBytes, kGuilty) && askedAtBytes == interruptAskedAtBytes_) {
      convict(Verdict::Memory, aboveBaseline(residentBytes));
    }
    return;
  }
  const bool isSuspect = aboveBaseline(residentBytes) > requestBytes + slackBytes(requestBytes, kSuspect);
  interruptServedAtBytes_ = std::min<uint64_t>(interruptServedAtBytes_, residentBytes);
  if (!isSuspect && residentBytes < interruptServedAtBytes_ + 2 * kMegabyte) return;

  interruptAskedAtBytes_ = residentBytes;
  const auto onInterrupt = [](void*, void* data) {
    auto& watchdog = *static_cast<Watchdog*>(data);
    watchdog.check();
    watchdog.interruptServedAtBytes_ = os::privateBytes();
    watchdog.interruptAskedAtBytes_ = 0;
  };
  engine_.requestInterrupt(engine_.isolate, onInterrupt, this);
  // An interrupt is served only while JavaScript runs.
  ringer_.ring(self_.doorbell);
}

uint64_t Watchdog::collect() {
  isCollecting_ = true;
  engine_.collectAll(engine_.isolate);
  isCollecting_ = false;
  os::trimHeap();
  return os::privateBytes();
}

uint64_t Watchdog::aboveBaseline(uint64_t residentBytes) const {
  return residentBytes - std::min<uint64_t>(residentBytes, baselineBytes_);
}

void Watchdog::convict(Verdict verdict, uint64_t observedBytes) {
  poke(self_.observedBytes, observedBytes);
  poke(self_.verdictCall, call_);
  poke(self_.verdict, verdict);
  os::killSelf();
}

}  // namespace mobula
