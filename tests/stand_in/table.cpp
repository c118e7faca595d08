#include "device.h"

namespace {
#include "../../src/score/gpu/table.cu"

OFFER(table_fill);
}  // namespace
