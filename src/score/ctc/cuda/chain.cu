// Forward-backward for token chains in f32, with a block for each utterance and direction.
//
// The frames depend on each other, so the latency of one frame decides the time. Each thread keeps
// its slots in registers, and needs only its neighbour's last token, so a frame has one barrier.
// Scores are loaded several frames ahead, so no load from global memory is waited for.
//
// The betas are the alphas of the reversed target over the reversed frames, so both directions run
// the same code. An utterance that exceeds its length or range is left to finish.cu.

#include "chain.cuh"

// Threads take this many slots each if a target has more slots than the block has threads.
constexpr u32 MANY_SLOTS = 4;

typedef Scaled<float> Number;

// Each thread's last token, double-buffered by frame parity. Entry 0 is a zero, which the first
// thread reads.
typedef Number Exchange[2][1 + MAX_THREADS];

template <typename T, u32 SLOTS>
struct ChainRecursion {
  // With many slots a frame takes longer, and the oldest GPUs lack the registers for more frames.
  static constexpr int GROUP = SLOTS == 1 ? PREFETCH_FRAMES : PREFETCH_FRAMES / 2;
  static_assert(GROUP % 2 == 0, "a frame's place in its group tells which half of Exchange it reads");

  struct Fetched {
    ChainFrame frame;
    T token_scores[SLOTS];
  };

  struct Probabilities {
    Number blank;
    Number tokens[SLOTS];
  };

  const u32 tokens, frames;
  const u32 first_slot = threadIdx.x * SLOTS;
  // The cap on the exponent of a token's self-loop term, which makes it zero if tokens do not loop.
  const int loop_cap;
  Exchange& exchange = *static_cast<Exchange*>(dynamic_shared_memory());
  SlotRecord slots[SLOTS];
  bool skips[SLOTS], is_wildcard[SLOTS], records_alphas[SLOTS], records_betas[SLOTS];
  // Each of these moves on by its stride at each frame.
  const T* next_scores[SLOTS];
  const ChainFrame* next_frame;
  SlotRecord* next_records;
  const i64 score_stride;
  const int frame_stride, record_stride;

  __device__ ChainRecursion(const ChainJob& job, u32 index, const Utterance& utterance,
                            bool is_reversed)
      : tokens(utterance.tokens),
        frames(utterance.frames),
        loop_cap(job.targets.rule.tokens_loop ? -Number::ZERO_EXPONENT : Number::ZERO_EXPONENT),
        score_stride(is_reversed ? -job.step.scores.strides[1] : job.step.scores.strides[1]),
        frame_stride(is_reversed ? -1 : 1),
        record_stride(frame_stride * int(tokens + 1)) {
    const u32* const labels = ChainPlan(job.step, utterance).labels();
    const auto label = [&](u32 slot) {
      return labels[slot >= tokens ? tokens : is_reversed ? tokens - 1 - slot : slot];
    };
    const u32 first_frame = is_reversed && frames > 0 ? frames - 1 : 0;
    const FrameScores<T> scores = job.step.scores.at<T>(index, first_frame);
    for (u32 own = 0; own < SLOTS; ++own) {
      const u32 slot = first_slot + own, token = label(slot);
      const bool is_recorded = job.step.gradient && slot <= tokens;
      slots[own] = {slot == 0 ? Number::one() : Number::zero(), Number::zero()};
      skips[own] = job.targets.rule.may_skip_blank(label(slot - 1), token);
      is_wildcard[own] = token == WILDCARD;
      records_alphas[own] = is_recorded && !is_reversed;
      records_betas[own] = is_recorded && is_reversed;
      next_scores[own] = scores.first + (is_wildcard[own] ? 0 : token) * scores.stride;
    }
    next_frame = job.frames + u64(index) * job.step.scores.frames + first_frame;
    next_records = records_at(job.step, utterance, is_reversed, first_frame) + first_slot;
  }

  // Starts to load the next group of frames, of which `left` exist.
  __device__ __forceinline__ void fetch(Fetched (&group)[GROUP], int left) {
#pragma unroll
    for (int at = 0; at < GROUP; ++at) {
      if (at < left) group[at].frame = *next_frame;
      next_frame += frame_stride;
      for (u32 own = 0; own < SLOTS; ++own) {
        if (at < left) group[at].token_scores[own] = *next_scores[own];
        next_scores[own] += score_stride;
      }
    }
  }

  __device__ __forceinline__ Probabilities exponentiate(const Fetched& fetched) const {
    Probabilities out = {fetched.frame.blank, {}};
    for (u32 own = 0; own < SLOTS; ++own) {
      const Number token = Log2::of(float(fetched.token_scores[own])).over(fetched.frame.peak);
      out.tokens[own] = {is_wildcard[own] ? 1 : token.mantissa, is_wildcard[own] ? 0 : token.exponent};
    }
    return out;
  }

  __device__ __forceinline__ void step(const Probabilities& emitted, int parity) {
    Number before = exchange[parity][threadIdx.x];
    for (u32 own = 0; own < SLOTS; ++own) {
      SlotRecord& slot = slots[own];
      const Number staying = {slot.token.mantissa, min(slot.token.exponent, loop_cap)};
      // The paths that enter the blank and the token at this frame.
      SlotRecord entering = {slot.blank + before, {}};
      entering.token = (skips[own] ? entering.blank : slot.blank) + staying;
      before = slot.token;
      slot = {(entering.blank * emitted.blank).normalized(),
              (entering.token * emitted.tokens[own]).normalized()};
      if (own == SLOTS - 1) exchange[1 - parity][threadIdx.x + 1] = slot.token;
      if (records_alphas[own]) next_records[own] = slot;
      if (records_betas[own]) next_records[own] = entering;
    }
    next_records += record_stride;
    __syncthreads();
  }

  // A group is loaded at once, while the one before it is computed. Loading frame by frame would
  // stall: the hardware tracks loads in a few scoreboards, so a wait for one load also waits for
  // the newest.
  __device__ __forceinline__ void run() {
    Fetched fetched[GROUP] = {};
    int left = frames;
    fetch(fetched, left);
    for (; left >= GROUP; left -= GROUP) {
      Probabilities emitted[GROUP];
#pragma unroll
      for (int at = 0; at < GROUP; ++at) emitted[at] = exponentiate(fetched[at]);
      fetch(fetched, left - GROUP);
#pragma unroll
      for (int at = 0; at < GROUP; ++at) step(emitted[at], at % 2);
    }
#pragma unroll
    for (int at = 0; at < GROUP - 1; ++at) {
      if (at < left) step(exponentiate(fetched[at]), at % 2);
    }
  }

  // The thread that has the last slot reports the sum of all paths.
  __device__ void report(Number& out) const {
    Number before = exchange[frames % 2][threadIdx.x];
    for (u32 own = 0; own < SLOTS; ++own) {
      const Number total = (slots[own].blank + before).normalized();
      // A state has at most three outgoing arcs, so a frame adds at most ln 3 < 1.1 to the log.
      if (first_slot + own == tokens && total.fits(1.1f * frames)) out = total;
      before = slots[own].token;
    }
  }
};

template <typename T, u32 SLOTS>
__device__ __forceinline__ void run_chain(const ChainJob& job, u32 index, bool is_reversed) {
  Utterance& utterance = job.step.utterances[index];
  // A barrier does not wait for warps that have returned.
  if (threadIdx.x / WARP * WARP * SLOTS > utterance.tokens) return;
  ChainRecursion<T, SLOTS> recursion(job, index, utterance, is_reversed);
  recursion.run();
  if (!is_reversed) recursion.report(utterance.single_total);
}

template <typename T>
__device__ __forceinline__ void run_block(const ChainJob& job) {
  const u32 index = blockIdx.x % job.step.scores.utterances;
  const bool is_reversed = blockIdx.x >= job.step.scores.utterances;
  const Utterance& utterance = job.step.utterances[index];
  if (utterance.outcome != OPEN || utterance.tokens >= blockDim.x * MANY_SLOTS) return;
  if (!job.step.peaks_fit_single(index, utterance.frames)) return;

  Exchange& exchange = *static_cast<Exchange*>(dynamic_shared_memory());
  exchange[0][threadIdx.x] = exchange[1][threadIdx.x] = Number::zero();
  __syncthreads();
  if (utterance.tokens < blockDim.x) {
    run_chain<T, 1>(job, index, is_reversed);
  } else {
    run_chain<T, MANY_SLOTS>(job, index, is_reversed);
  }
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE chain_loss_f32(const ChainJob job) {
  run_block<float>(job);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE chain_loss_f16(const ChainJob job) {
  run_block<Half>(job);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE chain_loss_bf16(const ChainJob job) {
  run_block<BFloat16>(job);
}
