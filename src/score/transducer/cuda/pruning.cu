// The ranges of the pruned loss, and the rows of the predictor that they pick, as in cpu/pruning.rs.

#include "grids.cuh"

template <typename Real>
struct RangesJob {
  Batch batch;
  Arcs<const Real> posteriors;
  u64 width;
  i64* ranges;
};

// The least value of this thread, of those before it, and of earlier calls, which `least` carries.
__device__ inline i64 least_so_far(i64 value, i64& least) {
  __shared__ i64 of_warps[WARP];
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  for (u32 distance = 1; distance < WARP; distance *= 2) {
    value = min(value, __shfl_up_sync(ALL_LANES, value, distance));
  }
  if (lane == WARP - 1) of_warps[warp] = value;
  __syncthreads();
  for (u32 other = 0; other < blockDim.x / WARP; ++other) {
    if (other == warp) value = min(value, least);
    least = min(least, of_warps[other]);
  }
  __syncthreads();  // The next call writes them again.
  return value;
}

// A range gains its blank arcs, and loses the token arc that enters it from below.
template <typename Real>
__device__ inline u32 best_start(const RangesJob<Real>& job, u32 utterance, u32 frame) {
  const Grids& grids = job.batch.grids;
  u32 best = 0;
  Real most = -infinity<Real>();
  for (u32 start = 0; start + job.width <= grids.symbols + 1; ++start) {
    Real kept = 0;
    for (u32 at = 0; at < job.width; ++at) {
      kept += job.posteriors.blanks[grids.blank_arc(utterance, start + at, frame)];
    }
    if (start > 0) kept -= job.posteriors.tokens[grids.token_arc(utterance, start - 1, frame)];
    if (kept > most) most = kept, best = start;
  }
  return best;
}

// A block for each utterance, and a thread for each frame, from the last.
template <typename Real>
__device__ __forceinline__ void write_ranges(const RangesJob<Real>& job) {
  constexpr i64 LARGE = i64(1) << 62;
  const Grids& grids = job.batch.grids;
  const u32 utterance = blockIdx.x, width = job.width;
  const Boundary& boundary = job.batch.boundaries[utterance];
  const u32 per_frame = (max(boundary.last_symbol, 1u) - 1) / max(boundary.last_frame, 1u) + 1;
  const bool is_too_narrow = grids.skew && width <= min(per_frame, u32(grids.symbols));
  const i64 last_start = max(i64(boundary.last_symbol) + 1 - width, i64(0));
  i64 least_start = LARGE, least_slack = LARGE;
  for (u32 done = 0; done < grids.frames; done += blockDim.x) {
    const i64 frame = i64(grids.frames) - 1 - (done + threadIdx.x);
    const i64 furthest = frame * (grids.skew ? width - 1 : 1);
    const bool is_free = frame >= 0 && frame + 1 < boundary.last_frame;
    const i64 start = least_so_far(is_free ? best_start(job, utterance, frame) : last_start, least_start);
    const i64 slack = max(least_so_far(furthest - start, least_slack), i64(0));
    for (u32 at = 0; frame >= 0 && at < width; ++at) {
      const u64 place = (utterance * grids.frames + frame) * width + at;
      job.ranges[place] = boundary.fault || is_too_narrow ? -1 : furthest - slack + at;
    }
  }
}

template <typename T>
struct PickJob {
  u64 utterances, nodes, picks, width;  // `picks` is the size of an utterance's ranges.
  const i64* ranges;
  T* rows;
  T* picked;
};

// A warp for each picked row. A node that is out of range gives NaN.
template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void pick_rows(const PickJob<T>& job) {
  const u32 pick = own_warp(), utterance = pick / u32(job.picks);
  if (utterance >= job.utterances) return;
  const u64 node = job.ranges[pick];
  const FrameScores<T> row = {job.rows + (utterance * job.nodes + min(node, job.nodes)) * job.width, 1};
  T* const out = job.picked + pick * job.width;
  for_each_pack(out, job.width, [&](u32 first, auto pack) {
    for (T& value : pack.values) value = T(not_a_number<Real>());
    if (node < job.nodes) row.load(first, pack);
    *reinterpret_cast<decltype(pack)*>(out + first) = pack;
  });
}

// A warp sums LEN columns for each lane, over the picks of its node in their order. It lists them
// first, so that their loads can be in flight together.
template <u32 LEN, typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void sum_columns(const PickJob<T>& job, u32 first_column, u32* list) {
  typedef Pack<T, LEN> Columns;
  const u32 utterance = blockIdx.x / u32(job.nodes), node = blockIdx.x % u32(job.nodes);
  const u32 lane = threadIdx.x % WARP, column = first_column + lane * LEN;
  const i64* const ranges = job.ranges + utterance * job.picks;
  const T* const picked = job.picked + utterance * job.picks * job.width + min(column, u32(job.width) - LEN);
  Real sums[LEN] = {};
  u32 listed = 0;
  for (u32 first = 0; first < job.picks; first += WARP) {
    const bool is_own = first + lane < job.picks && ranges[first + lane] == node;
    const u32 own = __ballot_sync(ALL_LANES, is_own);
    if (is_own) list[listed + __popc(own & ((1u << lane) - 1))] = first + lane;
    listed += __popc(own);
    if (listed < WARP && first + WARP < job.picks) continue;
    __syncwarp();
#pragma unroll 4
    for (u32 at = 0; at < listed; ++at) {
      const Columns terms = *reinterpret_cast<const Columns*>(picked + list[at] * job.width);
      for (u32 own = 0; own < LEN; ++own) sums[own] += Real(terms.values[own]);
    }
    __syncwarp();
    listed = 0;
  }
  Columns out;
  for (u32 own = 0; own < LEN; ++own) out.values[own] = T(sums[own]);
  if (column < job.width) *reinterpret_cast<Columns*>(job.rows + blockIdx.x * job.width + column) = out;
}

// The way back: a block for each row sums the gradients of its picks, with no atomics.
template <typename T>
__device__ __forceinline__ void sum_picks(const PickJob<T>& job) {
  constexpr u32 LEN = 16 / sizeof(T);
  const u32 warp = threadIdx.x / WARP;
  u32* const list = static_cast<u32*>(dynamic_shared_memory()) + warp * 2 * WARP;
  if ((u64(job.rows) | u64(job.picked) | job.width * sizeof(T)) % 16 == 0) {
    for (u32 first = warp * WARP * LEN; first < job.width; first += blockDim.x * LEN) {
      sum_columns<LEN>(job, first, list);
    }
  } else {
    for (u32 first = warp * WARP; first < job.width; first += blockDim.x) sum_columns<1>(job, first, list);
  }
}

KERNELS_FOR_REALS(prune_ranges, RangesJob, write_ranges)
KERNELS_FOR_ALL_TYPES(pick_rows, PickJob, pick_rows)
KERNELS_FOR_ALL_TYPES(sum_picks, PickJob, sum_picks)
