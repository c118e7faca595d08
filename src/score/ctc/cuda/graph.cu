// Forward-backward for general graphs in f32, with a block for each utterance that has no total yet.
// One that exceeds the range of f32 is left to finish.cu.

#include "forward_backward.cuh"

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE graph_loss(const GraphJob job) {
  Utterance& utterance = job.step.utterances[blockIdx.x];
  if (utterance.outcome != OPEN || !utterance.single_total.is_zero()) return;
  const GraphTrellis<float> trellis(job, utterance);
  if (!(trellis.max_log_growth() * (utterance.frames + 2) < Scaled<float>::MAX_LOG)) return;
  if (!job.step.peaks_fit_single(blockIdx.x, utterance.frames)) return;
  const Scaled<float> total =
      forward_backward<float>(job.step, trellis, utterance, utterance.single_segment_len);
  if (threadIdx.x == 0) utterance.single_total = total;
}
