// The addon as one translation unit, which compiles several times faster than its files do one by one.
#include "../addon.cc"

#include "../bind-calls.cc"
#include "../bind-node.cc"
#include "../bind-objects.cc"
#include "../watchdog.cc"
#include "store.cc"
