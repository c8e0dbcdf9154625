// The methods that store, read and hold objects.
#include <algorithm>

#include "attachment.h"

namespace mobula {
namespace {

/** Half of Linux's default limit on a process's mappings. */
constexpr int kMaxViews = 32 * 1024;
std::atomic<int> viewCount;

struct View {
  std::shared_ptr<Attachment> attachment;
  std::byte* pages;
  uint64_t sizeBytes;
  Index hold;
};

void releaseView(napi_env, void*, void* hint) {
  const std::unique_ptr<View> view(static_cast<View*>(hint));
  os::unmap(view->pages, view->sizeBytes);
  if (Watchdog* watchdog = view->attachment->watchdog) watchdog->views.remove(view->pages);
  viewCount--;
  if (Client* client = view->attachment->client.get()) {
    const Member::Operation operation(client->member);
    client->table.release(view->hold);
  }
}

/** The caller has pinned the entry, or is filling it. */
std::span<std::byte> rangeOf(Client& client, Id id, uint64_t offset, uint64_t sizeBytes) {
  Entry& entry = client.table.at(id);
  if ((!entry.valueBytes && !entry.block) || offset > entry.size() || sizeBytes > entry.size() - offset) {
    throw std::out_of_range("The object has no such bytes");
  }
  return {client.segment.bytesOf(entry) + offset, sizeBytes};
}

Napi::Value makeView(Attachment& self, Client& client, Id id, uint64_t offset, uint64_t sizeBytes) {
  const auto start = uint64_t(rangeOf(client, id, offset, sizeBytes).data() - client.segment.base());
  const uint64_t leadBytes = start % os::pageBytes();
  std::byte* pages =
      viewCount < kMaxViews ? os::mapPrivate(client.segment.fd(), start - leadBytes, leadBytes + sizeBytes) : nullptr;
  if (!pages) return self.env.Undefined();
  viewCount++;
  auto* view = new View{self.shared_from_this(), pages, leadBytes + sizeBytes, client.table.hold(id, HoldKind::View)};
  napi_value buffer;
  NAPI_THROW_IF_FAILED(
      self.env, napi_create_external_arraybuffer(self.env, pages + leadBytes, sizeBytes, releaseView, view, &buffer),
      {});
  if (self.watchdog) self.watchdog->views.add(pages, view->sizeBytes, buffer);
  return {self.env, buffer};
}

void defineWriting(Methods& methods) {
  methods.define("create", [](Attachment&, Client& client, Role role, Index site) {
    return client.table.idOf(client.table.create({role, 0, site}));
  });
  methods.define("allocate", [](Attachment&, Client& client, Id id, uint64_t size, uint32_t stream, Charge charge) {
    return client.table.allocate(client.table.at(id), size, stream, charge);
  });
  methods.define("write", [](Attachment&, Client& client, Id id, uint64_t offset, std::span<std::byte> bytes) {
    client.table.write(client.table.at(id), offset, bytes);
  });
  methods.define("publish", [](Attachment&, Client& client, Id id, Outcome outcome, Napi::Value contents) {
    client.table.publish(client.table.at(id), outcome, listFromJs<Id>(contents));
  });
  methods.define("settle", [](Attachment& self, Client& client, Id id, uint32_t bytes, Outcome outcome, Charge charge) {
    const auto stream = self.writeBuffer.first(std::min<size_t>(bytes, self.writeBuffer.size()));
    return client.table.settle(client.table.at(id), stream, outcome, charge);
  });
  methods.define("intern",
                 [](Attachment& self, Client& client, std::string text, Role role, bool ordered, Slot listener) {
                   Index hold = 0;
                   const Id id = client.table.intern(text, role, ordered, listener, hold);
                   self.out[kOutHold] = hold;
                   return id;
                 });
  methods.define("openAccount", [](Attachment&, Client& client, uint64_t bytes) { client.table.openAccount(bytes); });
}

void defineReading(Methods& methods) {
  methods.define("phase", [](Attachment&, Client& client, Id id) { return client.table.phaseOf(id); });
  methods.define("read", [](Attachment& self, Client& client, Id id) {
    const Reading reading = client.table.read(id, self.readBuffer);
    self.out[kOutPhase] = double(reading.phase);
    self.out[kOutHold] = reading.pin;
    return reading.streamBytes;
  });
  methods.define("copy", [](Attachment&, Client& client, Id id, uint64_t offset, std::span<std::byte> into) {
    std::copy_n(rangeOf(client, id, offset, into.size()).data(), into.size(), into.data());
  });
  methods.define("view", [](Attachment& self, Client& client, Id id, uint64_t offset, uint64_t sizeBytes) {
    return makeView(self, client, id, offset, sizeBytes);
  });
  methods.define("fileOffset", [](Attachment&, Client& client, Id id) {
    return uint64_t(rangeOf(client, id, 0, 0).data() - client.segment.base());
  });
  methods.define("mentions", [](Attachment&, Client& client, Id id, bool inArguments) {
    return client.table.mentionsOf(client.table.at(id), inArguments);
  });
  methods.define("text", [](Attachment&, Client& client, Id idOrIndex) {
    return std::string(textOf(client.segment, client.segment.entries[indexOf(idOrIndex)]));
  });
}

}  // namespace

void defineObjectMethods(Methods& methods) {
  defineWriting(methods);
  defineReading(methods);
  methods.define("hold", [](Attachment&, Client& client, Id id, HoldKind kind) { return client.table.hold(id, kind); });
  methods.define("release", [](Attachment&, Client& client, Index hold) { client.table.release(hold); });
  methods.define("disown", [](Attachment&, Client& client, Id id) { client.table.disown(id); });
  methods.define("silence", [](Attachment&, Client& client, Id id) { client.table.silence(id); });
  methods.define("watch", [](Attachment&, Client& client, Id id) { return client.table.watch(id); });
}

}  // namespace mobula
