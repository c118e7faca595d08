//! Operations on weighted finite-state transducers (WFSTs), each with its arc map.
//!
//! An *arc map* says, for each arc of a result, which arcs of the input it came from. Attributes that
//! are kept beside a graph, and gradients, then pass through any operation as one gather.
//!
//! ```
//! use ctcgraph::algo::{self, Epsilons, Semiring};
//! use ctcgraph::{Fsa, Topology, ctc_topo};
//!
//! // The CTC graph of the token 1, and its one path over the frames `blank 1 1`.
//! let topology = ctc_topo(Topology::Standard, 2, 0)?;
//! let graph = algo::compose(&topology, &Fsa::linear(&[1])?, Epsilons::Filter)?;
//! let frames = algo::compose(&Fsa::linear(&[0, 1, 1])?, &graph.fsa, Epsilons::Filter)?;
//! assert_eq!(algo::total_score(&frames.fsa, Semiring::Log)?, 0.0);
//!
//! let first_arc = graph.arc_map.left[0] as usize;
//! assert_eq!(graph.fsa.arcs()[0].input, topology.arcs()[first_arc].input);
//! # Ok::<(), ctcgraph::Error>(())
//! ```
//!
//! Scores are natural logs and higher is better, so the tropical semiring takes a maximum. Each
//! operation runs on one thread and gives the same result every time. For a batch, use
//! [`compose_pairs`] or [`FsaVec::try_map`](crate::FsaVec::try_map), which give each graph a thread.
//! In the costs below, V is the number of states, E of arcs, and D the most arcs that leave a state.

mod arc_map;
mod arc_sort;
#[doc(hidden)]
pub mod batch;
mod closure;
mod compose;
mod concatenate;
mod connect;
mod determinize;
mod expand;
mod invert;
mod minimize;
mod nbest;
mod posteriors;
mod project;
mod prune;
mod relaxation;
mod remove_epsilon;
mod reverse;
mod sample_paths;
mod self_loops;
mod semiring;
mod shortest_distance;
mod shortest_path;
mod top_sort;
mod union;

pub use arc_map::{ArcId, ArcPairs, ArcPaths, Mapped, NO_ARC};
pub use arc_sort::arc_sort;
pub use closure::closure;
pub use compose::{Epsilons, compose, compose_pairs, intersect, intersect_pairs};
pub use concatenate::concatenate;
pub(crate) use connect::coaccessible;
pub use connect::connect;
pub use determinize::{determinize, determinize_best_paths};
pub use expand::expand_outputs;
pub use invert::invert;
pub use minimize::minimize;
pub use nbest::nbest;
pub use posteriors::arc_posteriors;
pub use project::project;
pub use prune::prune;
pub(crate) use relaxation::has_positive_epsilon_cycle;
pub(crate) use remove_epsilon::remove_epsilon_forward;
pub use remove_epsilon::{remove_epsilon, without_epsilon};
pub use reverse::reverse;
pub use sample_paths::sample_paths;
pub use self_loops::{add_epsilon_self_loops, remove_epsilon_self_loops};
pub use semiring::Semiring;
pub use shortest_distance::{Direction, Distances, shortest_distance, total_score};
pub use shortest_path::shortest_path;
pub use top_sort::top_sort;
pub(crate) use top_sort::{epsilon_order, topological_order};
pub use union::union;
