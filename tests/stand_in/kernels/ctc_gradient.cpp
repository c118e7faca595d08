#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/gradient.cu"

OFFER(gradient_f32);
OFFER(gradient_f16);
OFFER(gradient_bf16);
OFFER(gradient_f64);
}  // namespace
