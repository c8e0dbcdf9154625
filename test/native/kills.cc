// Kills a real process at each step of each kind of operation, and requires that `reap` makes the store whole.
// A step is a basic block of the store's code, which is compiled with -fsanitize-coverage=trace-pc to report them.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "support.h"

using namespace mobula;

namespace {

long stepsLeft = 0;

/** What the node has made before the victim starts: three calls, of which the last two wait for the first. */
struct Scene {
  Segment segment{Segment::create(64 * 1024, 1 << 12)};
  Peer node{segment, true};
  Queue& queue = node.openQueue("calls", true);
  Queue& otherQueue = node.openQueue("other calls", false);
  Id object = node.put(300);
  Id first = node.submit(queue, {{object, true}});
  Id second = node.submit(queue, {{first, true}});
  Id third = node.submit(queue);
};

/** Prepares in the victim, and returns the operation in which it is to die. */
using Operation = std::function<void()>;
using Scenario = Operation (*)(Scene&, Peer&);

/** As the node does: a call that was running is tried again, and anything else that was claimed fails. */
void recover(Scene& scene, Slot dead) {
  Peer& node = scene.node;
  // The node may lease a worker out again before it hears of its death.
  if (!scene.segment.process(dead).queue) node.queues.grant(dead, scene.otherQueue);
  for (const Id id : node.table.reap(dead)) {
    Entry& orphan = node.table.at(id);
    const bool wasRunning = id == scene.first || id == scene.second;
    CHECK(wasRunning == (orphan.queue != 0));
    if (wasRunning && !orphan.unsettledDependencies) node.queues.retry(orphan, orphan.queue);
    else node.settle(id, 8, {}, Outcome::QuietError);
  }
  audit(scene.segment);
}

void finishAndCheck(Scene& scene) {
  Peer& node = scene.node;
  while (Entry* call = node.queues.take(scene.queue, false)) node.settle(node.table.idOf(*call));
  std::vector<Id> notices;
  while (const Id notice = node.member.nextNotice()) notices.push_back(notice);
  for (const Id id : {scene.first, scene.second, scene.third}) {
    CHECK(node.table.phaseOf(id) >= Phase::Value);
    CHECK(std::ranges::count(notices, id) || std::ranges::count(notices, kResync));
    node.table.silence(id);
    node.table.disown(id);
  }
  node.verify(scene.object, 300);
  node.table.disown(scene.object);
  for (const Id id : notices) node.table.discard(id);
  auditEmpty(scene.segment);
}

void killAtEachStep(Scenario scenario) {
  for (long step = 1;; step++) {
    Scene scene;
    const pid_t child = fork();
    if (child == 0) {
      Peer victim(scene.segment);
      const Operation operate = scenario(scene, victim);
      stepsLeft = step;
      {
        const Member::Operation operation(victim.member);
        operate();
      }
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0 || status == SIGKILL);
    recover(scene, kNodeSlot + 1);
    finishAndCheck(scene);
    if (status == 0) return CHECK(step > 10 && printf("# %ld kills\n", step - 1));
  }
}

/** Fills the victim's cache of entries, which would otherwise be most of every scenario's steps. */
void warmUp(Peer& victim) { victim.table.disown(victim.put(8)); }

Id claim(Scene& scene, Peer& victim) {
  victim.queues.grant(victim.member.slot, scene.queue);
  return victim.table.idOf(*victim.queues.claim());
}

const std::pair<const char*, Scenario> kScenarios[] = {
    {"fills its cache", [](Scene&, Peer& victim) -> Operation { return [&] { victim.promise(); }; }},
    {"puts within a quota",
     [](Scene& scene, Peer& victim) -> Operation {
       warmUp(victim);
       return [&] {
         victim.table.openAccount(8192);
         victim.put(5000, {scene.object, scene.first});
       };
     }},
    {"frees nested objects and trims",
     [](Scene& scene, Peer& victim) -> Operation {
       const Id inner = victim.put(5000, {scene.object}), outer = victim.put(9000, {inner});
       victim.table.disown(inner);
       return [&, outer] {
         victim.table.disown(outer);
         victim.table.trim();
       };
     }},
    {"holds, watches and releases",
     [](Scene& scene, Peer& victim) -> Operation {
       return [&] {
         victim.table.watch(scene.first);
         victim.table.release(victim.table.hold(scene.object, HoldKind::View));
       };
     }},
    {"opens a queue",
     [](Scene&, Peer& victim) -> Operation {
       warmUp(victim);
       return [&] { victim.openQueue(std::string(200, 'q'), false); };
     }},
    {"submits a call",
     [](Scene& scene, Peer& victim) -> Operation {
       warmUp(victim);
       return [&] { victim.submit(scene.queue, {{scene.object, false}, {scene.third, true}}); };
     }},
    {"claims a call and settles it",
     [](Scene& scene, Peer& victim) -> Operation {
       return [&] { victim.settle(claim(scene, victim), 200, {scene.object}); };
     }},
    {"fails a call that it withdrew",
     [](Scene& scene, Peer& victim) -> Operation {
       return [&] {
         CHECK(victim.queues.withdraw(scene.second));
         victim.settle(scene.second, 8, {}, Outcome::Error);
       };
     }},
    {"settles a private entry",
     [](Scene&, Peer& victim) -> Operation {
       const Id id = victim.table.idOf(victim.table.create({Role::Control, 0, 0}));
       return [&, id] {
         victim.table.watch(id);
         victim.settle(id);
         victim.table.disown(id);
       };
     }},
    {"ends its lease",
     [](Scene& scene, Peer& victim) -> Operation {
       victim.settle(claim(scene, victim));
       victim.queues.recall(victim.member.slot, Recall::AfterCall);
       return [&] { CHECK(!victim.queues.claim()); };
     }},
};

}  // namespace

extern "C" void __sanitizer_cov_trace_pc() {
  if (stepsLeft && --stepsLeft == 0) raise(SIGKILL);
}

int main() {
  std::vector<Test> tests;
  for (const auto& scenario : kScenarios) {
    tests.push_back(
        {std::string("a process may die while it ") + scenario.first, [&] { killAtEachStep(scenario.second); }});
  }
  return runTests(tests);
}
