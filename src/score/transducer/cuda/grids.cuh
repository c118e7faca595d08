// A batch of T × U grids and its checked targets, as in grids.rs and batch.rs.
#pragma once

#include "../../scores.cuh"

struct Grids {
  u64 utterances, symbols, frames, skew, is_constrained;
  Constant delay_penalty;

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

// A value for each of the two arcs that leave a node.
template <typename Real>
struct Leaving {
  Real token, blank;
};

// In the order of the Rust enum, which is that in which they are reported.
enum Fault : u32 { BAD_BOUNDARY = 1, BAD_SYMBOL, RANGE_OUTSIDE, RANGE_WITH_GAP };

// It is empty if there is a fault.
struct Boundary {
  u32 first_symbol, first_frame, last_symbol, last_frame;
  u32 fault;  // Or 0.
  u32 frame;  // Of a bad range.
  i64 given[4];  // A bad symbol, or else the boundary as it was given.

  __device__ bool has_blank(u32 symbol, u32 frame) const {
    return frame >= first_frame && frame < last_frame && symbol >= first_symbol && symbol <= last_symbol;
  }

  __device__ bool has_token(u32 symbol, u32 frame) const {
    return has_blank(symbol, frame) && symbol < last_symbol;
  }
};

// What check.cu writes. The other kernels read no other integers, so no input takes them out of bounds.
struct Batch {
  Grids grids;
  Boundary* boundaries;

  // Each is one of the classes.
  __device__ u32* symbols(u32 utterance) const {
    return reinterpret_cast<u32*>(boundaries + grids.utterances) + utterance * grids.symbols;
  }

  // For each frame, the first of its nodes that have logits.
  __device__ u32* starts(u32 utterance) const {
    return symbols(grids.utterances) + utterance * grids.frames;
  }
};

// The position of this warp in its launch.
__device__ inline u32 own_warp() { return blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP; }

// The position of a thread in a launch that has one for each frame of some rows of each utterance.
struct Cell {
  u32 utterance, row, frame;

  __device__ Cell(u32 rows, u32 frames) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    utterance = index / frames / rows, row = index / frames % rows, frame = index % frames;
  }
};

// Writes the score of every arc, with a thread for each node. `scores_at` is asked only about nodes
// inside their boundary. An utterance with a fault gets NaN.
template <typename Real, typename ScoresAt>
__device__ __forceinline__ void write_arcs(const Batch& batch, Arcs<Real> out, ScoresAt scores_at) {
  const Grids& grids = batch.grids;
  const Cell cell(grids.symbols + 1, grids.frames + grids.skew);
  if (cell.utterance >= grids.utterances) return;
  const u32 symbol = cell.row, frame = cell.frame;
  const Boundary& boundary = batch.boundaries[cell.utterance];
  const Real none = boundary.fault ? not_a_number<Real>() : -infinity<Real>();
  Leaving<Real> scores = {none, none};
  if (boundary.has_blank(symbol, frame)) scores = scores_at(cell.utterance, symbol, frame);
  if (boundary.has_token(symbol, frame)) {
    if (grids.is_constrained) scores.token += scores_at(cell.utterance, symbol + 1, frame).blank;
    const Real lead = (Real(boundary.last_frame) - 1) / 2 - Real(frame);
    scores.token += grids.delay_penalty.as<Real>() * lead;
  } else {
    scores.token = none;
  }
  if (frame < grids.frames) out.blanks[grids.blank_arc(cell.utterance, symbol, frame)] = scores.blank;
  if (symbol < grids.symbols) out.tokens[grids.token_arc(cell.utterance, symbol, frame)] = scores.token;
}

// The way back from `write_arcs`.
template <typename Real>
struct ArcGradients {
  Arcs<const Real> arcs;
  const Real* weights;  // Optional.
  u64 weight_stride;
  Constant scale, fastemit;

  // What multiplies the gradients of an utterance.
  __device__ Real weight(u32 utterance) const {
    return scale.as<Real>() * (weights ? weights[utterance * weight_stride] : 1);
  }

  // Those of the scores that `scores_at` gave, which are NaN if there is a fault.
  __device__ Leaving<Real> at(const Batch& batch, u32 utterance, u32 symbol, u32 frame) const {
    const Boundary& boundary = batch.boundaries[utterance];
    const auto token = [&](u32 from) {
      return boundary.has_token(from, frame) ? arcs.tokens[batch.grids.token_arc(utterance, from, frame)] : 0;
    };
    if (!boundary.has_blank(symbol, frame)) return {0, boundary.fault ? not_a_number<Real>() : 0};
    const Real blank = arcs.blanks[batch.grids.blank_arc(utterance, symbol, frame)];
    return {token(symbol) * (1 + fastemit.as<Real>()),
            batch.grids.is_constrained ? blank + token(symbol - 1) : blank};
  }
};
