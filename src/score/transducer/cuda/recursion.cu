// The forward-backward algorithm over a T × U grid, as in cpu/recursion.rs, with a block for each
// utterance and a thread for each symbol.
//
// A step takes one barrier. The forward pass leaves each arc's share of the node that it enters where
// its posterior will be, so there is no workspace.

#include "recursion.cuh"

// A thread walks along its rows of arcs, and asks for them this many frames early.
constexpr int FRAMES_AHEAD = 16;

// The posteriors of the two arcs into a node.
template <typename Real>
struct alignas(2 * sizeof(Real)) Entering {
  Real blank, token;
};

// The part of an utterance's grid inside its boundary, whose first node is (0, 0).
struct Window {
  int symbols, frames, skew, steps;
  u64 first_token, first_blank;
  u32 token_stride, blank_stride;

  __device__ Window(const Grids& grids, const Boundary& boundary)
      : symbols(boundary.last_symbol - boundary.first_symbol),
        frames(boundary.last_frame - boundary.first_frame),
        skew(grids.skew),
        steps(frames + skew * symbols),
        first_token(grids.token_arc(blockIdx.x, boundary.first_symbol, boundary.first_frame)),
        first_blank(grids.blank_arc(blockIdx.x, boundary.first_symbol, boundary.first_frame)),
        token_stride(grids.frames + grids.skew),
        blank_stride(grids.frames) {}

  // The arcs into a node. It has no blank arc at frame 0, and no token arc at symbol 0.
  __device__ u64 blank_into(int symbol, int frame) const {
    return first_blank + u64(u32(symbol)) * blank_stride + (frame - 1);
  }

  __device__ u64 token_into(int symbol, int frame) const {
    return first_token + u64(u32(symbol - 1)) * token_stride + (frame - 1 + skew);
  }
};

// Gives every thread the log of the sum over all paths.
template <typename Real>
__device__ inline Real forward(const RecursionJob<Real>& job, const Window& grid, bool keeps_shares) {
  Probability<Real>* before = static_cast<Probability<Real>*>(dynamic_shared_memory());
  Probability<Real>* after = before + grid.symbols + 1;
  for (int symbol = threadIdx.x; symbol <= grid.symbols; symbol += blockDim.x) {
    before[symbol] = symbol == 0 ? Probability<Real>{1, 0} : Probability<Real>::zero();
  }
  bool is_valid = true;
#pragma unroll 1
  for (int step = 1; step <= grid.steps; ++step) {
    __syncthreads();
#pragma unroll 1
    for (int symbol = threadIdx.x; symbol <= grid.symbols; symbol += blockDim.x) {
      const int frame = step - grid.skew * symbol;
      const bool is_node = frame >= 0 && frame <= grid.frames && symbol <= step;
      const bool has_blank = is_node && frame > 0, has_token = is_node && symbol > 0;
      const u64 blank_arc = grid.blank_into(symbol, frame), token_arc = grid.token_into(symbol, frame);
      const Real blank = has_blank ? job.scores.blanks[blank_arc] : -infinity<Real>();
      const Real token = has_token ? job.scores.tokens[token_arc] : -infinity<Real>();
      if (has_blank && has_token && frame + FRAMES_AHEAD <= grid.frames) {
        prefetch(job.scores.blanks + blank_arc + FRAMES_AHEAD);
        prefetch(job.scores.tokens + token_arc + FRAMES_AHEAD);
      }
      is_valid &= blank < infinity<Real>() && token < infinity<Real>();

      const Probability<Real> stays = before[symbol].times_exp(blank);
      const Probability<Real> moves = before[max(symbol - 1, 0)].times_exp(token);
      const Real larger = fmax(stays.exponent, moves.exponent);
      const Real stayed = stays.mantissa * power_of_two(stays.exponent - larger);
      const Real moved = moves.mantissa * power_of_two(moves.exponent - larger);
      int growth;
      const Real mantissa = frexp(stayed + moved, &growth);
      after[symbol] = {mantissa, larger + growth};
      const Real scale = 1 / (stayed + moved);
      if (keeps_shares && has_blank) job.posteriors.blanks[blank_arc] = stayed * scale;
      if (keeps_shares && has_token) job.posteriors.tokens[token_arc] = moved * scale;
    }
    Probability<Real>* const reused = before;
    before = after, after = reused;
  }
  __syncthreads();
  const Real total = before[grid.symbols].natural_log();
  return block_any(!is_valid) ? not_a_number<Real>() : total;
}

// Multiplies each arc's share by the posterior of the node that it enters.
template <typename Real>
__device__ inline void backward(const RecursionJob<Real>& job, const Window& grid) {
  Entering<Real>* later = static_cast<Entering<Real>*>(dynamic_shared_memory());
  Entering<Real>* own = later + grid.symbols + 1;
  for (int symbol = threadIdx.x; symbol <= grid.symbols; symbol += blockDim.x) {
    later[symbol] = {Real(symbol == grid.symbols), 0};
  }
  for (int step = grid.steps; step > 0; --step) {
    __syncthreads();
    for (int symbol = threadIdx.x; symbol <= grid.symbols; symbol += blockDim.x) {
      const int frame = step - grid.skew * symbol;
      const Real node = later[symbol].blank + (symbol < grid.symbols ? later[symbol + 1].token : 0);
      const auto finish = [&](Real* share) {
        if (frame > FRAMES_AHEAD) prefetch(share - FRAMES_AHEAD);
        return *share = unless_negligible(node * *share);
      };
      const bool is_node = frame >= 0 && frame <= grid.frames && symbol <= step;
      own[symbol] = {
          is_node && frame > 0 ? finish(job.posteriors.blanks + grid.blank_into(symbol, frame)) : 0,
          is_node && symbol > 0 ? finish(job.posteriors.tokens + grid.token_into(symbol, frame)) : 0};
    }
    Entering<Real>* const reused = later;
    later = own, own = reused;
  }
}

template <typename Real>
__device__ __forceinline__ void forward_backward(const RecursionJob<Real>& job) {
  const Boundary& boundary = job.batch.boundaries[blockIdx.x];
  const Window grid(job.batch.grids, boundary);
  const bool wants_posteriors = job.wants_posteriors();
  if (wants_posteriors) fill_posteriors<Real>(job, 0);
  const Real total = boundary.fault ? not_a_number<Real>() : forward(job, grid, wants_posteriors);
  job.write_total(total);
  if (!wants_posteriors) return;
  if (total > -infinity<Real>()) return backward(job, grid);
  fill_posteriors<Real>(job, total == total ? 0 : total);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE transducer_f32(const RecursionJob<float> job) {
  forward_backward(job);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE transducer_f64(const RecursionJob<double> job) {
  forward_backward(job);
}
