// The tests that run under the sanitizers. ThreadSanitizer leaves out those with one thread.
#include "threads.h"

#ifndef THREADS_ONLY
#include <random>

#include "cases.h"
#include "model.h"
#endif

using namespace mobula;

int main() {
  return runTests({
#ifndef THREADS_ONLY
      {"the store agrees with a naive model",
       [] {
         for (unsigned seed = 1; seed <= 12; seed++) {
           std::vector<uint8_t> input(2500);
           std::ranges::generate(input, std::mt19937(seed));
           Model(input).run();
         }
       }},
      {"a call waits behind its own caller's blocked calls, and no others", settleDependenciesInReverse},
      {"a sleeping worker is recalled at once, though a call waits for another", recallSleeper},
      {"holes between survivors never cause a refusal", fragmentArena},
#endif
      {"an inbox keeps each writer's order and loses no wake-up", [] { floodInbox(10'000, false); }},
      {"an inbox that overflows demands a resync, and works on", [] { floodInbox(12'000, true); }},
      {"each call in a contended queue settles once", [] { contendForQueue(false); }},
      {"a contended ordered queue keeps each caller's order", [] { contendForQueue(true); }},
  });
}
