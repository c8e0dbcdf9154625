// The methods by which the node manages workers and the store, and by which anyone surveys them.
#include <algorithm>

#include "attachment.h"

namespace mobula {
namespace {

std::optional<Record> describeEntry(Client& client, Id id) {
  auto txn = client.member.lockStore();
  Entry* entry = client.table.find(id);
  if (!entry) return std::nullopt;
  const State state = stateOf(*entry);
  const Index queue = peek(entry->queue);
  return Record()
      .set("id", id)
      .set("phase", state.phase)
      .set("role", entry->role)
      .set("owner", state.owner)
      .set("isReferenced", !isUnreferenced(*entry))
      .set("isAbsent", state.has(kAbsent))
      .set("isUnseen", state.has(kUnseen))
      .set("isBlocked", peek(entry->place) == Place::Blocked)
      .set("sizeBytes", entry->size())
      .set("streamBytes", entry->valueBytes ? entry->valueBytes : entry->streamBytes)
      .set("name", entry->name)
      .set("site", entry->site)
      .set("creatorPid", entry->creatorPid)
      .set("queue", queue ? peek(client.segment.queues[queue].id) : 0)
      .set("runner", peek(entry->runner))
      .set("attempt", peek(entry->attempt))
      .set("maxRetries", entry->maxRetries)
      .set("timeoutMs", entry->timeoutMs);
}

Record describeProcess(Process& process) {
  return Record()
      .set("pid", peek(process.pid))
      .set("running", peek(process.running))
      .set("call", peek(process.call))
      .set("callStartNs", peek(process.callStartNs))
      .set("verdict", peek(process.verdict))
      .set("verdictCall", peek(process.verdictCall))
      .set("observedBytes", peek(process.observedBytes))
      .set("quotaBytes", peek(process.quotaBytes))
      .set("quotaUsedBytes", peek(process.quotaUsedBytes))
      .set("finishedCalls", peek(process.spanCount));
}

template <typename Items, typename Describe>
std::vector<Record> describeAll(const Items& items, Describe describe) {
  std::vector<Record> records;
  for (const auto& item : items) describe(records.emplace_back(), item);
  return records;
}

void defineManagement(Methods& methods) {
  methods.define("grant", [](Attachment&, Client& client, Slot worker, Id queue) {
    client.queues.grant(worker, client.segment.queues[client.table.at(queue).queue]);
  });
  methods.define("recall", [](Attachment&, Client& client, Slot worker, Recall when) {
    return client.queues.recall(worker, when);
  });
  methods.define("hasLease", [](Attachment&, Client& client, Slot worker) {
    return peek(client.segment.process(worker).queue) != 0;
  });
  methods.define("isLending", [](Attachment&, Client& client, Slot worker) {
    Process& process = client.segment.process(worker);
    process.lendingSeen = false;
    return process.lendingSeen = process.lending.load();
  });
  methods.define("setContended",
                 [](Attachment&, Client& client, bool contended) { client.segment.header.contended = contended; });
  methods.define("reap", [](Attachment&, Client& client, Slot dead) { return client.table.reap(dead); });
  methods.define("evict", [](Attachment&, Client& client, Id id) { return client.table.evict(id); });
  methods.define("keep", [](Attachment&, Client& client, Id id) { client.table.keep(id); });
  methods.define("markAbsent", [](Attachment&, Client& client, Id id, uint64_t sizeBytes, uint32_t streamBytes) {
    client.table.markAbsent(id, sizeBytes, streamBytes);
  });
  methods.define("discard", [](Attachment&, Client& client, Id id) { return client.table.discard(id); });
  methods.define("setAlarm", [](Attachment&, Client& client, uint64_t bytes) { client.table.setAlarm(bytes); });
  methods.define("trim", [](Attachment&, Client& client) { client.table.trim(); });
}

void defineSurveys(Methods& methods) {
  methods.define("usage", [](Attachment&, Client& client) {
    Header& header = client.segment.header;
    auto txn = client.member.lockStore();
    return Record()
        .set("capacityBytes", header.capacityBytes)
        .set("usedBytes", header.usedBytes)
        .set("reservedBytes", header.reservedBytes)
        .set("warmBytes", header.warmBytes)
        .set("clock", header.clock);
  });
  methods.define("countObjects", [](Attachment&, Client& client) { return client.census.countObjects(); });
  methods.define("survey", [](Attachment&, Client& client, Survey which, Id parent, uint64_t limit) {
    return client.census.survey(which, parent, limit);
  });
  methods.define("describe", [](Attachment&, Client& client, Id id) { return describeEntry(client, id); });
  methods.define("holdsOn", [](Attachment&, Client& client, Napi::Value ids) {
    return describeAll(client.census.holdsOn(listFromJs<Id>(ids)), [](Record& record, const HoldRecord& hold) {
      record.set("target", hold.target).set("kind", std::max(hold.kind, HoldKind::Handle)).set("holder", hold.holder);
    });
  });
  methods.define("holdTotals", [](Attachment&, Client& client) {
    return describeAll(client.census.holdTotals(), [](Record& record, const HoldTotal& total) {
      record.set("pid", total.pid).set("kind", total.kind).set("count", total.count).set("bytes", total.bytes);
    });
  });
  methods.define("objectTotals", [](Attachment&, Client& client) {
    return describeAll(client.census.objectTotals(), [](Record& record, const auto& item) {
      const auto& [group, total] = item;
      record.set("role", group.role)
          .set("name", group.name)
          .set("site", group.site)
          .set("creatorPid", group.creatorPid)
          .set("sizeBits", group.sizeBits)
          .set("isAbsent", group.isAbsent)
          .set("kind", group.kind)
          .set("holderPid", group.holderPid)
          .set("count", total.count)
          .set("bytes", total.bytes);
    });
  });
  methods.define("callTotals", [](Attachment&, Client& client) {
    return describeAll(client.census.callTotals(), [](Record& record, const auto& item) {
      record.set("example", item.second.example).set("count", item.second.count);
    });
  });
  methods.define("pids", [](Attachment&, Client& client) {
    std::vector<Id> pids(client.segment.header.lastSlot + 1U);
    for (Slot slot = kNodeSlot; slot < pids.size(); slot++) pids[slot] = Id(peek(client.segment.process(slot).pid));
    return pids;
  });
  methods.define("process",
                 [](Attachment&, Client& client, Slot slot) { return describeProcess(client.segment.process(slot)); });
  methods.define("history", [](Attachment&, Client& client, Slot slot) {
    Process& process = client.segment.process(slot);
    const std::span spans(process.history, std::min<uint64_t>(peek(process.spanCount), kHistorySpans));
    return describeAll(spans, [](Record& record, const Span& span) {
      record.set("name", span.name).set("startNs", span.startNs).set("durationUs", span.durationUs);
    });
  });
}

}  // namespace

void defineNodeMethods(Methods& methods) {
  defineManagement(methods);
  defineSurveys(methods);
}

}  // namespace mobula
