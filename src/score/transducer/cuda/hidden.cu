// The hidden layer of a joiner for some nodes, as in cpu/hidden.rs.

#include "grids.cuh"

enum Activation : u32 { RELU, TANH };

struct Layer {
  u64 utterances, frames, width, units;
  Activation activation;
  u32 least_hash;
  Constant scale;
};

template <typename T>
struct HiddenJob {
  typedef typename Computed<T>::Real Real;

  Layer layer;
  const u64* seed;  // Null without dropout.
  const Real *encoder, *predictor;
  u64 rows;
  const i64* nodes;
  T* hidden;
  const i64* ranks;
  Real *of_encoder, *of_predictor;
};

// The units of one node.
template <typename Real>
struct Units {
  const Real *encoded, *predicted;
  Activation activation;
  u32 least_hash, key = 0;
  Real scale;

  template <typename T>
  __device__ Units(const HiddenJob<T>& job, u32 node)
      : activation(job.layer.activation), least_hash(job.layer.least_hash), scale(job.layer.scale.template as<Real>()) {
    const u32 width = job.layer.width, frames = job.layer.frames, frame = node / width;
    encoded = job.encoder + frame * job.layer.units;
    predicted = job.predictor + (frame / frames * width + node % width) * job.layer.units;
    if (least_hash == 0) return;
    u64 mixed = *job.seed + node * 0x9e3779b97f4a7c15ull;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ull;
    key = (mixed ^ mixed >> 27) * 0x94d049bb133111ebull >> 32;
  }

  // Unlike fmax, this keeps a NaN.
  __device__ Real activated(Real sum) const { return activation == TANH ? tanh(sum) : sum < 0 ? 0 : sum; }

  __device__ Real dropped(u32 unit, Real value) const {
    if (least_hash == 0) return value;
    u32 hash = key + unit * 0x9e3779b9u;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    return value * ((hash ^ hash >> 13) * 0xc2b2ae35u < least_hash ? 0 : scale);
  }

  // The gradient of a unit's input, from that of its output.
  __device__ Real derived(u32 unit, Real gradient) const {
    const Real output = activated(encoded[unit] + predicted[unit]);
    return dropped(unit, activation == TANH ? gradient * (1 - output * output) : output <= 0 ? 0 : gradient);
  }
};

// A warp takes each row.
template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void write_row(const HiddenJob<T>& job) {
  const u32 row = own_warp();
  if (row >= job.rows) return;
  const Units<Real> units(job, job.nodes[row]);
  T* const out = job.hidden + row * job.layer.units;
  for_each_pack(out, job.layer.units, [&](u32 first, auto pack) {
    Pack<Real, pack.LEN> encoded, predicted;
    FrameScores<Real>{units.encoded, 1}.load(first, encoded);
    FrameScores<Real>{units.predicted, 1}.load(first, predicted);
#pragma unroll
    for (u32 at = 0; at < pack.LEN; ++at) {
      pack.values[at] = T(units.dropped(first + at, units.activated(encoded.values[at] + predicted.values[at])));
    }
    *reinterpret_cast<decltype(pack)*>(out + first) = pack;
  });
}

// A block takes each row of the encoder and of the predictor, and adds the terms of its nodes in order.
template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void add_gradients(const HiddenJob<T>& job) {
  constexpr u32 UNITS_PER_THREAD = 4;
  const u32 width = job.layer.width, frames = job.layer.frames, encoder_rows = job.layer.utterances * frames;
  const bool is_encoder = blockIdx.x < encoder_rows;
  const u32 own = is_encoder ? blockIdx.x : blockIdx.x - encoder_rows;
  const u32 stride = is_encoder ? 1 : width, len = is_encoder ? width : frames;
  const u32 start = is_encoder ? own * width : own / width * frames * width + own % width;
  // Only the nodes from the first row's to the last row's can have one.
  const u32 lowest = job.nodes[0], highest = job.nodes[job.rows - 1];
  if (highest < start) return;
  const u32 first = lowest > start ? (lowest - start + stride - 1) / stride : 0;
  const u32 end = min(len, (highest - start) / stride + 1);
  if (first >= end) return;

  Real* const out = (is_encoder ? job.of_encoder : job.of_predictor) + own * job.layer.units;
  for (u32 base = threadIdx.x; base < job.layer.units; base += UNITS_PER_THREAD * blockDim.x) {
    Real sums[UNITS_PER_THREAD] = {};
    for (u32 node = start + first * stride; node < start + end * stride; node += stride) {
      const u64 row = job.ranks[node] - job.ranks[lowest];
      if (job.nodes[row] != node) continue;
      const Units<Real> units(job, node);
#pragma unroll
      for (u32 at = 0; at < UNITS_PER_THREAD; ++at) {
        const u32 unit = base + at * blockDim.x;
        if (unit < job.layer.units) sums[at] += units.derived(unit, Real(job.hidden[row * job.layer.units + unit]));
      }
    }
#pragma unroll
    for (u32 at = 0; at < UNITS_PER_THREAD; ++at) {
      if (base + at * blockDim.x < job.layer.units) out[base + at * blockDim.x] += sums[at];
    }
  }
}

KERNELS_FOR_ALL_TYPES(hidden_rows, HiddenJob, write_row)
KERNELS_FOR_ALL_TYPES(hidden_gradient, HiddenJob, add_gradients)
