// One JavaScript environment's attachment to a segment, and the glue that turns lambdas into its methods.
// src/store/native.ts declares and explains those methods.
#pragma once

#include <napi.h>
#include <uv.h>

#include <memory>
#include <optional>
#include <ranges>
#include <tuple>

#include "census.h"
#include "watchdog.h"

namespace mobula {

struct Client {
  Client(int fd, bool isNode) : segment(fd), member(segment, isNode) {}

  Segment segment;
  Member member;
  Queues queues{member};
  Table table{member, queues};
  Census census{member, table};
};

/** Where a method leaves what does not fit its one return value. */
enum Out : size_t {
  kOutPhase,
  kOutHold,
  kOutName,
  kOutQueue,
  kOutArgumentBytes,
  kOutAttempt,
  kOutRetriesLeft,
  kOutTimeoutMs,
  kOutStartNs,
  kOutBox,
  kOutSubmitFlags,
  kOutCount,
};

struct Attachment : std::enable_shared_from_this<Attachment> {
  explicit Attachment(Napi::Env environment) : env(environment) {}
  void close();

  Napi::Env env;
  /** Null once closed. Views outlive it. */
  std::unique_ptr<Client> client;
  std::span<std::byte> writeBuffer, readBuffer;
  double* out = nullptr;
  Napi::ObjectReference options;
  Napi::FunctionReference onWake;
  std::unique_ptr<Napi::AsyncContext> context;
  uv_poll_t* poll = nullptr;
  /** Whether another process wanted this core at the last spin. */
  bool sharesCore = false;
  /** Never freed, because its thread runs until the process ends. */
  Watchdog* watchdog = nullptr;
};

inline std::span<std::byte> bytesOf(Napi::Value value) {
  void* data = nullptr;
  size_t length = 0;
  NAPI_THROW_IF_FAILED(value.Env(), napi_get_buffer_info(value.Env(), value, &data, &length), {});
  return {static_cast<std::byte*>(data), length};
}

template <typename T>
T fromJs(Napi::Value value) {
  if constexpr (std::is_same_v<T, Napi::Value>) {
    return value;
  } else if constexpr (std::is_same_v<T, bool>) {
    return Napi::Boolean(value.Env(), value).Value();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return Napi::String(value.Env(), value).Utf8Value();
  } else if constexpr (std::is_same_v<T, std::span<std::byte>>) {
    return bytesOf(value);
  } else if constexpr (std::is_enum_v<T> || sizeof(T) <= 4) {
    return T(Napi::Number(value.Env(), value).Uint32Value());
  } else {
    return T(Napi::Number(value.Env(), value).Int64Value());
  }
}

/** The items of an array, or none for `undefined`. */
template <typename T>
std::vector<T> listFromJs(Napi::Value value) {
  std::vector<T> items;
  if (value.IsUndefined()) return items;
  const auto array = value.As<Napi::Array>();
  for (uint32_t index = 0, length = array.Length(); index < length; index++) items.push_back(fromJs<T>(array[index]));
  return items;
}

/** A plain object of numbers and booleans. V8 makes it only after the method, so no collection runs under a lock. */
struct Record {
  template <typename T>
  Record& set(const char* key, T value) {
    fields.push_back({key, double(value), std::is_same_v<T, bool>});
    return *this;
  }

  struct Field {
    const char* key;
    double value;
    bool isBoolean;
  };
  std::vector<Field> fields;
};

template <typename T>
Napi::Value toJs(Napi::Env env, const T& value) {
  if constexpr (std::is_same_v<T, bool> || std::is_base_of_v<Napi::Value, T> || std::is_same_v<T, std::string>) {
    return Napi::Value::From(env, value);
  } else if constexpr (std::is_same_v<T, std::optional<Record>>) {
    return value ? toJs(env, *value) : env.Undefined();
  } else if constexpr (std::is_same_v<T, Record>) {
    auto object = Napi::Object::New(env);
    for (const auto& field : value.fields) {
      object.Set(field.key, field.isBoolean ? toJs(env, field.value != 0) : toJs(env, field.value));
    }
    return object;
  } else if constexpr (std::ranges::range<T>) {
    auto array = Napi::Array::New(env, value.size());
    for (uint32_t index = 0; index < value.size(); index++) array[index] = toJs(env, value[index]);
    return array;
  } else {
    return Napi::Number::New(env, double(value));
  }
}

class Methods {
 public:
  Methods(Napi::Object object, Attachment& attachment) : object_(object), attachment_(attachment) {}

  /** The lambda takes the attachment, its client, and then the method's own arguments. */
  template <typename Lambda>
  void define(const char* name, Lambda) {
    napi_value function;
    const napi_callback callback = callbackFor<Lambda>(&Lambda::operator());
    napi_create_function(object_.Env(), name, NAPI_AUTO_LENGTH, callback, &attachment_, &function);
    object_.Set(name, function);
  }

 private:
  template <typename Lambda, typename Result, typename... Arguments>
  static napi_callback callbackFor(Result (Lambda::*)(Attachment&, Client&, Arguments...) const) {
    return [](napi_env env, napi_callback_info info) -> napi_value {
      size_t count = sizeof...(Arguments);
      napi_value values[sizeof...(Arguments) + 1];
      void* data;
      napi_get_cb_info(env, info, &count, values, nullptr, &data);
      auto& attachment = *static_cast<Attachment*>(data);
      const auto call = [&]<size_t... Position>(std::index_sequence<Position...>) {
        if (!attachment.client) throw std::logic_error("The store is closed");
        const Member::Operation operation(attachment.client->member);
        return Lambda{}(attachment, *attachment.client, fromJs<Arguments>({env, values[Position]})...);
      };
      try {
        if constexpr (std::is_void_v<Result>) call(std::index_sequence_for<Arguments...>{});
        else return toJs(env, call(std::index_sequence_for<Arguments...>{}));
      } catch (const std::exception& error) {
        napi_throw_error(env, "MOBULA_NATIVE", error.what());
      }
      return nullptr;
    };
  }

  Napi::Object object_;
  Attachment& attachment_;
};

void defineObjectMethods(Methods& methods);
void defineCallMethods(Methods& methods);
void defineNodeMethods(Methods& methods);

}  // namespace mobula
