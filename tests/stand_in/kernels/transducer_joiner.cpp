#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/joiner.cu"

OFFER_FOR_ALL_TYPES(joiner_rows);
OFFER_FOR_REALS(joiner_scores);
OFFER_FOR_ALL_TYPES(joiner_gradient);
}  // namespace
