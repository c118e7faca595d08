#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/hidden.cu"

OFFER_FOR_ALL_TYPES(hidden_rows);
OFFER_FOR_ALL_TYPES(hidden_gradient);
}  // namespace
