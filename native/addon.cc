// The addon's entry: makes segments, attaches to them, and ties an attachment's doorbell to the event loop.
#include "attachment.h"

namespace mobula {
namespace {

void closeAtExit(void* attachment) { static_cast<Attachment*>(attachment)->close(); }

void onDoorbell(uv_poll_t* poll, int, int) {
  const auto attachment = static_cast<Attachment*>(poll->data)->shared_from_this();
  attachment->client->member.doorbell.drain();
  const Napi::HandleScope scope(attachment->env);
  try {
    attachment->onWake.MakeCallback(attachment->options.Value(), {}, *attachment->context);
  } catch (const Napi::Error& error) {
    napi_fatal_exception(attachment->env, error.Value());
  }
}

void listenForDoorbell(Attachment& attachment) {
  uv_loop_t* loop;
  napi_get_uv_event_loop(attachment.env, &loop);
  attachment.poll = new uv_poll_t;
  attachment.poll->data = &attachment;
  uv_poll_init(loop, attachment.poll, attachment.client->member.doorbell.fd());
  uv_poll_start(attachment.poll, UV_READABLE, onDoorbell);
  uv_unref(reinterpret_cast<uv_handle_t*>(attachment.poll));
  napi_add_env_cleanup_hook(attachment.env, closeAtExit, &attachment);
}

Napi::Value attach(const Napi::CallbackInfo& info) {
  const auto options = info[0].As<Napi::Object>();
  const auto attachment = std::make_shared<Attachment>(info.Env());
  attachment->client = std::make_unique<Client>(fromJs<int>(options["fd"]), fromJs<bool>(options["isNode"]));
  attachment->writeBuffer = bytesOf(options["writeBuffer"]);
  attachment->readBuffer = bytesOf(options["readBuffer"]);
  attachment->out = options.Get("out").As<Napi::Float64Array>().Data();
  attachment->options = Napi::Persistent(options);
  attachment->onWake = Napi::Persistent(options.Get("onWake").As<Napi::Function>());
  attachment->context = std::make_unique<Napi::AsyncContext>(info.Env(), "mobula");
  listenForDoorbell(*attachment);

  auto object = Napi::Object::New(info.Env());
  object.AddFinalizer([attachment](Napi::Env, void*) { attachment->close(); }, static_cast<void*>(nullptr));
  object["slot"] = double(attachment->client->member.slot);
  object["close"] = Napi::Function::New(info.Env(), [attachment](const Napi::CallbackInfo&) { attachment->close(); });
  Methods methods(object, *attachment);
  defineObjectMethods(methods);
  defineCallMethods(methods);
  defineNodeMethods(methods);
  methods.define("keepAlive", [](Attachment& self, Client&, bool alive) {
    (alive ? uv_ref : uv_unref)(reinterpret_cast<uv_handle_t*>(self.poll));
  });
  return object;
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  const auto define = [&](const char* name, auto function) { exports[name] = Napi::Function::New(env, function); };
  using Info = const Napi::CallbackInfo&;
  define("attach", attach);
  define("createSegment", [](Info info) { return toJs(info.Env(), Segment::create(fromJs<uint64_t>(info[0]))); });
  define("adoptOrphans", [](Info) { os::adoptOrphans(); });
  define("dieWithParent", [](Info) { os::dieWithParent(); });
  define("leadProcessGroup", [](Info) { os::leadProcessGroup(); });
  define("endOrphan", [](Info info) { os::endOrphan(fromJs<int32_t>(info[0])); });
  define("punchPages",
         [](Info info) { os::punchPages(fromJs<int>(info[0]), fromJs<uint64_t>(info[1]), fromJs<uint64_t>(info[2])); });
  define("keepHeapWarm", [](Info) { os::keepHeapWarm(); });
  define("trimHeap", [](Info) { os::trimHeap(); });
  define("pageFaultCount", [](Info info) { return toJs(info.Env(), os::pageFaultCount()); });
  define("isUnwritten", [](Info info) {
    auto buffer = info[0].As<Napi::ArrayBuffer>();
    return toJs(info.Env(), os::writtenBytes(static_cast<std::byte*>(buffer.Data()), buffer.ByteLength()) == 0);
  });
  return exports;
}

}  // namespace

void Attachment::close() {
  if (!client) return;
  napi_remove_env_cleanup_hook(env, closeAtExit, this);
  uv_close(reinterpret_cast<uv_handle_t*>(poll),
           [](uv_handle_t* handle) { delete reinterpret_cast<uv_poll_t*>(handle); });
  options.Reset();
  onWake.Reset();
  // The watchdog's thread reads the segment for as long as the process lasts.
  if (watchdog) static_cast<void>(client.release());
  client.reset();
}

NODE_API_MODULE(mobula, initialize)

}  // namespace mobula
