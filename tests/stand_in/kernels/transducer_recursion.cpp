#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/recursion.cu"

OFFER_FOR_REALS(transducer);
}  // namespace
