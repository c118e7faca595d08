#include "device.h"

namespace {
#include "../../src/score/loss/loss.cu"

OFFER(loss_of_chains);
OFFER(loss_of_graphs);
OFFER(loss_gradient);
}  // namespace
