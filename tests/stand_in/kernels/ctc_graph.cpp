#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/graph.cu"

OFFER(graph_loss);
}  // namespace
