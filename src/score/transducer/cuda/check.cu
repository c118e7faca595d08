// Checks and copies the caller's integers, as in cpu/check.rs, with a block for each utterance.

#include "grids.cuh"

// A tensor of int32 or int64 values, with up to three axes.
struct IntegerTensor {
  const void* address;  // Null if there is none.
  u64 strides[3];
  u64 is_wide;

  __device__ i64 operator()(u32 first, u32 second = 0, u32 third = 0) const {
    const u64 at = first * strides[0] + second * strides[1] + third * strides[2];
    return is_wide ? static_cast<const i64*>(address)[at] : static_cast<const int*>(address)[at];
  }
};

struct CheckJob {
  Batch batch;
  IntegerTensor corners[4];
  IntegerTensor symbols;
  IntegerTensor ranges;
  u64 width, classes;
  i64 forbidden_symbol;
  u64 keeps_whole_grids;
};

// Of two faults, the one that is reported has the higher code.
__device__ inline u64 fault_code(Fault fault, u32 position) { return ~(u64(fault) << 32 | position); }

extern "C" __global__ void check_targets(const CheckJob job) {
  const Grids& grids = job.batch.grids;
  const u32 utterance = blockIdx.x;
  const i64 symbols = grids.symbols, frames = grids.frames, classes = job.classes;
  i64 given[4] = {0, 0, symbols, frames};
#pragma unroll
  for (u32 corner = 0; corner < 4; ++corner) {
    if (job.corners[corner].address) given[corner] = job.corners[corner](utterance);
  }
  const bool fits = 0 <= given[0] && given[0] <= given[2] && given[2] <= symbols && 0 <= given[1] &&
                    given[1] <= given[3] && given[3] <= frames;
  u64 worst = fits ? 0 : fault_code(BAD_BOUNDARY, 0);

  for (u32 at = threadIdx.x; at < symbols; at += blockDim.x) {
    const i64 symbol = job.symbols.address ? job.symbols(utterance, at) : 0;
    const bool is_bad = symbol < 0 || symbol >= classes || symbol == job.forbidden_symbol;
    if (is_bad && at >= given[0] && at < given[2]) worst = max(worst, fault_code(BAD_SYMBOL, at));
    job.batch.symbols(utterance)[at] = max(min(symbol, classes - 1), i64(0));
  }
  for (u32 frame = threadIdx.x; frame < frames; frame += blockDim.x) {
    const u64 start = job.ranges.address ? job.ranges(utterance, frame) : 0;
    for (u32 at = 0; job.ranges.address && at < job.width; ++at) {
      const u64 node = job.ranges(utterance, frame, at);
      if (node > grids.symbols) worst = max(worst, fault_code(RANGE_OUTSIDE, frame));
      if (node != start + at) worst = max(worst, fault_code(RANGE_WITH_GAP, frame));
    }
    job.batch.starts(utterance)[frame] = start;
  }

  worst = block_max(worst);
  if (threadIdx.x != 0) return;
  Boundary boundary = {0, 0, 0, 0, 0, 0, {given[0], given[1], given[2], given[3]}};
  if (worst != 0) {
    boundary.fault = ~worst >> 32, boundary.frame = u32(~worst);
    if (boundary.fault == BAD_SYMBOL) boundary.given[0] = job.symbols(utterance, u32(~worst));
  } else if (job.keeps_whole_grids) {
    boundary.last_symbol = symbols, boundary.last_frame = frames;
  } else {
    boundary.first_symbol = given[0], boundary.first_frame = given[1];
    boundary.last_symbol = given[2], boundary.last_frame = given[3];
  }
  job.batch.boundaries[utterance] = boundary;
}
