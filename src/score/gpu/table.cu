// Gathers the scores that each graph reads, with a warp for each frame. This is the only part of a
// loss or an alignment that reads all classes, and nothing in it waits for another frame.

#include "table.cuh"

// All lanes get the summary. Its peak is NaN if a score is invalid.
template <typename T>
__device__ inline Frame summarize(const FrameScores<T>& scores, u32 classes, bool logits) {
  const u32 lane = threadIdx.x % WARP;
  const T unbounded = T(infinity());
  T own_peak = -unbounded;
  u32 own_best = lane, invalid = 0;
  for (u32 label = lane; label < classes; label += WARP) {
    const T score = scores[label];
    invalid |= !(score < unbounded);
    if (score > own_peak) {
      own_peak = score;
      own_best = label;
    }
  }
  const T peak = warp_max(own_peak);
  const u32 best = ~warp_max(own_peak == peak ? ~own_best : 0u);
  if (warp_max(invalid) || (logits && peak == -unbounded)) return {not_a_number(), 0, 0};
  if (!logits) return {peak, 0, best};

  // The peak's own 1 is kept apart: beside it, a confident frame's small terms would round away.
  T others = 0;
  for (u32 label = lane; label < classes; label += WARP) {
    if (label != best) others += exp(scores[label] - peak);
  }
  return {peak, log1p(double(warp_sum(others))), best};
}

template <typename T>
__device__ inline void fill_frame(const Table& table, u32 index, u32 frame) {
  Utterance& utterance = table.utterances[index];
  const FrameScores<T> scores(table, index, frame);
  const Array labels = PlanReader{table.words + utterance.plan}.next();
  const bool has_wildcard = labels.len > 0 && labels[labels.len - 1] == WILDCARD;
  const Frame summary =
      table.logits || has_wildcard ? summarize(scores, table.classes, table.logits) : Frame{};
  if (threadIdx.x % WARP == 0) table.frames[utterance.first_frame + frame] = summary;

  bool valid = summary.peak < infinity();
  double* const row = table.values + utterance.first_value + u64(frame) * labels.len;
  for (u32 column = threadIdx.x % WARP; column < labels.len; column += WARP) {
    const bool is_wildcard = labels[column] == WILDCARD;
    double score = is_wildcard ? summary.peak : scores[labels[column]];
    valid &= score < infinity();
    if (table.logits) score = (score - summary.peak) - summary.log_sum;
    row[column] = is_wildcard ? score - table.wildcard_penalty : score;
  }
  if (!valid) utterance.invalid = 1;  // Several threads may, but all write the same.
}

extern "C" __global__ void table_fill(const Table table) {
  const u32 index = warp_in_grid() / table.padded_frames;
  const u32 frame = warp_in_grid() % table.padded_frames;
  if (index >= table.count || frame >= table.utterances[index].frames) return;
  if (table.is_double) {
    fill_frame<double>(table, index, frame);
  } else {
    fill_frame<float>(table, index, frame);
  }
}
