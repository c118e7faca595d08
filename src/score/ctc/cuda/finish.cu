// The last kernel of a loss, with a block for each utterance. It falls back to f64 where the f32
// kernel left no total, and writes the losses.

#include "forward_backward.cuh"

// The sum of the frames' log scaling factors. NaN means an invalid score.
template <typename Real>
__device__ inline double sum_peaks(const Step& step, u32 frames) {
  const Summary<Real>* const summaries = step.summaries_of<Real>(blockIdx.x);
  double sum = 0;
  for (u32 frame = threadIdx.x; frame < frames; frame += blockDim.x) {
    const Summary<Real> summary = summaries[frame];
    sum += step.logits && summary.peak == summary.peak ? -summary.log_sum : summary.peak;
  }
  return block_sum(sum);
}

__device__ inline double loss_of(const Step& step, double total) {
  return step.zero_infinity && total == -infinity<double>() ? 0 : 0 - total;
}

__device__ inline void write_loss(const Step& step, u32 at, double loss) {
  if (threadIdx.x != 0 || !step.losses) return;
  if (step.scores.type == F64) {
    static_cast<double*>(step.losses)[at] = loss;
  } else {
    static_cast<float*>(step.losses)[at] = float(loss);
  }
}

__device__ inline void reduce(const Step& step) {
  const volatile double* const totals = step.totals;  // Other blocks wrote them.
  const u32 count = step.scores.utterances;
  double sum = count == 0 && step.reduction == MEAN ? not_a_number<double>() : 0;
  for (u32 index = threadIdx.x; index < count; index += blockDim.x) {
    sum += loss_of(step, totals[index]) / step.divisor<double>(index);
  }
  write_loss(step, 0, block_sum(sum));
}

// `single_outcome` is the data that the f32 kernel leaves.
template <typename Trellis, typename Job>
__device__ __forceinline__ void finish(const Job& job, Outcome single_outcome) {
  const Step& step = job.step;
  if (step.scores.utterances == 0) return reduce(step);

  const Utterance utterance = step.utterances[blockIdx.x];
  double total = step.scores.type == F64 ? sum_peaks<double>(step, utterance.frames)
                                         : sum_peaks<float>(step, utterance.frames);
  Outcome outcome = NO_PATH;
  if (utterance.outcome == INVALID || total != total) {
    outcome = INVALID;
  } else if (!utterance.single_total.is_zero()) {
    total += to_log(utterance.single_total);
    outcome = single_outcome;
  } else if (utterance.outcome == OPEN && total > -infinity<double>()) {
    const Trellis trellis(job, utterance);
    total += to_log(forward_backward<double>(step, trellis, utterance, utterance.double_segment_len));
    if (total > -infinity<double>()) outcome = POSTERIORS;
  }
  if (outcome == INVALID) total = not_a_number<double>();
  if (outcome == NO_PATH) total = -infinity<double>();

  if (threadIdx.x == 0) {
    step.utterances[blockIdx.x].outcome = outcome;
    step.totals[blockIdx.x] = total;
  }
  if (step.reduction == NONE) return write_loss(step, blockIdx.x, loss_of(step, total));

  // The block that finishes last sums all losses, so the order of the sum is fixed.
  __threadfence();
  const bool is_last = threadIdx.x == 0 && atomicAdd(step.finished, 1u) + 1 == gridDim.x;
  __threadfence();
  if (block_any(is_last)) reduce(step);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE finish_chains(const ChainJob job) {
  finish<ChainTrellis<double>>(job, RECORDS);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE finish_graphs(const GraphJob job) {
  finish<GraphTrellis<double>>(job, POSTERIORS);
}
