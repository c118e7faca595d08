#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/finish.cu"

OFFER(finish_chains);
OFFER(finish_graphs);
}  // namespace
