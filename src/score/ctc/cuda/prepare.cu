// The first kernel of a loss, which does all the work that needs no recursion.
//
// Each utterance has a block that describes it, and a block for each run of frames. These read the
// caller's targets and lengths, and later kernels read only what is written here.

#include "chain.cuh"
#include "graph.cuh"

constexpr u32 FRAMES_PER_BLOCK = 32;

// What a block is to do.
struct BlockTask {
  u32 utterance;
  u32 part;  // 0 describes the utterance, and the others summarise frames.
  u32 frames;
  bool has_valid_length;

  __device__ BlockTask(const Scores& scores, const Integers& lengths) {
    const u32 parts = 1 + (scores.frames + FRAMES_PER_BLOCK - 1) / FRAMES_PER_BLOCK;
    utterance = blockIdx.x / parts;
    part = blockIdx.x % parts;
    const i64 length = lengths.address ? lengths[utterance] : scores.frames;
    frames = length < 0 ? 0 : length > scores.frames ? scores.frames : length;
    has_valid_length = frames == length;
  }
};

// The peak of a frame's scores for `labels`, as `summarize` gives that of all classes.
template <typename T, typename Labels, typename Real = typename Computed<T>::Real>
__device__ inline Summary<Real> summarize_labels(const FrameScores<T> scores, u32 classes,
                                                 u32 count, Labels labels) {
  Real peak = -infinity<Real>();
  bool is_valid = true;
#pragma unroll 4
  for (u32 at = threadIdx.x % WARP; at < count; at += WARP) {
    const u32 label = labels(at);
    const Real score = label < classes ? scores[label] : -infinity<Real>();
    is_valid &= score < infinity<Real>();
    peak = fmax(peak, score);
  }
  peak = warp_max(peak);
  return {__ballot_sync(ALL_LANES, !is_valid) ? not_a_number<Real>() : peak, 0, 0};
}

// A warp summarises each frame. `also` gets the frame, its scores and its peak, in one lane.
template <typename Labels, typename Also>
__device__ inline void summarize_frames(const Step& step, const BlockTask& task, u32 count,
                                        Labels labels, Also also) {
  bool has_wildcard = false;
  for (u32 at = threadIdx.x % WARP; at < count; at += WARP) has_wildcard |= labels(at) == WILDCARD;
  const bool reads_all_classes = __ballot_sync(ALL_LANES, has_wildcard) || step.logits;
  const u32 first = (task.part - 1) * FRAMES_PER_BLOCK;
  const u32 end = min(first + FRAMES_PER_BLOCK, task.frames), classes = step.scores.classes;
  with_type(step.scores.type, [&](auto stored) {
    typedef decltype(stored) T;
    for (u32 frame = first + threadIdx.x / WARP; frame < end; frame += blockDim.x / WARP) {
      const FrameScores<T> scores = step.scores.at<T>(task.utterance, frame);
      const auto summary = reads_all_classes ? summarize(scores, classes, step.logits)
                                             : summarize_labels(scores, classes, count, labels);
      if (threadIdx.x % WARP != 0) continue;
      step.summaries_of<typename Computed<T>::Real>(task.utterance)[frame] = summary;
      also(frame, scores, summary.peak);
    }
  });
}

// Writes the utterance, and the masks of its sorted column labels.
__device__ inline void publish(const Step& step, u32 index, Utterance utterance, const u32* labels) {
  const u32 columns = utterance.columns;
  utterance.single_total = Scaled<float>::zero();
  utterance.has_wildcard = columns > 0 && labels[columns - 1] == WILDCARD;
  if (threadIdx.x == 0) step.utterances[index] = utterance;
  if (threadIdx.x == 0 && index == 0) *step.finished = 0;

  for (u32 at = threadIdx.x; at < step.masks_per_utterance; at += blockDim.x) {
    const u32 first = at * ClassMask::STRIDE;
    ClassMask mask = {0, 0};
    for (u32 end = columns; mask.columns_before < end;) {
      const u32 middle = mask.columns_before + (end - mask.columns_before) / 2;
      if (labels[middle] < first) {
        mask.columns_before = middle + 1;
      } else {
        end = middle;
      }
    }
    for (u32 column = mask.columns_before; column < columns && labels[column] - first < 32; ++column) {
      mask.has_column |= 1u << (labels[column] - first);
    }
    step.masks[u64(index) * step.masks_per_utterance + at] = mask;
  }
}

// The target of one utterance. The whole block constructs it, by the rules of unchecked.rs.
struct Target {
  static constexpr u32 BAD_LABEL = EPSILON;

  const Targets& all;
  u64 first;           // Its first id, or the first state of its graph.
  u64 slots_before;    // Those of the utterances before it.
  u32 tokens;          // 0 if it is out of bounds.
  bool is_in_bounds;

  __device__ Target(const Targets& all, u32 utterance, u32 padded_frames) : all(all) {
    u64 ids_before = 0, slots = 0;
    for (u32 other = threadIdx.x; other < utterance; other += blockDim.x) {
      const u64 taken = ids_taken(length(other));
      ids_before += taken;
      // A target with more tokens than frames has no path, and needs no memory.
      slots += (taken < padded_frames ? taken : padded_frames) + 1;
    }
    slots_before = block_sum(slots);
    const u32 index = min(utterance, all.count - 1);
    const i64 own = length(utterance);
    const u64 start = all.form == Targets::JOINED && index > 0 ? block_sum(ids_before) : 0;
    first = all.form == Targets::GRAPHS   ? all.graphs.state_starts[index]
            : all.form == Targets::PADDED ? index * all.size
                                          : start;
    is_in_bounds = own >= 0 && start + own <= all.size;
    tokens = is_in_bounds ? own : 0;
  }

  __device__ u32 states_per_token() const { return all.rule.tokens_loop ? 2 : 1; }

  __device__ i64 length(u32 utterance) const {
    const u32 index = min(utterance, all.count - 1);
    if (all.form != Targets::GRAPHS) return all.lengths[index];
    const u32* const starts = all.graphs.state_starts;
    return (starts[index + 1] - starts[index] - 1) / states_per_token();
  }

  // A concatenated target whose length is negative or overruns the ids puts all later ones out of
  // bounds.
  __device__ u64 ids_taken(i64 length) const {
    return u64(length) <= all.size ? length : all.form == Targets::JOINED ? all.size + 1 : 0;
  }

  __device__ u32 label(u32 slot) const {
    if (slot == tokens) return all.blank;
    if (all.form == Targets::GRAPHS) {
      // The second arc of a blank state enters the next token.
      return all.graphs.arcs[all.graphs.arc_starts[first + slot * states_per_token()] + 1].input;
    }
    const u64 id = all.ids[first + slot];
    return id <= WILDCARD && id != all.blank ? id : BAD_LABEL;
  }
};

__device__ inline Outcome check(const Target& target, u32 frames, u32 classes) {
  bool is_valid = target.is_in_bounds && target.all.blank < classes;
  u32 forced_blanks = 0;
  for (u32 slot = threadIdx.x; slot < target.tokens; slot += blockDim.x) {
    const u32 token = target.label(slot);
    is_valid &= token < classes || token == WILDCARD;
    forced_blanks += !target.all.rule.may_skip_blank(token, target.label(slot + 1));
  }
  if (block_any(!is_valid)) return INVALID;
  return u64(target.tokens) + block_sum(forced_blanks) > frames ? NO_PATH : OPEN;
}

// Groups the slots by label, and returns the number of columns. Ranking takes slots² comparisons,
// which is less than the recursion's frames × slots, and needs no barrier.
__device__ inline u32 make_plan(const Target& target, const ChainPlan plan) {
  u32* const labels = plan.labels();
  for (u32 slot = threadIdx.x; slot < plan.slots; slot += blockDim.x) {
    labels[slot] = target.label(slot);
  }
  __syncthreads();
  for (u32 slot = threadIdx.x; slot < plan.slots; slot += blockDim.x) {
    const u32 own = labels[slot];
    u32 rank = 0;
    for (u32 other = 0; other < plan.slots; ++other) rank += labels[other] < own + (other < slot);
    plan.ranks()[slot] = rank;
    plan.sorted()[rank] = slot;
  }
  __syncthreads();

  u32 columns = 0;
  for (u32 first = 0; first < plan.slots; first += blockDim.x) {
    const u32 rank = first + threadIdx.x;
    const auto label_at = [&](u32 rank) { return labels[plan.sorted()[rank]]; };
    const bool is_new = rank < plan.slots && (rank == 0 || label_at(rank) != label_at(rank - 1));
    const PrefixSum new_columns = block_prefix_sum(is_new);
    const u32 column = columns + new_columns.before + is_new - 1;
    if (rank < plan.slots) plan.columns()[plan.sorted()[rank]] = column;
    if (is_new) {
      plan.column_labels()[column] = label_at(rank);
      plan.column_starts()[column] = rank;
    }
    columns += new_columns.total;
  }
  if (threadIdx.x == 0) plan.column_starts()[columns] = plan.slots;
  __syncthreads();
  return columns;
}

extern "C" __global__ void prepare_chains(const ChainJob job) {
  const Step& step = job.step;
  const BlockTask task(step.scores, job.lengths);
  const Target target(job.targets, task.utterance, step.scores.frames);
  if (task.part > 0) {
    const auto write_frame = [&](u32 frame, auto scores, auto peak) {
      if constexpr (sizeof(peak) == sizeof(float)) {
        const u32 blank = min(job.targets.blank, step.scores.classes - 1);
        job.frames[u64(task.utterance) * step.scores.frames + frame] = {
            Log2::of(peak), Log2::of(scores[blank]).over(Log2::of(peak))};
      }
    };
    const auto labels = [&](u32 slot) { return target.label(slot); };
    return summarize_frames(step, task, target.tokens + 1, labels, write_frame);
  }

  Utterance utterance = {};
  utterance.plan =
      target.slots_before * job.bytes_per_slot + task.utterance * job.bytes_per_utterance;
  utterance.data = utterance.plan + (u64(target.tokens) + 1) * ChainPlan::BYTES_PER_SLOT;
  utterance.frames = task.frames;
  utterance.tokens = target.tokens;
  utterance.double_segment_len = job.segment_len;
  utterance.outcome =
      task.has_valid_length ? check(target, task.frames, step.scores.classes) : INVALID;
  const ChainPlan plan(step, utterance);
  if (utterance.outcome == OPEN) utterance.columns = make_plan(target, plan);
  publish(step, task.utterance, utterance, plan.column_labels());
}

extern "C" __global__ void prepare_graphs(const GraphJob job) {
  const BlockTask task(job.step.scores, job.lengths);
  const Placement placement = job.placements[task.utterance];
  const GraphPlan& plan = job.plans[placement.graph];
  const u32* const labels = job.words + plan.column_labels;
  if (task.part > 0) {
    const auto label = [&](u32 column) { return labels[column]; };
    return summarize_frames(job.step, task, plan.columns, label, [](u32, auto, auto) {});
  }

  Utterance utterance = {};
  utterance.plan = placement.graph;
  utterance.data = placement.data;
  utterance.frames = task.frames;
  utterance.columns = plan.columns;
  utterance.single_segment_len = placement.single_segment_len;
  utterance.double_segment_len = placement.double_segment_len;
  utterance.outcome = placement.is_valid && task.has_valid_length ? OPEN : INVALID;
  publish(job.step, task.utterance, utterance, labels);
}
