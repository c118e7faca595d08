#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/check.cu"

OFFER(check_targets);
}  // namespace
