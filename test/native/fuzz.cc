// The libFuzzer target: any bytes are a run of the model.
#include "model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  mobula::Model({data, size}).run();
  return 0;
}
