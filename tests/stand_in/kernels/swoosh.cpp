#include "../device.h"

namespace {
#include "../../../src/k2/swoosh.cu"

OFFER_FOR_ALL_TYPES(swoosh);
OFFER_FOR_ALL_TYPES(swoosh_gradient);
}  // namespace
