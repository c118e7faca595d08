// The Viterbi algorithm with a block for each utterance. It breaks ties as the CPU does.
//
// Threads stride over rows, which are in shared memory if they fit. One thread does the backtrace,
// and reads only the backpointers, since each of its loads waits for the one before.

#include "../../trellis/cuda/checkpointing.cuh"
#include "table.cuh"

// path.rs explains the fields.
struct Visit {
  double score;
  u32 column;
  u32 place;
};

struct AlignJob {
  Table table;
  char* work;
  double* totals;
  Visit* visits;  // For each frame of each utterance. They mean nothing where there is no path.
  u32 open_ends;
  u32 shared_bytes;
};

// A token chain. Even states are blanks, and state 2j + 1 is token j.
struct Chain {
  Array columns;
  Array slot_skips;
  bool tokens_loop;

  __device__ explicit Chain(PlanReader& plan)
      : columns(plan.next()), slot_skips(plan.next()), tokens_loop(plan.next()[0]) {}

  __device__ u32 states() const { return columns.len; }
  __device__ bool loops(u32 state) const { return state % 2 == 0 || tokens_loop; }
  // Whether `state` can be entered from two states before.
  __device__ bool skips_to(u32 state) const {
    return state % 2 == 1 && state > 1 && slot_skips[state / 2];
  }
};

// A search steps a row over one frame, records a backpointer for each state, and ends the step with
// a barrier. `scores` has the frame's score for each column.
struct ChainSearch {
  typedef unsigned char Backpointer;  // How many states back the path was.

  Chain chain;
  u32 wildcard_column;
  bool open_ends;

  __device__ ChainSearch(PlanReader& plan, u32 columns, bool open_ends)
      : chain(plan), wildcard_column(columns - 1), open_ends(open_ends) {}
  __device__ u32 len() const { return chain.states(); }

  // At an open end, the wildcard may take the place of the blank.
  __device__ u32 column(u32 state, const double* scores) const {
    const u32 own = chain.columns[state];
    const bool is_open = open_ends && (state == 0 || state == len() - 1);
    return is_open && scores[wildcard_column] > scores[own] ? wildcard_column : own;
  }

  __device__ void start(double* row, Backpointer*) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      row[state] = state == 0 ? 0 : -infinity<double>();
    }
    __syncthreads();
  }

  __device__ void step(const double* before, double* row, const double* scores,
                       Backpointer* backpointers) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      double best = chain.loops(state) ? before[state] : -infinity<double>();
      Backpointer backpointer = 0;
      const u32 max_jump = chain.skips_to(state) ? 2 : min(state, 1u);
      for (u32 back = 1; back <= max_jump; ++back) {
        if (before[state - back] > best) {
          best = before[state - back];
          backpointer = back;
        }
      }
      row[state] = best + scores[column(state, scores)];
      backpointers[state] = backpointer;
    }
    __syncthreads();
  }

  __device__ double finish(const double* last, u32& state) const {
    state = len() - 1;
    if (state > 0 && last[state - 1] > last[state]) --state;
    return last[state];
  }

  // Moves `state` to the frame before, and returns the place that read this frame.
  __device__ u32 step_back(u32& state, const Backpointer* backpointers) const {
    const u32 place = state;
    state -= backpointers[state];
    return place;
  }
};

// As `Incoming` of general.rs.
struct GeneralSearch {
  typedef u32 Backpointer;  // The index of the arc.

  Array level_starts;
  Array starts;
  Array sources;
  Array columns;
  Array arc_scores;
  Array final_states;
  Array final_scores;

  __device__ GeneralSearch(PlanReader& plan, u32, bool)
      : level_starts(plan.next()),
        starts(plan.next()),
        sources(plan.next()),
        columns(plan.next()),
        arc_scores(plan.next()),
        final_states(plan.next()),
        final_scores(plan.next()) {}
  __device__ u32 len() const { return starts.len - 1; }
  __device__ u32 column(u32 place, const double*) const { return columns[place]; }

  __device__ void start(double* row, Backpointer* backpointers) const {
    step(nullptr, row, nullptr, backpointers);
  }

  __device__ double arrive(u32 place, const double* before, const double* row,
                           const double* scores) const {
    const u32 source = sources[place];
    const double score = __int_as_float(arc_scores[place]);
    if (source < len()) return row[source] + score;
    if (source == 2 * len()) return before ? -infinity<double>() : 0;
    return before ? before[source - len()] + score + scores[columns[place]] : -infinity<double>();
  }

  __device__ void step(const double* before, double* row, const double* scores,
                       Backpointer* backpointers) const {
    for (u32 level = 0; level + 1 < level_starts.len; ++level) {
      const u32 end = level_starts[level + 1];
      for (u32 state = level_starts[level] + threadIdx.x; state < end; state += blockDim.x) {
        double best = -infinity<double>();
        Backpointer backpointer = 0;
        for (u32 place = starts[state]; place < starts[state + 1]; ++place) {
          const double value = arrive(place, before, row, scores);
          if (value >= best) {
            best = value;
            backpointer = place;
          }
        }
        row[state] = best;
        backpointers[state] = backpointer;
      }
      __syncthreads();
    }
  }

  __device__ double finish(const double* last, u32& state) const {
    double best = -infinity<double>();
    for (u32 end = 0; end < final_states.len; ++end) {
      const double value = last[final_states[end]] + __int_as_float(final_scores[end]);
      if (value >= best) {
        best = value;
        state = final_states[end];
      }
    }
    return best;
  }

  // Any ε arcs, and then the arc that read the frame.
  __device__ u32 step_back(u32& state, const Backpointer* backpointers) const {
    u32 place = backpointers[state];
    while (sources[place] < len()) place = backpointers[sources[place]];
    state = sources[place] - len();
    return place;
  }
};

template <typename Search>
struct Viterbi {
  typedef typename Search::Backpointer Backpointer;

  const AlignJob& job;
  const Utterance& utterance;
  const Search& search;
  double* const checkpoints;
  Backpointer* const backpointers;
  Rows<double> rows;
  u32 state = 0;  // In the first thread: the current state of the backtrace.

  __device__ const double* scores(u32 frame) const {
    return job.table.values + utterance.first_value + u64(frame) * utterance.columns;
  }

  __device__ Backpointer* backpointers_at(u32 frame) const {
    return backpointers + u64(frame) * search.len();
  }

  __device__ __forceinline__ void forward(u32 segment, u32 first, u32 frames) {
    block_copy(rows.previous, checkpoints + u64(segment) * search.len(), search.len());
    for (u32 frame = 0; frame < frames; ++frame) {
      if (frame + PREFETCH_FRAMES < frames) {
        block_prefetch(scores(first + frame + PREFETCH_FRAMES), utterance.columns);
      }
      search.step(rows.previous, rows.current, scores(first + frame), backpointers_at(frame));
      rows.advance();
    }
    block_copy(checkpoints + u64(segment + 1) * search.len(), rows.previous, search.len());
  }

  __device__ __forceinline__ bool finish(u32 segments) {
    if (threadIdx.x == 0) {
      job.totals[blockIdx.x] = search.finish(checkpoints + u64(segments) * search.len(), state);
    }
    __syncthreads();
    return job.totals[blockIdx.x] > -infinity<double>();
  }

  __device__ __forceinline__ void backward(u32 first, u32 frames) {
    Visit* const visits = job.visits + utterance.first_frame + first;
    if (threadIdx.x == 0) {
      for (u32 frame = frames; frame-- > 0;) {
        // A path advances slowly, so its backpointer a few frames earlier is most likely nearby.
        if (frame >= PREFETCH_FRAMES) prefetch(backpointers_at(frame - PREFETCH_FRAMES) + state);
        visits[frame].place = search.step_back(state, backpointers_at(frame));
      }
    }
    __syncthreads();
    for (u32 frame = threadIdx.x; frame < frames; frame += blockDim.x) {
      Visit& visit = visits[frame];
      visit.column = search.column(visit.place, scores(first + frame));
      visit.score = scores(first + frame)[visit.column];
    }
  }
};

template <typename Search>
__device__ __forceinline__ void align(const AlignJob& job) {
  typedef typename Search::Backpointer Backpointer;
  const Utterance utterance = job.table.utterances[blockIdx.x];
  for (u32 frame = threadIdx.x; frame < utterance.frames; frame += blockDim.x) {
    job.visits[utterance.first_frame + frame] = {};
  }
  if (utterance.invalid) {
    if (threadIdx.x == 0) job.totals[blockIdx.x] = not_a_number<double>();
    return;
  }
  PlanReader plan = {job.table.words + utterance.plan};
  plan.next();  // The labels.
  const Search search(plan, utterance.columns, job.open_ends);
  const Segments segments = {utterance.frames, utterance.segment_len};
  const u64 len = search.len();
  Work work = {job.work + utterance.first_work};
  double* const checkpoints = work.take<double>(len * (segments.count() + 1));
  Backpointer* const backpointers = work.take<Backpointer>(len * segments.len);
  search.start(checkpoints, backpointers);
  with_rows(len, job.shared_bytes, work.take<double>(2 * len), [&](Rows<double> rows) {
    Viterbi<Search> kernel = {job, utterance, search, checkpoints, backpointers, rows};
    run_checkpointed(kernel, segments);
  });
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE align_chains(const AlignJob job) {
  align<ChainSearch>(job);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE align_graphs(const AlignJob job) {
  align<GeneralSearch>(job);
}
