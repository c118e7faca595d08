// Forward-backward in f32 over one large graph that all utterances share, such as LF-MMI's
// denominator. The batch is the inner axis, as in Kaldi's chain models.
//
// A lane is an utterance, and a *group* is the 32 utterances of a warp. So a term is read once for
// the group, and every access to a row is coalesced. One launch does one level of one frame, in both
// directions. Each row is scaled by a power of two, which rounds nothing and comes from a maximum,
// which has no order. So reruns give the same bits.
//
// A plain float cannot hold a state that is far below its row's peak. FLOOR is added to every value,
// and exceeds what underflow can take from it, so each is an upper bound. That also bounds the share
// of the total that the floors make up. If it may be more than a rounding error, the utterance is
// left to graph.cu, whose values have exponents of their own.

#include "graph.cuh"

constexpr u32 WARPS = 16;
// Scaling brings a row's peak to between TOP and twice that.
constexpr int TOP_EXPONENT = 64;
constexpr float TOP = 0x1p64f, FLOOR = 0x1p-61f;
// Below this, scaling would lift the underflow of a sum above FLOOR.
constexpr float LEAST_PEAK = 0x1p-1f;
constexpr int FRACTION_BITS = Scaled<float>::FRACTION_BITS, BIAS = Scaled<float>::BIAS;

// A value for each utterance of a group.
template <typename T>
struct Lanes {
  T values[WARP];

  __device__ T& own() { return values[threadIdx.x % WARP]; }
};

// Four terms of a vertex's sum. Spare ones have the weight 0.
struct FourTerms {
  Pack<u32, 4> sources;
  Pack<float, 4> weights;
};

// A warp's share of the terms of one vertex.
struct alignas(16) Task {
  // Those from `first` read the previous frame's row, and those from `split` the row being computed.
  u32 first, split, end;
  u32 warps;  // The first warp of a vertex has the number of its warps, and the others 0.
  u32 vertex;
  u32 column;
  float entry;  // The weight with which the first step enters the vertex.
  u32 unused;
};

// What one launch does in one direction.
struct Pass {
  u32 first_task;
  u32 blocks;  // For each group.
  int frame;   // The forward pass starts at -1.
  u32 is_second;  // Whether the other direction has been at this frame.
};

struct SharedGraphJob {
  GraphJob graph;
  const Task* tasks;
  const FourTerms* terms;
  // Each of these has a part for each group.
  Lanes<u32>* lengths;
  Lanes<float>* emissions;  // For each frame and column.
  Lanes<float>* rows;       // For each direction, parity of the frame, and vertex.
  Lanes<u32>* peaks;        // The bits of each row's, for each direction and frame from -1.
  Lanes<float>* products;   // Of alpha and beta, over TOP², for each frame and node.
  Lanes<float>* sums;       // Of each frame's products.
  Pass passes[2];
  u32 frames, vertices, nodes, columns;
  float least_sum;  // The floors are negligible in a frame whose sum is at least this.
  u32 unused;

  __device__ Lanes<float>* row(u32 group, bool is_backward, int frame) const {
    return rows + u64(4 * group + 2 * is_backward + (frame & 1)) * vertices;
  }

  __device__ u32& peak(u32 group, bool is_backward, int frame) const {
    return peaks[u64(2 * group + is_backward) * (frames + 2) + (frame + 1)].own();
  }

  __device__ u64 frame_index(u32 group, u32 frame) const { return u64(group) * frames + frame; }
};

__device__ inline u32 own_warp() { return threadIdx.x / WARP; }
__device__ inline u32 own_utterance(u32 group) { return group * WARP + threadIdx.x % WARP; }

// The power of two by which a row with this peak is too large.
__device__ inline int excess(u32 peak) { return int(peak >> FRACTION_BITS) - BIAS - TOP_EXPONENT; }

template <typename T>
__device__ inline T sum_over_warps(T value) {
  return reduce_over_warps(value, [](T a, T b) { return a + b; });
}

// A block for each group and frame. It transposes the probabilities, and clears the peaks.
extern "C" __global__ void shared_graph_emissions(const SharedGraphJob job) {
  const Step& step = job.graph.step;
  const u32 group = blockIdx.x / job.frames, frame = blockIdx.x % job.frames;
  const u32 index = own_utterance(group);
  const bool is_open = index < step.scores.utterances && step.utterances[index].outcome == OPEN;
  const u32 length = is_open ? step.utterances[index].frames : 0;
  if (own_warp() < 2) {
    const bool is_backward = own_warp();
    job.peak(group, is_backward, frame) = 0;
    if (frame == 0) job.peak(group, is_backward, is_backward ? int(job.frames) : -1) = 0;
  }
  if (own_warp() == 0 && frame == 0) job.lengths[group].own() = length;

  const u32* const labels = job.graph.words + job.graph.plans->column_labels;
  Lanes<float>* const out = job.emissions + job.frame_index(group, frame) * job.columns;
  // A warp takes adjacent columns, since each lane reads a row of its own.
  const u32 share = (job.columns + WARPS - 1) / WARPS, first = own_warp() * share;
  const float peak = frame < length ? step.summaries_of<float>(index)[frame].peak : 0;
  with_narrow_type(step.scores.type, [&](auto stored) {
    const auto scores = step.scores.at<decltype(stored)>(index, frame);
    for (u32 column = first; column < min(first + share, job.columns); ++column) {
      const u32 label = labels[column];
      const float log = frame < length && label != WILDCARD ? scores[label] - peak : 0;
      // A frame with an invalid score, or with no finite one, gets zeros and so falls back.
      out[column].own() = fmaxf(exp(log), 0);
    }
  });
}

__device__ __forceinline__ float weighted_sum(const FourTerms* terms, u32 first, u32 end,
                                              Lanes<float>* row) {
  // An index of 32 bits takes half the instructions.
  const float* const values = row->values;
  float sums[2] = {};
#pragma unroll 2
  for (u32 at = first; at < end; ++at) {
    const FourTerms four = terms[at];
#pragma unroll
    for (u32 term = 0; term < 4; ++term) {
      const float value = values[four.sources.values[term] * WARP + threadIdx.x % WARP];
      sums[term % 2] = fmaf(four.weights.values[term], value, sums[term % 2]);
    }
  }
  return sums[0] + sums[1];
}

extern "C" __global__ void __launch_bounds__(WARPS* WARP) shared_graph_step(const SharedGraphJob job) {
  const u32 forward_blocks = job.passes[0].blocks, blocks = forward_blocks + job.passes[1].blocks;
  const u32 group = blockIdx.x / blocks, block = blockIdx.x % blocks;
  const bool is_backward = block >= forward_blocks;
  const Pass pass = is_backward ? job.passes[1] : job.passes[0];
  const u32 first_warp = (is_backward ? block - forward_blocks : block) * WARPS;
  const Task task = job.tasks[pass.first_task + first_warp + own_warp()];

  // The backward pass of a shorter utterance starts later. Until then its lane holds rubbish.
  const int previous_frame = pass.frame + (is_backward ? 1 : -1);
  const bool is_first = is_backward ? previous_frame == int(job.lengths[group].own()) : pass.frame < 0;
  const u32 previous_peak = job.peak(group, is_backward, max(previous_frame, -1));
  const float scale = __int_as_float(u32(BIAS - excess(previous_peak)) << FRACTION_BITS);
  Lanes<float>* const row = job.row(group, is_backward, pass.frame);
  const float carried = weighted_sum(job.terms, task.first, task.split,
                                     job.row(group, is_backward, previous_frame));
  float sum = (is_first ? task.entry * TOP : carried * scale) +
              weighted_sum(job.terms, task.split, task.end, row);

  Lanes<float>* const partial = static_cast<Lanes<float>*>(dynamic_shared_memory());
  Lanes<float>* const values = partial + WARPS;
  partial[own_warp()].own() = sum;
  __syncthreads();
  float value = 0;
  if (task.warps > 0) {
    for (u32 other = 1; other < task.warps; ++other) sum += partial[own_warp() + other].own();
    const bool emits = task.vertex < job.nodes && pass.frame >= 0;
    const u64 frame = job.frame_index(group, pass.frame);
    value = fmaf(sum, emits ? job.emissions[frame * job.columns + task.column].own() : 1, FLOOR);
    row[task.vertex].own() = value;
    if (emits) {
      // An alpha includes its frame's probability, and a beta does not.
      float& product = job.products[frame * job.nodes + task.vertex].own();
      product = (is_backward ? sum : value) * (1 / TOP) * (pass.is_second ? product : 1);
    }
  }
  values[own_warp()].own() = value;
  __syncthreads();
  if (own_warp() > 0) return;
  for (u32 other = 1; other < WARPS; ++other) value = fmaxf(value, values[other].own());
  // The bits of positive floats have their order.
  atomicMax(&job.peak(group, is_backward, pass.frame), u32(__float_as_int(value)));
}

// A block for each group and frame. It normalises by the frame's own sum, so rounding errors cancel.
extern "C" __global__ void __launch_bounds__(WARPS* WARP)
    shared_graph_posteriors(const SharedGraphJob job) {
  constexpr u32 MANY_NODES = 64;
  constexpr float NEGLIGIBLE = 0x1p-60f;
  const u32 group = blockIdx.x / job.frames, frame = blockIdx.x % job.frames;
  const u32* const starts = job.graph.words + job.graph.plans->column_starts;
  const u32* const nodes = job.graph.words + job.graph.plans->column_nodes;
  Lanes<float>* const products = job.products + job.frame_index(group, frame) * job.nodes;
  const auto sum_nodes = [&](u32 first, u32 end, u32 stride) {
    float sum = 0;
#pragma unroll 4
    for (u32 at = first; at < end; at += stride) sum += products[nodes[at]].own();
    return sum;
  };
  const float sum = sum_over_warps(sum_nodes(own_warp(), job.nodes, WARPS));
  if (own_warp() == 0) job.sums[job.frame_index(group, frame)].own() = sum;
  const Step& step = job.graph.step;
  if (!step.gradient) return;

  const bool is_frame = frame < job.lengths[group].own();
  char* const data = step.work + (is_frame ? step.utterances[own_utterance(group)].data : 0);
  float* const out = reinterpret_cast<float*>(data) + u64(frame) * job.columns;
  const float scale = 1 / sum;
  for (u32 column = 0; column < job.columns; ++column) {
    // A warp sums a column, but all of them sum one with many nodes, such as the blank's.
    const u32 first = starts[column], end = starts[column + 1];
    const bool is_large = end - first > MANY_NODES, is_own = column % WARPS == own_warp();
    if (!is_large && !is_own) continue;
    const float posterior = scale * (is_large ? sum_over_warps(sum_nodes(first + own_warp(), end, WARPS))
                                              : sum_nodes(first, end, 1));
    if (is_own && is_frame) out[column] = posterior > NEGLIGIBLE ? posterior : 0;
  }
}

// A block for each group. It reports the total of each utterance whose floors are negligible.
extern "C" __global__ void shared_graph_totals(const SharedGraphJob job) {
  const u32 group = blockIdx.x, length = job.lengths[group].own();
  int exponent = 0, faults = 0;
  for (u32 frame = own_warp(); frame < length; frame += WARPS) {
    const u32 forward = job.peak(group, false, frame), backward = job.peak(group, true, frame);
    const bool holds = job.sums[job.frame_index(group, frame)].own() >= job.least_sum &&
                       __int_as_float(min(forward, backward)) >= LEAST_PEAK;
    faults += !holds;
    // The total is the first frame's sum, without the scaling of all that led to it.
    exponent += excess(frame == 0 ? job.peak(group, false, -1) : backward);
  }
  exponent = sum_over_warps(exponent);
  if (sum_over_warps(faults) > 0 || length == 0 || own_warp() > 0) return;
  const Scaled<float> total = {job.sums[job.frame_index(group, 0)].own(), exponent};
  job.graph.step.utterances[own_utterance(group)].single_total = total.normalized();
}
