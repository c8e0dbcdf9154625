#include "watchdog.h"

#include <algorithm>
#include <stdexcept>

namespace mobula {
namespace {

constexpr uint64_t kMegabyte = 1 << 20;
constexpr uint64_t kPollIntervalNs = 1'000'000;
/** Growth that pauses for less than this may only be waiting for a core. */
constexpr uint64_t kAlertNs = 200'000'000;
/** No call can take much memory in less time than this. */
constexpr uint64_t kLeftOverCheckIntervalNs = 500'000;
/** Less growth than this is not worth an interrupt. */
constexpr uint64_t kGrowthBytes = kMegabyte;
/** Less than this above the old baseline is not worth another collection. */
constexpr uint64_t kSettledBytes = 4 * kMegabyte;

/**
 * Sixteenths of the promised slack. The gap from `LeftOver` to `Guilty` covers what a collection cannot return, and the
 * gap from `Suspect` to the whole covers what a call can take between two looks.
 */
enum class Share : uint64_t { LeftOver = 5, Step = 8, Guilty = 10, Suspect = 13 };

uint64_t slackBytes(uint64_t requestBytes, Share share) {
  return std::max(64 * kMegabyte, requestBytes / 4) / 16 * uint64_t(share);
}

template <typename Function>
Function* v8Function(const char* mangledName) {
  void* address = os::findSymbol(mangledName);
  if (!address) throw std::runtime_error(std::string("This build of Node does not export ") + mangledName);
  return reinterpret_cast<Function*>(address);
}

/** V8's handler of a full heap is given no data of ours. */
Watchdog* heapWatcher;

}  // namespace

/** Node-API cannot interrupt JavaScript. These V8 functions take only scalars, and are the same in every Node. */
struct Watchdog::Engine {
  using Interrupt = void(void* isolate, void* data);
  using HeapFull = void(const char* location, const void* details);
  static constexpr int kCritical = 2;

  void* isolate = v8Function<void*()>("_ZN2v87Isolate10GetCurrentEv")();
  void (*requestInterrupt)(void*, Interrupt*, void*) =
      v8Function<void(void*, Interrupt*, void*)>("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
  void (*notifyOfPressure)(void*, int) =
      v8Function<void(void*, int)>("_ZN2v87Isolate26MemoryPressureNotificationENS_19MemoryPressureLevelE");
  void (*collectAll)(void*) = v8Function<void(void*)>("_ZN2v87Isolate21LowMemoryNotificationEv");
  void (*onHeapFull)(void*, HeapFull*) =
      v8Function<void(void*, HeapFull*)>("_ZN2v87Isolate18SetOOMErrorHandlerEPFvPKcRKNS_10OOMDetailsEE");
};

Watchdog::Watchdog(napi_env env, Process& self) : views(env), self_(self), engine_(*new Engine) {
  heapWatcher = this;
  engine_.onHeapFull(engine_.isolate, [](const char*, const void*) {
    heapWatcher->convict(Verdict::Heap, heapWatcher->call_, heapWatcher->aboveBaseline(heapWatcher->measure()));
  });
}

void Watchdog::arm(Id call, uint64_t requestBytes, uint64_t deadlineNs) {
  // In this order, so that no thread sees one call's deadline beside another's id.
  deadlineNs_.store(0, std::memory_order_release);
  if (call) call_.store(call, std::memory_order_release);
  requestBytes_.store(requestBytes, std::memory_order_release);
  if (requestBytes && !isWatchingMemory_) startWatchingMemory();
  if (!deadlineNs) return;
  // Sequentially consistent against the thread's "set the alarm, then read the deadline".
  deadlineNs_ = deadlineNs;
  if (deadlineNs >= alarmNs_) return;
  std::call_once(watchesTime_, [this] { std::thread([this] { watchTime(); }).detach(); });
  const std::lock_guard lock(mutex_);
  alarmNs_ = deadlineNs;
  alarm_.notify_one();
}

uint64_t Watchdog::leftOverBytes(uint64_t requestBytes, bool trimsFirst) {
  const uint64_t nowNs = os::nowNs();
  if (trimsFirst) os::trimHeap();
  else if (nowNs - lastLeftOverCheckNs_ < kLeftOverCheckIntervalNs) return 0;
  lastLeftOverCheckNs_ = nowNs;
  const uint64_t residentBytes = measure();
  baselineBytes_ = std::min<uint64_t>(baselineBytes_, residentBytes);
  return aboveBaseline(residentBytes - std::min(residentBytes, slackBytes(requestBytes, Share::LeftOver)));
}

uint64_t Watchdog::rebase() { return baselineBytes_ = collect(kSettledBytes); }

void Watchdog::check() {
  const uint64_t requestBytes = enforcedBytes();
  if (!requestBytes) return;
  if (aboveBaseline(measure()) <= requestBytes + slackBytes(requestBytes, Share::Suspect)) return;
  const uint64_t limitBytes = requestBytes + slackBytes(requestBytes, Share::Guilty);
  const uint64_t liveBytes = aboveBaseline(collect(limitBytes));
  if (liveBytes > limitBytes) convict(Verdict::Memory, call_, liveBytes);
}

void Watchdog::excuse(bool isExcused) {
  stepStartBytes_ = 0;
  isExcused_ = isExcused;
}

void Watchdog::watchTime() {
  std::unique_lock lock(mutex_);
  for (;;) {
    alarmNs_ = UINT64_MAX;
    const uint64_t deadlineNs = deadlineNs_, nowNs = os::nowNs();
    const Id call = call_;
    if (!deadlineNs) {
      alarm_.wait(lock);
    } else if (nowNs < deadlineNs) {
      alarmNs_ = deadlineNs;
      alarm_.wait_for(lock, std::chrono::nanoseconds(deadlineNs - nowNs));
    } else if (deadlineNs == deadlineNs_) {
      convict(Verdict::Timeout, call, 0);
    }
  }
}

/** On a busy machine a new thread may not run for long enough that a call is over first. */
void Watchdog::startWatchingMemory() {
  std::thread([this] {
    os::preferPromptWakeUps();
    isWatchingMemory_ = true;
    isWatchingMemory_.notify_one();
    watchMemory();
  }).detach();
  isWatchingMemory_.wait(false);
}

/** Memory cannot grow without processor time, so an idle worker costs nothing, and yet no timer or thread is missed. */
void Watchdog::watchMemory() {
  for (uint64_t alertUntilNs = 0;;) {
    if (inspectMemory()) alertUntilNs = os::nowNs() + kAlertNs;
    // The kernel looks at that clock only at its ticks, which are too far apart while memory grows.
    if (os::nowNs() < alertUntilNs) std::this_thread::sleep_for(std::chrono::nanoseconds(kPollIntervalNs));
    else os::awaitProcessorTime(kPollIntervalNs);
  }
}

/** Returns whether it has just asked for an interrupt. */
bool Watchdog::inspectMemory() {
  const uint64_t requestBytes = enforcedBytes();
  if (!requestBytes) return false;
  const uint64_t residentBytes = measure();
  if (isInterruptDue_) {
    judgeStep(residentBytes);
    return false;
  }
  const bool isSuspect = aboveBaseline(residentBytes) > requestBytes + slackBytes(requestBytes, Share::Suspect);
  calmBytes_ = std::min<uint64_t>(calmBytes_, residentBytes);
  if (!isSuspect && residentBytes < calmBytes_ + kGrowthBytes) return false;

  stepStartBytes_ = residentBytes;
  isInterruptDue_ = true;
  engine_.requestInterrupt(
      engine_.isolate, [](void*, void* watchdog) { static_cast<Watchdog*>(watchdog)->serveInterrupt(); }, this);
  // An interrupt is served only while JavaScript runs.
  ringer_.ring(self_.doorbell);
  return true;
}

void Watchdog::serveInterrupt() {
  judgeStep(measure());
  stepStartBytes_ = 0;
  check();
  calmBytes_ = measure();
  isInterruptDue_ = false;
}

/** What one uninterruptible step takes, such as filling one buffer, cannot be garbage yet. */
void Watchdog::judgeStep(uint64_t residentBytes) {
  const uint64_t startBytes = stepStartBytes_, requestBytes = enforcedBytes();
  if (!startBytes || !requestBytes) return;
  if (residentBytes >
      std::max<uint64_t>(startBytes, baselineBytes_) + requestBytes + slackBytes(requestBytes, Share::Step)) {
    convict(Verdict::Memory, call_, aboveBaseline(residentBytes));
  }
}

uint64_t Watchdog::enforcedBytes() const { return isExcused_ ? 0 : requestBytes_.load(); }

uint64_t Watchdog::measure() const {
  const uint64_t residentBytes = os::privateBytes();
  return residentBytes - std::min(residentBytes, views.droppedBytes());
}

/** Collects once, and goes on to all that can be had only if more than `enoughBytes` are left. */
uint64_t Watchdog::collect(uint64_t enoughBytes) {
  const auto measureLive = [this] {
    os::trimHeap();
    views.findDropped();
    return measure();
  };
  // Compaction takes new pages before it frees the old.
  stepStartBytes_ = 0;
  engine_.notifyOfPressure(engine_.isolate, Engine::kCritical);
  if (const uint64_t liveBytes = measureLive(); aboveBaseline(liveBytes) <= enoughBytes) return liveBytes;
  engine_.collectAll(engine_.isolate);
  return measureLive();
}

uint64_t Watchdog::aboveBaseline(uint64_t residentBytes) const {
  return residentBytes - std::min<uint64_t>(residentBytes, baselineBytes_);
}

void Watchdog::convict(Verdict verdict, Id call, uint64_t observedBytes) {
  poke(self_.observedBytes, observedBytes);
  poke(self_.verdictCall, call);
  poke(self_.verdict, verdict);
  os::killSelf();
}

}  // namespace mobula
