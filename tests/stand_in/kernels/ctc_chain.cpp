#include "../device.h"

namespace {
#include "../../../src/score/ctc/cuda/chain.cu"

OFFER(chain_loss_f32);
OFFER(chain_loss_f16);
OFFER(chain_loss_bf16);
}  // namespace
