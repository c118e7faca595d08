#include "../device.h"

namespace {
#include "../../../src/score/swoosh.cu"

OFFER_FOR_ALL_TYPES(swoosh);
OFFER_FOR_ALL_TYPES(swoosh_gradient);
}  // namespace
