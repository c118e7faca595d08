// A batch of graphs as kernels see it. arrays.rs describes the layout.
#pragma once

#include "../cuda/block.cuh"

constexpr u32 EPSILON = 0xffffffffu;

__device__ inline float minus_infinity() { return __int_as_float(0xff800000); }

// topology.rs explains the fields, and sets them for each topology.
struct TopologyRule {
  bool tokens_loop;
  bool repeats_need_blank;
  bool exits_by_epsilon;

  __device__ bool may_skip_blank(u32 token, u32 next) const {
    return !repeats_need_blank || token != next;
  }
};

// Aligned, so that an arc moves in one instruction.
struct alignas(16) Arc {
  u32 input;
  u32 output;
  u32 next;
  float score;
};

struct Graphs {
  u32* state_starts;
  u32* arc_starts;
  float* final_scores;
  Arc* arcs;
};
