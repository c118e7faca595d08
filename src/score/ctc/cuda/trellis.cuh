// The recursions of each kind of graph, for rows that the threads of a block stride over.
//
// A trellis computes `rows.current` from `rows.previous`, and ends with a barrier. `emitted` has
// the frame's probability for each column. An emitter is an emitting state: a cell that consumes a
// frame. The forward pass stores its alpha in `record`, and the backward pass multiplies that by
// its beta.
#pragma once

#include "chain.cuh"
#include "graph.cuh"

// Even cells are blanks, and cell 2j + 1 is token j.
template <typename Real>
struct ChainTrellis {
  typedef Scaled<Real> Number;

  const Targets& targets;
  const ChainPlan plan;

  __device__ ChainTrellis(const ChainJob& job, const Utterance& utterance)
      : targets(job.targets), plan(job.step, utterance) {}

  __device__ u32 len() const { return 2 * plan.slots - 1; }
  __device__ u32 emitters() const { return len(); }
  __device__ float max_log_growth() const { return 1.1f; }
  __device__ u32 label(u32 column) const { return plan.column_labels()[column]; }

  __device__ u32 blank_column() const { return plan.columns()[plan.slots - 1]; }
  __device__ u32 column(u32 cell) const {
    return cell % 2 == 0 ? blank_column() : plan.columns()[cell / 2];
  }
  __device__ u32 count_emitters(u32 column) const {
    const u32* const starts = plan.column_starts();
    return column == blank_column() ? plan.slots : starts[column + 1] - starts[column];
  }
  __device__ u32 emitter(u32 column, u32 at) const {
    if (column == blank_column()) return 2 * at;
    return 2 * plan.sorted()[plan.column_starts()[column] + at] + 1;
  }

  __device__ void seed_alphas(Rows<Number> rows) const { set_only(rows.current, 0); }
  __device__ void seed_betas(Number* row) const { set_only(row, len() - 1); }

  __device__ void forward(Rows<Number> rows, const Number* emitted, Number* record) const {
    for (u32 cell = threadIdx.x; cell < len(); cell += blockDim.x) {
      const Number alpha = entering<-1>(rows.previous, cell) * emitted[column(cell)];
      record[cell] = rows.current[cell] = alpha.normalized();
    }
    __syncthreads();
  }

  __device__ void backward(Rows<Number> rows, const Number* emitted, Number* record) const {
    for (u32 cell = threadIdx.x; cell < len(); cell += blockDim.x) {
      const Number beta = entering<1>(rows.previous, cell);
      rows.current[cell] = (beta * emitted[column(cell)]).normalized();
      record[cell] = record[cell] * beta;
    }
    __syncthreads();
  }

  __device__ Number total(const Number* last) const { return entering<-1>(last, len() - 1); }

 private:
  __device__ void set_only(Number* row, u32 only) const {
    for (u32 cell = threadIdx.x; cell < len(); cell += blockDim.x) {
      row[cell] = cell == only ? Number::one() : Number::zero();
    }
    __syncthreads();
  }

  // The sum over `cell` itself and its neighbours on one side. Below 0, an index wraps past the end.
  template <int SIDE>
  __device__ Number entering(const Number* row, u32 cell) const {
    const u32 near = cell + u32(SIDE), far = near + u32(SIDE);
    const bool is_token = cell % 2 == 1;
    Number sum = near < len() ? row[near] : Number::zero();
    if (!is_token || targets.rule.tokens_loop) sum = sum + row[cell];
    if (is_token && far < len() &&
        targets.rule.may_skip_blank(plan.labels()[cell / 2], plan.labels()[far / 2])) {
      sum = sum + row[far];
    }
    return sum;
  }
};

// The cells are the vertices, and then the value that is 1 in the first step and 0 after it.
template <typename Real>
struct GraphTrellis {
  typedef Scaled<Real> Number;

  const GraphJob& job;
  const GraphPlan plan;

  __device__ GraphTrellis(const GraphJob& job, const Utterance& utterance)
      : job(job), plan(job.plans[utterance.plan]) {}

  __device__ u32 len() const { return plan.vertices + 1; }
  __device__ u32 emitters() const { return plan.nodes; }
  __device__ float max_log_growth() const { return plan.max_log_growth; }
  __device__ u32 label(u32 column) const { return word(plan.column_labels, column); }

  __device__ u32 count_emitters(u32 column) const {
    return word(plan.column_starts, column + 1) - word(plan.column_starts, column);
  }
  __device__ u32 emitter(u32 column, u32 at) const {
    return word(plan.column_nodes, word(plan.column_starts, column) + at);
  }

  __device__ void seed_alphas(Rows<Number> rows) const {
    seed_betas(rows.previous);
    compute<false>(rows, [](u32, Number sum) { return sum.normalized(); });
  }

  __device__ void seed_betas(Number* row) const {
    for (u32 cell = threadIdx.x; cell < len(); cell += blockDim.x) {
      row[cell] = cell == plan.vertices ? Number::one() : Number::zero();
    }
    __syncthreads();
  }

  __device__ void forward(Rows<Number> rows, const Number* emitted, Number* record) const {
    compute<false>(rows, [&](u32 node, Number sum) {
      return record[node] = (sum * emitted[word(plan.node_columns, node)]).normalized();
    });
  }

  __device__ void backward(Rows<Number> rows, const Number* emitted, Number* record) const {
    compute<true>(rows, [&](u32 node, Number beta) {
      beta = beta.normalized();
      record[node] = record[node] * beta;
      return (beta * emitted[word(plan.node_columns, node)]).normalized();
    });
  }

  __device__ Number total(const Number* last) const {
    Number sum = Number::zero();
    for (u32 term = plan.first_final; term < plan.end_of_finals; ++term) {
      sum = sum + last[job.terms[term].source] * weight(job.terms[term], term);
    }
    return sum;
  }

 private:
  __device__ u32 word(u32 array, u32 at) const { return job.words[array + at]; }

  __device__ Number weight(const Term& term, u32 index) const {
    if constexpr (sizeof(Real) == sizeof(float)) {
      return term.weight;
    } else {
      return job.double_weights[index];
    }
  }

  // Sums the terms of each vertex, a level at a time. `finish_node` gives the value of a node.
  template <bool BACKWARD, typename FinishNode>
  __device__ __forceinline__ void compute(Rows<Number> rows, FinishNode finish_node) const {
    const u32 starts = BACKWARD ? plan.backward_starts : plan.forward_starts;
    if (threadIdx.x == 0) rows.current[plan.vertices] = Number::zero();
    for (u32 done = 0; done < plan.levels; ++done) {
      const u32 level = BACKWARD ? plan.levels - 1 - done : done;
      const u32 end = word(plan.level_starts, level + 1);
      for (u32 vertex = word(plan.level_starts, level) + threadIdx.x; vertex < end;
           vertex += blockDim.x) {
        Number sum = Number::zero();
        const u32 end_of_terms = word(starts, vertex + 1);
#pragma unroll 2
        for (u32 index = word(starts, vertex); index < end_of_terms; ++index) {
          const Term term = job.terms[index];
          const Number* const source = term.source < plan.vertices
                                           ? rows.current + term.source
                                           : rows.previous + (term.source - plan.vertices);
          sum = sum + *source * weight(term, index);
        }
        rows.current[vertex] = level == 0 ? finish_node(vertex, sum) : sum.normalized();
      }
      __syncthreads();
    }
  }
};
