// Threads in each limited worker that watch memory and time from outside the event loop, and kill the worker.
//
// Resident memory counts garbage, so it only raises suspicion. The verdict comes from an interrupt on the main thread,
// which collects, returns free pages and measures again, in the middle of a synchronous call if need be.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "layout.h"
#include "view-pages.h"

namespace mobula {

class Watchdog {
 public:
  /** On the main thread. It lasts as long as the process. */
  Watchdog(napi_env env, Process& self);

  /** Watches from now on. A request of 0 sets no memory limit; a deadline of 0, no time limit. */
  void arm(Id call, uint64_t requestBytes, uint64_t deadlineNs);
  /** What earlier calls have left, live or not, beyond what cannot harm the next. */
  uint64_t leftOverBytes(uint64_t requestBytes, bool trimsFirst);
  /** Makes the memory that is live now the worker's own, and returns it. */
  uint64_t rebase();
  /** Passes a verdict now if the memory in use calls for one. */
  void check();
  /** While the runtime works on a large value, what it takes for that is not the call's. */
  void excuse(bool isExcused);

  ViewPages views;

 private:
  struct Engine;

  void watchTime();
  void startWatchingMemory();
  void watchMemory();
  bool inspectMemory();
  void serveInterrupt();
  void judgeStep(uint64_t residentBytes);
  uint64_t enforcedBytes() const;
  uint64_t measure() const;
  uint64_t collect(uint64_t enoughBytes);
  uint64_t aboveBaseline(uint64_t residentBytes) const;
  [[noreturn]] void convict(Verdict verdict, Id call, uint64_t observedBytes);

  Process& self_;
  const Engine& engine_;
  os::Ringer ringer_;
  std::atomic<Id> call_ = 0;
  std::atomic<uint64_t> requestBytes_ = 0, baselineBytes_ = 0;
  std::atomic<bool> isExcused_ = false, isInterruptDue_ = false, isWatchingMemory_ = false;
  /** Resident memory when the main thread was asked for the interrupt that it has not yet begun, or 0. */
  std::atomic<uint64_t> stepStartBytes_ = 0;
  /** The least resident memory since the last interrupt. */
  std::atomic<uint64_t> calmBytes_ = 0;
  uint64_t lastLeftOverCheckNs_ = 0;

  std::atomic<uint64_t> deadlineNs_ = 0;
  /** When the timing thread will next look by itself. */
  std::atomic<uint64_t> alarmNs_ = UINT64_MAX;
  std::mutex mutex_;
  std::condition_variable alarm_;
  std::once_flag watchesTime_;
};

}  // namespace mobula
