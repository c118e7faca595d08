#include "../device.h"

namespace {
#include "../../../src/score/swoosh.cu"

OFFER(swoosh_f32);
OFFER(swoosh_f16);
OFFER(swoosh_bf16);
OFFER(swoosh_f64);
}  // namespace
