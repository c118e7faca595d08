#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/shared_graph.cu"

OFFER(shared_graph_emissions);
OFFER(shared_graph_step);
OFFER(shared_graph_posteriors);
OFFER(shared_graph_totals);
}  // namespace
