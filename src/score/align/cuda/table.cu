// Gathers the scores that each graph reads, with a warp for each frame. This is the only part of an
// alignment that reads all classes, and nothing in it waits for another frame.

#include "../../summary.cuh"
#include "table.cuh"

template <typename T, typename Real = typename Computed<T>::Real>
__device__ inline void fill_frame(const Table& table, u32 index, u32 frame) {
  Utterance& utterance = table.utterances[index];
  const FrameScores<T> scores = table.scores.at<T>(index, frame);
  const Array labels = PlanReader{table.words + utterance.plan}.next();
  const bool has_wildcard = labels.len > 0 && labels[labels.len - 1] == WILDCARD;
  const Summary<Real> summary = table.logits || has_wildcard
                                    ? summarize(scores, table.scores.classes, table.logits)
                                    : Summary<Real>{};

  bool valid = summary.peak < infinity<Real>();
  double* const row = table.values + utterance.first_value + u64(frame) * labels.len;
  for (u32 column = threadIdx.x % WARP; column < labels.len; column += WARP) {
    const bool is_wildcard = labels[column] == WILDCARD;
    double score = is_wildcard ? summary.peak : scores[labels[column]];
    valid &= score < infinity<double>();
    if (table.logits) score = (score - summary.peak) - summary.log_sum;
    row[column] = is_wildcard ? score - table.wildcard_penalty : score;
  }
  if (!valid) utterance.invalid = 1;  // Several threads may, but all write the same.
}

extern "C" __global__ void table_fill(const Table table) {
  const u32 row = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
  const u32 index = row / table.scores.frames, frame = row % table.scores.frames;
  if (index >= table.scores.utterances || frame >= table.utterances[index].frames) return;
  with_type(table.scores.type, [&](auto stored) { fill_frame<decltype(stored)>(table, index, frame); });
}
