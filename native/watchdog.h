// A thread in each limited worker that watches memory and time from outside the event loop, and kills the worker.
//
// Resident memory counts garbage, so it only raises suspicion. The verdict comes from an interrupt on the main thread,
// which collects, returns free pages and measures again, in the middle of a synchronous call if need be.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "layout.h"

namespace mobula {

class Watchdog {
 public:
  /** On the main thread. It lasts as long as the process. */
  explicit Watchdog(Process& self);

  /** Watches from now on. A request of 0 sets no memory limit; a deadline of 0, no time limit. */
  void arm(Id call, uint64_t requestBytes, uint64_t deadlineNs);
  /** Makes the memory that is live now the worker's own, if it may have grown much. Returns that memory. */
  uint64_t rebase(uint64_t requestBytes, bool always);
  /** Passes a verdict now if the memory in use calls for one. */
  void check();

 private:
  struct Engine;

  void watch();
  void inspectMemory(uint64_t requestBytes, uint64_t residentBytes);
  uint64_t collect();
  uint64_t aboveBaseline(uint64_t residentBytes) const;
  [[noreturn]] void convict(Verdict verdict, uint64_t observedBytes);

  Process& self_;
  const Engine& engine_;
  os::Ringer ringer_;
  std::atomic<Id> call_ = 0;
  std::atomic<uint64_t> requestBytes_ = 0, deadlineNs_ = 0, baselineBytes_ = 0, armings_ = 0;
  /** Resident memory when the interrupt that is outstanding was asked for, or 0. */
  std::atomic<uint64_t> interruptAskedAtBytes_ = 0;
  std::atomic<uint64_t> interruptServedAtBytes_ = 0;
  std::atomic<bool> dozing_ = false;
  uint64_t lastRebaseCheckNs_ = 0;
  bool isCollecting_ = false;
  std::mutex mutex_;
  std::condition_variable alarm_;
  std::once_flag started_;
};

}  // namespace mobula
