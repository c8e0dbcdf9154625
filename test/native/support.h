// Plain checks, a runner, and a stand-in for a process.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "../../native/table.h"

#define CHECK(condition) ((condition) ? void() : mobula::fail(#condition, __FILE__, __LINE__))

namespace mobula {

/** Aborts, since the store may be locked or corrupt, and since that is what libFuzzer listens for. */
[[noreturn]] inline void fail(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

struct Test {
  std::string name;
  std::function<void()> run;
};

/** Runs each test in a process of its own, and prints `ok` or `not ok` for it. */
int runTests(const std::vector<Test>& tests);

/** Recomputes every derived structure of a store that is at rest. */
void audit(const Segment& segment);
/** The same, and requires that nothing but names, queues and cached entries is left. */
void auditEmpty(const Segment& segment);

struct Peer {
  explicit Peer(const Segment& segment, bool isNode = false) : member(segment, isNode) {}

  static std::vector<std::byte> patternOf(Id id, size_t sizeBytes) {
    return std::vector<std::byte>(sizeBytes, std::byte(id * 31 + (id >> kIndexBits)));
  }

  Refusal fill(Id id, size_t sizeBytes, Charge charge = Charge::Quota) {
    const Refusal refusal = table.allocate(table.at(id), sizeBytes, uint32_t(sizeBytes), charge);
    if (refusal == Refusal::None) table.write(table.at(id), 0, patternOf(id, sizeBytes));
    return refusal;
  }

  void settle(Id id, size_t sizeBytes = 8, const std::vector<Id>& contents = {}, Outcome outcome = Outcome::Value) {
    CHECK(fill(id, sizeBytes, Charge::Overdraft) == Refusal::None);
    table.publish(table.at(id), outcome, contents);
  }

  Id promise() { return table.idOf(table.create({Role::Object, 0, 0})); }

  Id put(size_t sizeBytes, const std::vector<Id>& contents = {}) {
    const Id id = promise();
    CHECK(fill(id, sizeBytes) == Refusal::None);
    table.publish(table.at(id), Outcome::Value, contents);
    return id;
  }

  void verify(Id id, size_t sizeBytes) {
    std::vector<std::byte> bytes(sizeBytes);
    const Reading reading = table.read(id, bytes);
    CHECK(reading.streamBytes == sizeBytes && !reading.pin);
    CHECK(!memcmp(bytes.data(), patternOf(id, sizeBytes).data(), sizeBytes));
  }

  Queue& openQueue(std::string_view name, bool ordered) {
    Index hold;
    return member.segment.queues[table.at(table.intern(name, Role::Queue, ordered, kNodeSlot, hold)).queue];
  }

  Id submit(Queue& queue, const std::vector<Mention>& mentions = {}, uint64_t argument = 0) {
    Entry& call = table.create({Role::Call, 0, 0}, member.segment.queues.indexOf(queue), {0, 0, 0, false, false, true},
                               std::as_bytes(std::span(&argument, 1)));
    const Id id = table.idOf(call);
    if (!mentions.empty()) table.mention(call, mentions);
    queues.push(call);
    return id;
  }

  Member member;
  Queues queues{member};
  Table table{member, queues};
};

}  // namespace mobula
