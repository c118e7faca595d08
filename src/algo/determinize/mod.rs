//! Determinization, by Mohri's weighted subset construction.
//!
//! A state of the result is a set of input states, each with a residual score and an output that is
//! still delayed. An arc writes what the delayed outputs have in common. The two public functions
//! differ in what counts as output: the output labels, or the arcs themselves.

mod subsets;

use super::semiring::ZERO;
use super::{ArcId, ArcPaths, Mapped, NO_ARC, Semiring, coaccessible};
use crate::{Arc, EPSILON, Fsa, FsaError, Label, NOT_FINAL, Ragged, Result, StateId};
use subsets::{Element, Subsets};

/// The default size limit is this, plus [`LIMIT_PER_ARC`] for each arc of the input.
const BASE_LIMIT: usize = 30_000_000;
const LIMIT_PER_ARC: usize = 100;
/// Positions have 32 bits, and the limit is checked only after each arc.
const MAX_LIMIT: usize = i32::MAX as usize;

/// Determinization: an equivalent graph in which no two arcs of a state read the same label. Its arcs
/// are sorted by input label. As in OpenFst and k2, ε counts as a label like any other, so
/// [remove it](super::remove_epsilon) first if it should not.
///
/// Output labels are delayed until the input decides them, and what is left at the end is written by
/// arcs that read ε. If one input has several outputs, the tropical semiring keeps the best. Subsets
/// whose residual scores differ by less than 1.5e-5 may be merged.
///
/// The arc map lists the input arcs that were merged into each arc. They are alternatives, not a path:
/// to carry attributes or gradients, use [`determinize_best_paths`].
///
/// Time and memory follow the size of the result, which can be exponential or infinite. So
/// `size_limit` bounds the sum of the states in all subsets, their delayed labels, and the entries of
/// the arc map. `None` means 30 million, plus 100 for each arc of the input.
///
/// # Errors
/// At the size limit; in the log semiring, if one input has several outputs; or if a sum of scores
/// overflows.
pub fn determinize(
    fsa: &Fsa,
    semiring: Semiring,
    size_limit: Option<usize>,
) -> Result<Mapped<Ragged<ArcId>>> {
    let Mapped { fsa, arc_map } = Determinizer::run(fsa, Mode::Labels(semiring), size_limit)?;
    Ok(Mapped { fsa, arc_map: arc_map.arcs })
}

/// Determinization as k2 does it: a deterministic acceptor that has, for each string that `fsa` reads,
/// its best path. ε counts as a label like any other.
///
/// The arc map spells that path out, each input arc being delayed until the string decides it.
/// [`ArcPaths::output_labels`] gives the list of labels that each arc writes. With no
/// `weight_pushing`, an arc's score is the sum over its list. Otherwise the sum in that semiring over
/// the delayed scores is moved forward, which helps a beam search and changes no path's score.
///
/// Two cycles that read the same labels can delay their arcs for ever, even where [`determinize`]
/// would end. Its `size_limit` applies.
///
/// # Errors
/// At the size limit, or if a sum of scores overflows.
pub fn determinize_best_paths(
    fsa: &Fsa,
    weight_pushing: Option<Semiring>,
    size_limit: Option<usize>,
) -> Result<Mapped<ArcPaths>> {
    Determinizer::run(fsa, Mode::Arcs { weight_pushing }, size_limit)
}

/// What is delayed.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Labels(Semiring),
    Arcs { weight_pushing: Option<Semiring> },
}

/// An element of a subset, extended by one arc or by its final score.
#[derive(Clone, Copy)]
struct Candidate {
    label: Label,
    arc: ArcId,
    /// With the arc's next state and score, but without its output yet.
    element: Element,
    output: Option<u32>,
}

struct Determinizer<'a> {
    fsa: &'a Fsa,
    mode: Mode,
    subsets: Subsets,
    arcs: Ragged<Arc>,
    arc_map: ArcPaths,
    /// The candidates of one label, with one for each state.
    merged: Vec<Candidate>,
}

impl<'a> Determinizer<'a> {
    fn run(fsa: &'a Fsa, mode: Mode, size_limit: Option<usize>) -> Result<Mapped<ArcPaths>> {
        let limit =
            size_limit.unwrap_or(BASE_LIMIT + LIMIT_PER_ARC * fsa.num_arcs()).min(MAX_LIMIT);
        let subsets = Subsets::new(fsa.num_states() + 1, matches!(mode, Mode::Labels(_)));
        let (arcs, arc_map, merged) = Default::default();
        let mut this = Self { fsa, mode, subsets, arcs, arc_map, merged };
        // A dead end would add to the result, and could keep it from being finite.
        let is_useful = coaccessible(fsa);
        if is_useful.first() == Some(&true) {
            this.subsets.singleton(0);
        }
        let (mut final_scores, mut candidates, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        while final_scores.len() < this.subsets.len() {
            this.extend_subset(final_scores.len(), &is_useful, &mut candidates, &mut ends);
            final_scores.push(this.end(&ends)?);
            for alike in candidates.chunk_by(|a, b| a.label == b.label) {
                this.add_arc(alike)?;
                if this.subsets.size() + this.arc_map.arcs.values().len() > limit {
                    let states = this.subsets.len();
                    return Err(FsaError::DeterminizeLimit { limit, states }.into());
                }
            }
            this.arcs.end_row()?;
        }
        Ok(Mapped { fsa: Fsa::from_rows(this.arcs, final_scores)?, arc_map: this.arc_map })
    }

    /// A state past those of the input, at which only delayed labels are left to write.
    fn superfinal(&self) -> StateId {
        self.fsa.num_states() as StateId
    }

    /// Lists the ways to go on from a subset, by label and next state, and the ways to end there.
    fn extend_subset(
        &self,
        subset: usize,
        is_useful: &[bool],
        candidates: &mut Vec<Candidate>,
        ends: &mut Vec<Candidate>,
    ) {
        candidates.clear();
        ends.clear();
        for &from in self.subsets.elements(subset) {
            let extended = |state, score: f32| Element {
                state,
                residual: from.residual + f64::from(score),
                ..from
            };
            let is_superfinal = from.state == self.superfinal();
            let final_score = if is_superfinal { 0.0 } else { self.fsa.final_score(from.state) };
            if final_score != NOT_FINAL {
                let element = extended(self.superfinal(), final_score);
                ends.push(Candidate { label: EPSILON, arc: NO_ARC, element, output: None });
            }
            if is_superfinal {
                continue;
            }
            for (position, arc) in self.fsa.numbered_arcs_from(from.state) {
                let output = match self.mode {
                    Mode::Labels(_) => Some(arc.output).filter(|&label| label != EPSILON),
                    Mode::Arcs { .. } => Some(position),
                };
                if is_useful[arc.next as usize] && arc.score != NOT_FINAL {
                    let element = extended(arc.next, arc.score);
                    candidates.push(Candidate { label: arc.input, arc: position, element, output });
                }
            }
        }
        candidates.sort_unstable_by_key(|c| (c.label.wrapping_add(1), c.element.state, c.arc));
    }

    /// The final score of the subset that is being expanded.
    fn end(&mut self, ends: &[Candidate]) -> Result<f32> {
        self.merge(ends)?;
        let end = self.merged.first().map(|end| end.element);
        let (score, delayed) = end.map_or((ZERO, (0, 0)), |end| (end.residual, end.delayed));
        let delayed = self.subsets.symbols(delayed);
        match self.mode {
            Mode::Arcs { .. } => self.arc_map.finals.push(delayed.iter().copied())?,
            Mode::Labels(_) if delayed.is_empty() => {}
            Mode::Labels(_) => return self.add_arc(ends).map(|()| NOT_FINAL),
        }
        Ok(score as f32)
    }

    /// Adds the arc that stands for `alike`, which read one label.
    fn add_arc(&mut self, alike: &[Candidate]) -> Result<()> {
        self.merge(alike)?;
        let first = self.merged[0];
        let common =
            self.merged[1..].iter().fold(self.output_of(&first).count(), |common, other| {
                let pairs = self.output_of(&first).zip(self.output_of(other)).take(common);
                pairs.take_while(|(a, b)| a == b).count()
            });
        let residuals = self.merged.iter().map(|candidate| candidate.element.residual);
        let (written, output, score) = match self.mode {
            Mode::Labels(semiring) => {
                let output = self.output_of(&first).take(common).next();
                let arcs = alike.iter().map(|candidate| candidate.arc);
                self.arc_map.arcs.push(arcs.filter(|&arc| arc != NO_ARC))?;
                (common.min(1), output.unwrap_or(EPSILON), semiring.sum(residuals))
            }
            Mode::Arcs { weight_pushing } => {
                let delayed = self.subsets.symbols(first.element.delayed).iter().copied();
                let path = delayed.chain(first.output).take(common);
                let scores = path.clone().map(|arc| f64::from(self.fsa.arcs()[arc as usize].score));
                let score = weight_pushing
                    .map_or_else(|| scores.fold(0.0, |a, b| a + b), |by| by.sum(residuals));
                self.arc_map.arcs.push(path)?;
                (common, first.label, score)
            }
        };

        let next = if self.merged.len() == 1 && written == self.output_of(&first).count() {
            self.subsets.singleton(first.element.state)
        } else {
            for &Candidate { element, output, .. } in &self.merged {
                let element = Element { residual: element.residual - score, ..element };
                self.subsets.push(element, output, written);
            }
            self.subsets.finish()
        };
        self.arcs.push_value(Arc { input: first.label, output, next, score: score as f32 });
        Ok(())
    }

    /// Combines the candidates that reach the same state.
    fn merge(&mut self, candidates: &[Candidate]) -> Result<()> {
        self.merged.clear();
        for rivals in candidates.chunk_by(|a, b| a.element.state == b.element.state) {
            let mut kept = rivals[0];
            for rival in &rivals[1..] {
                let (ours, theirs) = (kept.element.residual, rival.element.residual);
                if self.mode != Mode::Labels(Semiring::Log) {
                    kept = if theirs > ours { *rival } else { kept };
                } else if self.output_of(&kept).eq(self.output_of(rival)) {
                    kept.element.residual = Semiring::Log.plus(ours, theirs);
                } else {
                    return Err(FsaError::NotFunctional.into());
                }
            }
            self.merged.push(kept);
        }
        Ok(())
    }

    fn output_of(&self, candidate: &Candidate) -> impl Iterator<Item = u32> {
        self.subsets.symbols(candidate.element.delayed).iter().copied().chain(candidate.output)
    }
}
