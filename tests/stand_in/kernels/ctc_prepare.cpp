#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/prepare.cu"

OFFER(prepare_chains);
OFFER(prepare_graphs);
}  // namespace
