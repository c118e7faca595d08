// The Viterbi algorithm with a block for each utterance. It makes the choices that the CPU makes.
//
// Threads stride over rows in global memory, so a graph may have any size. One thread follows the
// path back.

#include "../gpu/table.cuh"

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
  u64 open_ends;
};

// A search steps a row over one frame, records a choice for each state, and ends the step with a
// barrier. `scores` has the frame's score for each column.
struct ChainSearch {
  typedef unsigned char Choice;  // How many states back the path was.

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

  __device__ void start(double* row, Choice*) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      row[state] = state == 0 ? 0 : -infinity();
    }
    __syncthreads();
  }

  __device__ void step(const double* before, double* row, const double* scores,
                       Choice* choices) const {
    for (u32 state = threadIdx.x; state < len(); state += blockDim.x) {
      double best = chain.loops(state) ? before[state] : -infinity();
      Choice choice = 0;
      const u32 reach = chain.skips_to(state) ? 2 : min(state, 1u);
      for (u32 back = 1; back <= reach; ++back) {
        if (before[state - back] > best) {
          best = before[state - back];
          choice = back;
        }
      }
      row[state] = best + scores[column(state, scores)];
      choices[state] = choice;
    }
    __syncthreads();
  }

  __device__ double finish(const double* last, u32& state) const {
    state = len() - 1;
    if (state > 0 && last[state - 1] > last[state]) --state;
    return last[state];
  }

  // Moves `state` to the frame before.
  __device__ Visit step_back(u32& state, const double* scores, const Choice* choices) const {
    const u32 read = column(state, scores);
    const Visit visit = {scores[read], read, state};
    state -= choices[state];
    return visit;
  }
};

// As `Incoming` of general.rs.
struct GeneralSearch {
  typedef u32 Choice;  // The place of the arc.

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

  __device__ void start(double* row, Choice* choices) const { step(nullptr, row, nullptr, choices); }

  __device__ double arrive(u32 place, const double* before, const double* row,
                           const double* scores) const {
    const u32 source = sources[place];
    const double score = __int_as_float(arc_scores[place]);
    if (source < len()) return row[source] + score;
    if (source == 2 * len()) return before ? -infinity() : 0;
    return before ? before[source - len()] + score + scores[columns[place]] : -infinity();
  }

  __device__ void step(const double* before, double* row, const double* scores,
                       Choice* choices) const {
    for (u32 level = 0; level + 1 < level_starts.len; ++level) {
      const u32 end = level_starts[level + 1];
      for (u32 state = level_starts[level] + threadIdx.x; state < end; state += blockDim.x) {
        double best = -infinity();
        Choice choice = 0;
        for (u32 place = starts[state]; place < starts[state + 1]; ++place) {
          const double value = arrive(place, before, row, scores);
          if (value >= best) {
            best = value;
            choice = place;
          }
        }
        row[state] = best;
        choices[state] = choice;
      }
      __syncthreads();
    }
  }

  __device__ double finish(const double* last, u32& state) const {
    double best = -infinity();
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
  __device__ Visit step_back(u32& state, const double* scores, const Choice* choices) const {
    u32 place = choices[state];
    while (sources[place] < len()) place = choices[sources[place]];
    state = sources[place] - len();
    return {scores[columns[place]], columns[place], place};
  }
};

template <typename Search>
struct Viterbi {
  typedef typename Search::Choice Choice;

  const AlignJob& job;
  const Utterance& utterance;
  const Search search;
  const u32 len;
  double* const checkpoints;
  double* const rows;  // Two, in turn.
  Choice* const choices;
  u32 state = 0;  // In the first thread: where the path is, as it is followed back.

  __device__ Viterbi(const AlignJob& job, const Utterance& utterance, PlanReader plan, Work work)
      : job(job),
        utterance(utterance),
        search(plan, utterance.columns, job.open_ends),
        len(search.len()),
        checkpoints(work.take<double>(u64(count_segments(utterance) + 1) * len)),
        rows(work.take<double>(u64(2) * len)),
        choices(work.take<Choice>(u64(utterance.segment_len) * len)) {}

  __device__ const double* scores(u64 frame) const {
    return job.table.values + utterance.first_value + frame * utterance.columns;
  }

  __device__ void forward(u32 segment, u32 first, u32 frames) {
    const double* before = checkpoints + u64(segment) * len;
    for (u64 frame = 0; frame < frames; ++frame) {
      double* const row = rows + frame % 2 * len;
      search.step(before, row, scores(first + frame), choices + frame * len);
      before = row;
    }
    copy_row(checkpoints + u64(segment + 1) * len, before, len);
  }

  __device__ bool turn(u32 segments) {
    if (threadIdx.x == 0) {
      job.totals[blockIdx.x] = search.finish(checkpoints + u64(segments) * len, state);
    }
    __syncthreads();
    return job.totals[blockIdx.x] > -infinity();
  }

  __device__ void backward(u32 first, u32 frames) {
    if (threadIdx.x == 0) {
      Visit* const visits = job.visits + utterance.first_frame + first;
      for (u64 frame = frames; frame-- > 0;) {
        visits[frame] = search.step_back(state, scores(first + frame), choices + frame * len);
      }
    }
    __syncthreads();
  }

  __device__ static void run(const AlignJob& job) {
    const Utterance utterance = job.table.utterances[blockIdx.x];
    for (u32 frame = threadIdx.x; frame < utterance.frames; frame += blockDim.x) {
      job.visits[utterance.first_frame + frame] = {};
    }
    if (utterance.invalid) {
      if (threadIdx.x == 0) job.totals[blockIdx.x] = not_a_number();
      return;
    }
    PlanReader plan = {job.table.words + utterance.plan};
    plan.next();  // The labels.
    Viterbi kernel(job, utterance, plan, Work{job.work + utterance.first_work});
    kernel.search.start(kernel.checkpoints, kernel.choices);
    sweep(kernel, utterance);
  }
};

extern "C" __global__ void __launch_bounds__(MAX_THREADS) align_chains(const AlignJob job) {
  Viterbi<ChainSearch>::run(job);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) align_graphs(const AlignJob job) {
  Viterbi<GeneralSearch>::run(job);
}
