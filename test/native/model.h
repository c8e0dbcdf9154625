// Reads bytes as operations, applies them to a store and to a naive model of it, and compares the two after each.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "support.h"

namespace mobula {

class Model {
 public:
  explicit Model(std::span<const uint8_t> input) : input_(input) {
    for (User& user : users_) user.peer = std::make_unique<Peer>(segment_);
  }

  void run() {
    static constexpr void (Model::* kSteps[])(User&) = {&Model::put,    &Model::put,     &Model::put,    &Model::submit,
                                                        &Model::submit, &Model::serve,   &Model::serve,  &Model::hold,
                                                        &Model::drop,   &Model::drop,    &Model::drop,   &Model::read,
                                                        &Model::spill,  &Model::reserve, &Model::disturb};
    while (!input_.empty()) {
      User& user = users_[choose(std::size(users_))];
      (this->*kSteps[choose(std::size(kSteps))])(user);
      compare();
    }
    for (User& user : users_) die(user);
    compare();
    CHECK(items_.empty());
    auditEmpty(segment_);
    node_.table.trim();
    CHECK(residentArenaBytes() == 0);
  }

 private:
  static constexpr uint64_t kCapacityBytes = 256 * 1024;

  struct Reference {
    Id id;
    /** 0 for the owner's handle. */
    Index hold;
    bool pins;
  };
  struct User {
    std::unique_ptr<Peer> peer;
    std::vector<Reference> references;
    uint64_t quotaBytes = 0, account = 0;
  };
  struct Item {
    uint64_t sizeBytes = 0, chargedBytes = 0, account = 0;
    std::vector<Id> mentions = {};
    bool absent = false, kept = false;
  };
  struct Call {
    Id id;
    User* caller;
    bool ordered;
    std::vector<Id> dependencies;
  };

  static uint64_t chargeOf(uint64_t sizeBytes) { return std::max<uint64_t>(32, (sizeBytes + 15) / 16 * 16); }

  size_t choose(size_t count) {
    if (input_.empty()) return 0;
    return std::exchange(input_, input_.subspan(1))[0] % count;
  }

  size_t chooseSize() {
    const size_t mantissa = choose(256);
    return 1 + (mantissa << choose(10)) / 2;
  }

  std::vector<Id> chooseIds(User& user) {
    std::vector<Id> ids(user.references.empty() ? 0 : choose(3));
    for (Id& id : ids) id = user.references[choose(user.references.size())].id;
    return ids;
  }

  Id chooseItem() { return items_.empty() ? 0 : std::next(items_.begin(), ptrdiff_t(choose(items_.size())))->first; }
  bool isPending(Id id) const { return std::ranges::count(calls_, id, &Call::id); }

  uint64_t usedBytes(std::optional<uint64_t> account = {}) const {
    uint64_t bytes = 0;
    for (const auto& [id, item] : items_) bytes += !account || item.account == account ? item.chargedBytes : 0;
    return bytes;
  }

  uint64_t reservedBytes() const {
    uint64_t bytes = 0;
    for (const User& user : users_) bytes += user.quotaBytes ? user.quotaBytes - usedBytes(user.account) : 0;
    return bytes;
  }

  uint64_t residentArenaBytes() const {
    off_t bytes = 0, end = off_t(segment_.header.arenaOffset);
    for (off_t start; (start = lseek(segment_.fd(), end, SEEK_DATA)) >= 0; bytes += end - start) {
      end = lseek(segment_.fd(), start, SEEK_HOLE);
    }
    return uint64_t(bytes);
  }

  /** Only the sums can refuse an object, never fragmentation. */
  Refusal expectedRefusal(const User& user, uint64_t bytes) const {
    if (user.quotaBytes && usedBytes(user.account) + bytes > user.quotaBytes) return Refusal::QuotaFull;
    const bool fits = usedBytes() + bytes + (user.quotaBytes ? 0 : reservedBytes()) <= kCapacityBytes;
    return fits ? Refusal::None : Refusal::PoolFull;
  }

  void put(User& user) {
    Table& table = user.peer->table;
    const size_t sizeBytes = chooseSize();
    const Id id = user.peer->promise();
    const Refusal refusal = user.peer->fill(id, sizeBytes);
    CHECK(refusal == expectedRefusal(user, chargeOf(sizeBytes)) && !items_.contains(id));
    const Header& header = segment_.header;
    CHECK(!header.warmBytes || header.takenBytes + header.warmBytes <= kCapacityBytes);
    if (refusal != Refusal::None) {
      table.publish(table.at(id), Outcome::QuietError, {});
      return table.disown(id);
    }
    items_[id] = {sizeBytes, chargeOf(sizeBytes), user.quotaBytes ? user.account : 0, chooseIds(user)};
    table.publish(table.at(id), Outcome::Value, items_[id].mentions);
    user.references.push_back({id, 0, false});
  }

  void submit(User& user) {
    Call call = {0, &user, choose(2) == 1, {}};
    const std::vector<Id> ids = chooseIds(user);
    std::vector<Mention> mentions;
    for (const Id id : ids) {
      mentions.push_back({id, choose(4) > 0});
      if (mentions.back().isDependency) call.dependencies.push_back(id);
    }
    call.id = user.peer->submit(*queues_[call.ordered], mentions);
    items_[call.id].mentions = ids;
    calls_.push_back(call);
    user.references.push_back({call.id, 0, false});
  }

  bool canRun(const Call& call) const {
    for (const Call* earlier = calls_.data(); call.ordered && earlier != &call; earlier++) {
      if (earlier->ordered && earlier->caller == call.caller) return false;
    }
    return std::ranges::none_of(call.dependencies, [&](Id id) { return isPending(id); });
  }

  void finish(Peer& runner, Id id, size_t sizeBytes, Outcome outcome) {
    runner.settle(id, sizeBytes, {}, outcome);
    items_[id] = {sizeBytes, sizeBytes + 8 > kInlineBytes ? chargeOf(sizeBytes) : 0};
    std::erase_if(calls_, [&](const Call& call) { return call.id == id; });
  }

  void serve(User& user) {
    const bool ordered = choose(2);
    Entry* taken = user.peer->queues.take(*queues_[ordered], false);
    const Id id = taken ? node_.table.idOf(*taken) : 0;
    const auto isChoice = [&](const Call& call) {
      return call.ordered == ordered && canRun(call) && (!id || call.id == id);
    };
    CHECK(std::ranges::any_of(calls_, isChoice) == (id != 0));
    if (!id) return;
    CHECK(node_.table.mentionsOf(*taken, true) == items_[id].mentions);
    if (choose(4) == 0) user.peer->fill(id, 1000, Charge::Overdraft);
    finish(*user.peer, id, 1 + choose(128), Outcome::Value);
  }

  void cancel(Id id) {
    CHECK(!node_.queues.withdraw(id + (1 << kIndexBits)) && node_.queues.withdraw(id));
    finish(node_, id, 8, Outcome::QuietError);
  }

  void hold(User& user) {
    const Id id = chooseItem();
    if (!id) return;
    const bool pins = choose(2);
    const Index hold = user.peer->table.hold(id, pins ? HoldKind::View : HoldKind::Handle);
    CHECK(!hold == (pins && (isPending(id) || items_[id].absent)));
    CHECK((user.peer->table.watch(id) == Phase::Pending) == isPending(id));
    if (hold) user.references.push_back({id, hold, pins});
  }

  void drop(User& user) {
    if (user.references.empty()) return;
    const auto reference = user.references.begin() + ptrdiff_t(choose(user.references.size()));
    if (reference->hold) user.peer->table.release(reference->hold);
    else user.peer->table.disown(reference->id);
    user.references.erase(reference);
  }

  void read(User& user) {
    const Id id = chooseItem();
    if (!id || isPending(id)) return;
    if (items_[id].absent) CHECK(user.peer->table.read(id, {}).absent);
    else user.peer->verify(id, items_[id].sizeBytes);
    CHECK(node_.table.mentionsOf(node_.table.at(id), false) == items_[id].mentions);
  }

  void spill(User&) {
    const Id id = chooseItem();
    if (!id || items_[id].sizeBytes <= kInlineBytes) return;
    Item& item = items_[id];
    if (item.absent) node_.settle(id, item.sizeBytes);
    else if (!node_.table.evict(id)) return CHECK(isHeld(id, true));
    else CHECK(!isHeld(id, true));
    item = {item.sizeBytes, item.absent ? chargeOf(item.sizeBytes) : 0, 0, item.mentions, !item.absent, true};
  }

  void reserve(User& user) {
    user.quotaBytes = choose(3) * 32 * 1024;
    user.account = ++lastAccount_;
    user.peer->table.openAccount(user.quotaBytes);
  }

  void disturb(User& user) {
    const size_t how = choose(4);
    if (how == 0) die(user);
    else if (how == 1 || calls_.empty()) node_.table.trim();
    else cancel(calls_[choose(calls_.size())].id);
  }

  void die(User& user) {
    CHECK(node_.table.reap(user.peer->member.slot).empty());
    for (const Call& call : std::vector(calls_)) {
      if (call.caller == &user) cancel(call.id);
    }
    user = {std::make_unique<Peer>(segment_), {}};
  }

  bool isHeld(Id id, bool byPin) const {
    for (const User& user : users_) {
      for (const Reference& reference : user.references) {
        if (reference.id == id && (reference.pins || !byPin)) return true;
      }
    }
    return !byPin &&
           std::ranges::any_of(items_, [&](const auto& item) { return std::ranges::count(item.second.mentions, id); });
  }

  void compare() {
    const auto isGarbage = [&](const auto& item) { return !isPending(item.first) && !isHeld(item.first, false); };
    for (auto item = items_.end(); (item = std::ranges::find_if(items_, isGarbage)) != items_.end();
         items_.erase(item)) {
      if (item->second.kept) CHECK(node_.table.find(item->first) && node_.table.discard(item->first));
      CHECK(!node_.table.find(item->first));
    }
    for (const auto& [id, item] : items_) CHECK(node_.table.find(id) && !node_.table.discard(id));
    CHECK(segment_.header.usedBytes == usedBytes() && segment_.header.reservedBytes == reservedBytes());
    audit(segment_);
  }

  std::span<const uint8_t> input_;
  Segment segment_{Segment::create(kCapacityBytes, 1 << 16)};
  Peer node_{segment_, true};
  Queue* queues_[2] = {&node_.openQueue("unordered", false), &node_.openQueue("ordered", true)};
  User users_[3];
  std::map<Id, Item> items_;
  /** Those that are queued, oldest first. */
  std::vector<Call> calls_;
  uint64_t lastAccount_ = 0;
};

}  // namespace mobula
