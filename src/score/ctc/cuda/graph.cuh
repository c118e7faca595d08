// General graphs, as the kernels of the loss see them. transitions.rs explains nodes, levels and
// terms.
#pragma once

#include "step.cuh"

struct alignas(16) Term {
  Scaled<float> weight;
  u32 source;
  u32 unused;
};

// The fields that name arrays are offsets into GraphJob::words.
struct GraphPlan {
  u32 columns;
  u32 column_labels;
  u32 column_starts;  // Into `column_nodes`.
  u32 column_nodes;
  u32 nodes;
  u32 node_columns;
  u32 vertices;
  u32 levels;
  u32 level_starts;
  u32 forward_starts;  // Into GraphJob::terms, as are the next three.
  u32 backward_starts;
  u32 first_final;
  u32 end_of_finals;
  float max_log_growth;  // An upper bound on what one frame's arcs add to the log of a sum of paths.
};

// What the host has decided for an utterance.
struct Placement {
  u64 data;
  u32 graph;
  u32 is_valid;
  u32 single_segment_len;
  u32 double_segment_len;
};

struct GraphJob {
  Step step;
  Integers lengths;  // Null if all utterances have all frames.
  const Placement* placements;
  const GraphPlan* plans;
  const u32* words;
  const Term* terms;
  const Scaled<double>* double_weights;  // Of the terms.
};
