//! Minimization, by rustfst.
//!
//! rustfst takes weights within 1/1024 for equal, and may number states differently on each run. So it
//! gets an acceptor with no weights, whose labels stand for whole arcs, and its result is renumbered.

use indexmap::{IndexMap, IndexSet};
use rustfst::prelude::TropicalWeight;

use super::{Direction, Semiring, connect, shortest_distance};
use crate::{Arc, Fsa, FsaError, Label, NOT_FINAL, Result, StateId};

/// Scores are the same if they round to the same multiple of this. It is OpenFst's threshold.
const DELTA: f64 = 1e-6;

/// The graph with the fewest states that has the same paths, each with its labels and its score.
///
/// Scores are pushed toward the start first, unless a cycle has a positive one. An arc's two labels
/// count as one symbol, as does ε, so output labels stay where they are. There is no arc map.
///
/// Time: O(E log V), after the [`shortest_distance`] that pushing takes.
///
/// # Errors
/// If the graph is not deterministic: a state has two arcs with the same labels.
pub fn minimize(fsa: &Fsa) -> Result<Fsa> {
    check_deterministic(fsa)?;
    let fsa = connect(&without_impossible_arcs(fsa)?)?.fsa;
    if fsa.num_states() == 0 {
        return Ok(fsa);
    }
    let potentials = shortest_distance(&fsa, Semiring::Tropical, Direction::Backward)
        .map_or_else(|_| vec![0.0; fsa.num_states()], |found| found.values().to_vec());
    let mut symbols = Symbols::default();
    let mut fst = symbols.encode(&fsa, &potentials)?.to_rustfst::<TropicalWeight>()?;
    rustfst::algorithms::minimize(&mut fst).map_err(|it| FsaError::Rustfst(it.to_string()))?;
    symbols.decode(&Fsa::from_rustfst(&fst)?, potentials[0])
}

fn check_deterministic(fsa: &Fsa) -> Result<(), FsaError> {
    let mut labels = Vec::new();
    let is_ambiguous = |&state: &StateId| {
        labels.clear();
        labels.extend(fsa.arcs_from(state).iter().map(|arc| (arc.input, arc.output)));
        labels.sort_unstable();
        labels.windows(2).any(|pair| pair[0] == pair[1])
    };
    fsa.states()
        .find(is_ambiguous)
        .map_or(Ok(()), |state| Err(FsaError::NotDeterministic { state }))
}

fn without_impossible_arcs(fsa: &Fsa) -> Result<Fsa> {
    let possible = fsa.arcs_with_sources().filter(|(_, arc)| arc.score > f32::NEG_INFINITY);
    Fsa::new(fsa.final_scores().to_vec(), possible)
}

/// The score of each distinct arc, by its labels and its rounded score. Ending has no labels.
#[derive(Default)]
struct Symbols(IndexMap<(Option<(Label, Label)>, u64), f64>);

impl Symbols {
    /// Each final score becomes an arc to one more state.
    fn encode(&mut self, fsa: &Fsa, potentials: &[f64]) -> Result<Fsa> {
        let (end, mut arcs) = (fsa.num_states() as StateId, Vec::with_capacity(fsa.num_arcs()));
        let mut add = |state: StateId, labels, score: f32, next: StateId| {
            let ahead = potentials.get(next as usize).copied().unwrap_or(0.0);
            let score = f64::from(score) + ahead - potentials[state as usize];
            // Adding 0 gives -0 the bits of 0.
            let entry = self.0.entry((labels, ((score / DELTA).round() + 0.0).to_bits()));
            let symbol = entry.index() as Label;
            entry.or_insert(score);
            arcs.push((state, Arc::new(symbol, symbol, next)));
        };
        for state in fsa.states() {
            for arc in fsa.arcs_from(state) {
                add(state, Some((arc.input, arc.output)), arc.score, arc.next);
            }
            if fsa.final_score(state) != NOT_FINAL {
                add(state, None, fsa.final_score(state), end);
            }
        }
        // A cycle makes rustfst use Hopcroft's algorithm. Its other one recurses as deep as a path is long.
        let unused = self.0.len() as Label;
        arcs.push((end, Arc::new(unused, unused, end)));
        Fsa::new((0..=end).map(|state| if state == end { 0.0 } else { NOT_FINAL }).collect(), arcs)
    }

    /// Numbers the states breadth-first, and sorts the arcs by their labels. The `total` that pushing
    /// took out goes to the start state or, if paths come back to that, to the final scores.
    fn decode(&self, encoded: &Fsa, total: f64) -> Result<Fsa> {
        let is_reentered = encoded.arcs().iter().any(|arc| arc.next == 0);
        let (mut states, mut final_scores, mut arcs) =
            (IndexSet::from([0]), Vec::new(), Vec::new());
        while let Some(&state) = states.get_index(final_scores.len()) {
            let (source, mut final_score) = (final_scores.len() as StateId, NOT_FINAL);
            let meaning = |arc: &Arc| Some((self.0.get_index(arc.input as usize)?, arc.next));
            let mut leaving: Vec<_> = encoded.arcs_from(state).iter().filter_map(meaning).collect();
            leaving.sort_unstable_by_key(|&((&(labels, _), _), _)| labels);
            for ((&(labels, _), &score), next) in leaving {
                let takes_total = if is_reentered { labels.is_none() } else { source == 0 };
                let score = (score + if takes_total { total } else { 0.0 }) as f32;
                match labels {
                    Some((input, output)) => {
                        let next = states.insert_full(next).0 as StateId;
                        arcs.push((source, Arc { input, output, next, score }));
                    }
                    None => final_score = score,
                }
            }
            final_scores.push(final_score);
        }
        Fsa::new(final_scores, arcs)
    }
}
