#include "../device.h"

namespace {
#include "../../../src/score/transducer/joiner.cu"

OFFER(joiner_scores_f32);
OFFER(joiner_scores_f16);
OFFER(joiner_scores_bf16);
OFFER(joiner_scores_f64);
OFFER(joiner_gradient_f32);
OFFER(joiner_gradient_f16);
OFFER(joiner_gradient_bf16);
OFFER(joiner_gradient_f64);
}  // namespace
