#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/pruning.cu"

OFFER_FOR_REALS(prune_ranges);
OFFER_FOR_ALL_TYPES(pick_rows);
OFFER_FOR_ALL_TYPES(sum_picks);
}  // namespace
