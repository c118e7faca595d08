#include "../device.h"

namespace {
#include "../../../src/score/transducer/recursion.cu"

OFFER(transducer_f32);
OFFER(transducer_f64);
}  // namespace
