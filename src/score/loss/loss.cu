// The forward-backward algorithm with a block for each utterance, and the gradient.
//
// Threads stride over rows in global memory, so a graph may have any size. Every sum has a fixed
// order, and there are no atomics.

#include "scaled.cuh"

struct LossJob {
  Table table;            // Its values become the posteriors.
  const Scaled* weights;  // Of the terms of general graphs.
  char* work;
  double* totals;  // The log of each utterance's sum of paths.
  void* losses;    // The same negated, in the type of the scores, unless this is null.
  u64 goes_back;
};

// A trellis steps a row over one frame, and ends each step with a barrier. `emitted` has the frame's
// probability for each column. Going back, it also multiplies `record` by the paths that lie ahead.
struct ChainTrellis {
  Chain chain;

  __device__ ChainTrellis(PlanReader& plan, const Scaled*) : chain(plan) {}
  __device__ u32 len() const { return chain.states(); }
  __device__ u32 emitters() const { return chain.states(); }

  __device__ void start(Scaled* row) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      row[state] = state == 0 ? Scaled::one() : Scaled::zero();
    }
    __syncthreads();
  }

  __device__ void forward(const Scaled* before, Scaled* row, const Scaled* emitted) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      Scaled sum = state > 0 ? before[state - 1] : Scaled::zero();
      if (chain.loops(state)) sum = sum + before[state];
      if (chain.skips_to(state)) sum = sum + before[state - 2];
      row[state] = (sum * emitted[chain.columns[state]]).normalized();
    }
    __syncthreads();
  }

  __device__ Scaled total(const Scaled* last) const {
    return len() > 1 ? last[len() - 1] + last[len() - 2] : last[0];
  }

  // `after` is null at the last frame.
  __device__ void backward(const Scaled* after, Scaled* row, const Scaled* emitted,
                           Scaled* record) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      Scaled sum = state + 2 >= len() ? Scaled::one() : Scaled::zero();
      if (after) {
        sum = state + 1 < len() ? after[state + 1] : Scaled::zero();
        if (chain.loops(state)) sum = sum + after[state];
        if (state + 2 < len() && chain.skips_to(state + 2)) sum = sum + after[state + 2];
      }
      record[state] = record[state] * sum;
      row[state] = (sum * emitted[chain.columns[state]]).normalized();
    }
    __syncthreads();
  }
};

// The terms of each vertex in one direction, as network.rs has them.
struct Terms {
  Array starts;
  Array sources;
  const Scaled* weights;

  __device__ Terms(PlanReader& plan, const Scaled* all_weights)
      : starts(plan.next()), sources(plan.next()), weights(all_weights + plan.next()[0]) {}

  // `earlier` is null in the first step.
  __device__ Scaled sum(u32 vertex, const Scaled* row, const Scaled* earlier) const {
    const u32 vertices = starts.len - 1;
    Scaled sum = Scaled::zero();
    for (u32 term = starts[vertex]; term < starts[vertex + 1]; ++term) {
      const u32 source = sources[term];
      if (source < vertices) {
        sum = sum + row[source] * weights[term];
      } else if (source < 2 * vertices) {
        if (earlier) sum = sum + earlier[source - vertices] * weights[term];
      } else if (!earlier) {
        sum = sum + weights[term];
      }
    }
    return sum;
  }
};

struct GeneralTrellis {
  Array node_columns;
  Array level_starts;
  Terms incoming;
  Terms outgoing;
  Terms ends;  // The final states, with no starts.

  __device__ GeneralTrellis(PlanReader& plan, const Scaled* weights)
      : node_columns(plan.next()),
        level_starts(plan.next()),
        incoming(plan, weights),
        outgoing(plan, weights),
        ends(plan, weights) {}
  __device__ u32 len() const { return level_starts[level_starts.len - 1]; }
  __device__ u32 emitters() const { return node_columns.len; }

  __device__ void start(Scaled* row) const { forward(nullptr, row, nullptr); }

  __device__ void forward(const Scaled* before, Scaled* row, const Scaled* emitted) const {
    for (u32 level = 0; level + 1 < level_starts.len; ++level) {
      for (u32 v = level_starts[level] + threadIdx.x; v < level_starts[level + 1]; v += blockDim.x) {
        const Scaled sum = incoming.sum(v, row, before);
        row[v] = (level == 0 && before ? sum * emitted[node_columns[v]] : sum).normalized();
      }
      __syncthreads();
    }
  }

  __device__ Scaled total(const Scaled* last) const {
    Scaled sum = Scaled::zero();
    for (u32 end = 0; end < ends.sources.len; ++end) {
      sum = sum + last[ends.sources[end]] * ends.weights[end];
    }
    return sum;
  }

  __device__ void backward(const Scaled* after, Scaled* row, const Scaled* emitted,
                           Scaled* record) const {
    for (u32 level = level_starts.len - 1; level-- > 0;) {
      for (u32 v = level_starts[level] + threadIdx.x; v < level_starts[level + 1]; v += blockDim.x) {
        const Scaled sum = outgoing.sum(v, row, after);
        if (level == 0) record[v] = record[v] * sum;
        row[v] = (level == 0 ? sum * emitted[node_columns[v]] : sum).normalized();
      }
      __syncthreads();
    }
  }
};

template <typename Trellis>
struct ForwardBackward {
  const LossJob& job;
  const Utterance& utterance;
  const Trellis trellis;
  const Array column_starts;  // Into `column_emitters`.
  const Array column_emitters;
  const u32 len;
  Scaled* const checkpoints;
  Scaled* const ahead;  // Two rows, in turn.
  Scaled* const records;
  Scaled* const emitted;

  __device__ ForwardBackward(const LossJob& job, const Utterance& utterance, PlanReader plan,
                             Work work)
      : job(job),
        utterance(utterance),
        trellis(plan, job.weights),
        column_starts(plan.next()),
        column_emitters(plan.next()),
        len(trellis.len()),
        checkpoints(work.take<Scaled>(u64(count_segments(utterance) + 1) * len)),
        ahead(work.take<Scaled>(u64(2) * len)),
        records(work.take<Scaled>(u64(utterance.segment_len) * len)),
        emitted(work.take<Scaled>(u64(utterance.segment_len) * utterance.columns)) {}

  __device__ double* values(u32 frame) const {
    return job.table.values + utterance.first_value + u64(frame) * utterance.columns;
  }

  __device__ void forward(u32 segment, u32 first, u32 frames) {
    for (u64 at = threadIdx.x; at < u64(frames) * utterance.columns; at += blockDim.x) {
      emitted[at] = Scaled::from_log(values(first)[at]);
    }
    __syncthreads();
    const Scaled* before = checkpoints + u64(segment) * len;
    for (u64 frame = 0; frame < frames; ++frame) {
      trellis.forward(before, records + frame * len, emitted + frame * utterance.columns);
      before = records + frame * len;
    }
    copy_row(checkpoints + u64(segment + 1) * len, before, len);
  }

  __device__ bool turn(u32 segments) {
    if (threadIdx.x == 0) report(job, trellis.total(checkpoints + u64(segments) * len).to_log());
    __syncthreads();
    return job.goes_back && job.totals[blockIdx.x] > -infinity();
  }

  __device__ void backward(u32 first, u32 frames) {
    for (u64 frame = frames; frame-- > 0;) {
      const u64 turn = (first + frame) % 2;
      const bool is_last = first + frame + 1 == utterance.frames;
      trellis.backward(is_last ? nullptr : ahead + (1 - turn) * len, ahead + turn * len,
                       emitted + frame * utterance.columns, records + frame * len);
    }
    for (u32 frame = threadIdx.x / WARP; frame < frames; frame += blockDim.x / WARP) {
      write_posteriors(records + u64(frame) * len, values(first + frame));
    }
    __syncthreads();
  }

  // A warp sums the paths through each column's emitters, and divides by the frame's own total.
  __device__ void write_posteriors(const Scaled* through, double* posteriors) const {
    const u32 lane = threadIdx.x % WARP;
    double largest = -infinity(), total = 0;
    for (u32 emitter = lane; emitter < trellis.emitters(); emitter += WARP) {
      largest = fmax(largest, through[emitter].exponent);
    }
    largest = warp_max(largest);
    for (u32 column = lane; column < utterance.columns; column += WARP) {
      double share = 0;
      for (u32 at = column_starts[column]; at < column_starts[column + 1]; ++at) {
        share += through[column_emitters[at]].relative_to(largest);
      }
      posteriors[column] = share;
      total += share;
    }
    total = warp_sum(total);
    for (u32 column = lane; column < utterance.columns; column += WARP) {
      posteriors[column] = total > 0 ? posteriors[column] / total : 0;
    }
  }

  __device__ static void report(const LossJob& job, double total) {
    job.totals[blockIdx.x] = total;
    if (!job.losses) return;
    if (job.table.is_double) {
      static_cast<double*>(job.losses)[blockIdx.x] = 0 - total;
    } else {
      static_cast<float*>(job.losses)[blockIdx.x] = float(0 - total);
    }
  }

  __device__ static void run(const LossJob& job) {
    const Utterance utterance = job.table.utterances[blockIdx.x];
    if (utterance.invalid) {
      if (threadIdx.x == 0) report(job, not_a_number());
      return;
    }
    PlanReader plan = {job.table.words + utterance.plan};
    plan.next();  // The labels.
    ForwardBackward kernel(job, utterance, plan, Work{job.work + utterance.first_work});
    kernel.trellis.start(kernel.checkpoints);
    sweep(kernel, utterance);
  }
};

extern "C" __global__ void __launch_bounds__(MAX_THREADS) loss_of_chains(const LossJob job) {
  ForwardBackward<ChainTrellis>::run(job);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) loss_of_graphs(const LossJob job) {
  ForwardBackward<GeneralTrellis>::run(job);
}

struct GradientJob {
  Table table;  // With posteriors for values.
  const double* totals;
  const void* weights;  // One for each utterance, in the type of the scores.
  void* gradient;
  u64 time_first;
};

template <typename T>
__device__ inline void write_gradient(const GradientJob& job, u32 index, u32 frame, T* out) {
  const Table& table = job.table;
  const Utterance& utterance = table.utterances[index];
  const u32 lane = threadIdx.x % WARP;
  const double total = frame < utterance.frames ? job.totals[index] : -infinity();
  if (!(total > -infinity())) {
    const T value = total == -infinity() ? 0 : T(not_a_number());
    for (u32 label = lane; label < table.classes; label += WARP) out[label] = value;
    return;
  }

  const T weight = static_cast<const T*>(job.weights)[index];
  const Frame summary = table.frames[utterance.first_frame + frame];
  const FrameScores<T> scores(table, index, frame);
  const T peak = T(summary.peak), scale = weight * exp(T(-summary.log_sum));
  for (u32 label = lane; label < table.classes; label += WARP) {
    out[label] = table.logits ? scale * exp(scores[label] - peak) : 0;
  }
  __syncwarp();

  const Array labels = PlanReader{table.words + utterance.plan}.next();
  const double* posteriors = table.values + utterance.first_value + u64(frame) * labels.len;
  for (u32 column = lane; column < labels.len; column += WARP) {
    if (labels[column] != WILDCARD) out[labels[column]] -= weight * T(posteriors[column]);
  }
  __syncwarp();
  if (lane == 0 && labels[labels.len - 1] == WILDCARD) {
    out[summary.best_class] -= weight * T(posteriors[labels.len - 1]);
  }
}

// A warp writes each row of the gradient.
extern "C" __global__ void loss_gradient(const GradientJob job) {
  const u32 row = warp_in_grid(), count = job.table.count, frames = job.table.padded_frames;
  if (row >= count * frames) return;
  const u32 index = job.time_first ? row % count : row / frames;
  const u32 frame = job.time_first ? row / count : row % frames;
  const u64 first = u64(row) * job.table.classes;
  if (job.table.is_double) {
    write_gradient(job, index, frame, static_cast<double*>(job.gradient) + first);
  } else {
    write_gradient(job, index, frame, static_cast<float*>(job.gradient) + first);
  }
}
