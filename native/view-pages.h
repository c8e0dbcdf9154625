// Finds the pages that were copied into views which are now garbage.
//
// Node unmaps a collected view only when the event loop next turns, and until then its pages are nobody's.
#pragma once

#include <node_api.h>

#include <atomic>
#include <unordered_map>

#include "os.h"

namespace mobula {

/** Only `droppedBytes` may be called off the main thread. */
class ViewPages {
 public:
  explicit ViewPages(napi_env env) : env_(env) {}

  void add(const std::byte* pages, uint64_t sizeBytes, napi_value buffer) {
    View& view = views_[pages];
    view.sizeBytes = sizeBytes;
    napi_create_reference(env_, buffer, 0, &view.buffer);
  }

  void remove(const std::byte* pages) {
    const auto found = views_.find(pages);
    if (found == views_.end()) return;
    droppedBytes_ -= found->second.droppedBytes;
    napi_delete_reference(env_, found->second.buffer);
    views_.erase(found);
  }

  /** After a collection. */
  void findDropped() {
    for (auto& [pages, view] : views_) {
      napi_value buffer = nullptr;
      napi_get_reference_value(env_, view.buffer, &buffer);
      if (!buffer && !view.droppedBytes) droppedBytes_ += view.droppedBytes = os::writtenBytes(pages, view.sizeBytes);
    }
  }

  uint64_t droppedBytes() const { return droppedBytes_; }

 private:
  struct View {
    napi_ref buffer = nullptr;
    uint64_t sizeBytes = 0, droppedBytes = 0;
  };

  napi_env env_;
  std::unordered_map<const std::byte*, View> views_;
  std::atomic<uint64_t> droppedBytes_ = 0;
};

}  // namespace mobula
