// CTC graphs of token sequences, in three launches: count, scan and fill. The result equals
// cpu.rs's.
//
// A target of U tokens has U + 1 slots: one for each token with the blank before it, and one for
// the last blank. Each slot has a thread, so long and short targets share the GPU evenly.

#include "../../fsa/fsa.cuh"

struct ChainJob {
  const u32* ids;          // All targets, one after another.
  const u32* slot_starts;  // The first slot of each target, and then the number of slots.
  u32* block_arcs;         // The arcs of each block's slots; after the scan, the arcs before them.
  Graphs out;
  u32 graphs;
  u32 blocks;
  u32 blank;
  TopologyRule rule;
};

struct Slot {
  u32 graph;
  u32 position;  // Within the target.
  u32 token;     // EPSILON in a target's last slot.
  u32 next;      // The token after it, or EPSILON.
};

// The slot after the last belongs to the graph after the last.
__device__ inline Slot find_slot(const ChainJob& job, u32 index) {
  u32 graph = 0;
  for (u32 end = job.graphs + 1; end - graph > 1;) {
    const u32 middle = graph + (end - graph) / 2;
    if (job.slot_starts[middle] <= index) {
      graph = middle;
    } else {
      end = middle;
    }
  }
  const u32 remaining = graph < job.graphs ? job.slot_starts[graph + 1] - 1 - index : 0;
  return {graph, index - job.slot_starts[graph], remaining > 0 ? job.ids[index - graph] : EPSILON,
          remaining > 1 ? job.ids[index - graph + 1] : EPSILON};
}

__device__ inline bool skips_blank(const ChainJob& job, const Slot& slot) {
  return slot.next != EPSILON && !job.rule.exits_by_epsilon &&
         job.rule.may_skip_blank(slot.token, slot.next);
}

__device__ inline u32 count_arcs(const ChainJob& job, const Slot& slot) {
  if (slot.graph == job.graphs) return 0;
  if (slot.token == EPSILON) return 1;
  return job.rule.tokens_loop ? 4 + skips_blank(job, slot) : 2;
}

extern "C" __global__ void chain_count(const ChainJob job) {
  const Slot slot = find_slot(job, blockIdx.x * blockDim.x + threadIdx.x);
  const PrefixSum arcs = block_prefix_sum(count_arcs(job, slot));
  if (threadIdx.x == 0) job.block_arcs[blockIdx.x] = arcs.total;
}

// Runs as one block.
extern "C" __global__ void chain_scan(const ChainJob job) {
  u32 carried = 0;
  for (u32 first = 0; first < job.blocks; first += blockDim.x) {
    const u32 block = first + threadIdx.x;
    const PrefixSum arcs = block_prefix_sum(block < job.blocks ? job.block_arcs[block] : 0);
    if (block < job.blocks) job.block_arcs[block] = carried + arcs.before;
    carried += arcs.total;
  }
}

extern "C" __global__ void chain_fill(const ChainJob job) {
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  const Slot slot = find_slot(job, index);
  u32 arc = job.block_arcs[blockIdx.x] + block_prefix_sum(count_arcs(job, slot)).before;
  if (index > job.slot_starts[job.graphs]) return;

  // The slot's blank state, counted within its graph and within the batch.
  const bool has_token_states = job.rule.tokens_loop;
  const u32 state = has_token_states ? 2 * slot.position : slot.position;
  const u32 batch_state = has_token_states ? 2 * index - slot.graph : index;
  const Graphs& out = job.out;
  if (slot.position == 0) out.state_starts[slot.graph] = batch_state;
  out.arc_starts[batch_state] = arc;
  if (slot.graph == job.graphs) return;

  out.final_scores[batch_state] = slot.token == EPSILON ? 0.0f : minus_infinity();
  out.arcs[arc++] = {job.blank, EPSILON, state, 0.0f};
  if (slot.token == EPSILON) return;
  out.arcs[arc++] = {slot.token, slot.token, state + 1, 0.0f};
  if (!has_token_states) return;

  out.arc_starts[batch_state + 1] = arc;
  if (job.rule.exits_by_epsilon) {
    out.final_scores[batch_state + 1] = minus_infinity();
    out.arcs[arc++] = {slot.token, EPSILON, state + 1, 0.0f};
    out.arcs[arc++] = {EPSILON, EPSILON, state + 2, 0.0f};
    return;
  }
  out.final_scores[batch_state + 1] = slot.next == EPSILON ? 0.0f : minus_infinity();
  out.arcs[arc++] = {job.blank, EPSILON, state + 2, 0.0f};
  out.arcs[arc++] = {slot.token, EPSILON, state + 1, 0.0f};
  if (skips_blank(job, slot)) out.arcs[arc] = {slot.next, slot.next, state + 3, 0.0f};
}
