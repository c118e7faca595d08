#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/tdt.cu"

OFFER_FOR_REALS(tdt);
}  // namespace
