// A batch of T × U grids, as in grids.rs.
#pragma once

#include "../gpu/scores.cuh"

struct Boundary {
  i64 first_symbol, first_frame, last_symbol, last_frame;
};

struct Grids {
  u64 utterances, symbols, frames, skew;

  // The positions, within the batch, of the arcs that leave a node.
  __device__ u64 token_arc(u32 utterance, u32 symbol, u32 frame) const {
    return (utterance * symbols + symbol) * (frames + skew) + frame;
  }

  __device__ u64 blank_arc(u32 utterance, u32 symbol, u32 frame) const {
    return (utterance * (symbols + 1) + symbol) * frames + frame;
  }
};

template <typename Real>
struct Arcs {
  Real* tokens;
  Real* blanks;
};
