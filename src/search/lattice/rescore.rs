//! Lattice rescoring with an n-gram model.

use foldhash::HashMap;

use super::{Lattice, LatticeArc};
use crate::algo::{self, Mapped, Semiring};
use crate::lm::{ScoreSplit, WordId};
use crate::search::histories::{Histories, History};
use crate::search::{DecodeError, Decoder, SearchWarning};
use crate::{Arc, EPSILON, Fsa, Label, NOT_FINAL, NgramLm, Ragged, Result, SymbolTable};

/// While the result would be too large, the beam is halved, from at most this width.
const WIDEST_NARROWED_BEAM: f32 = 32.0;
/// Below this beam, only the best path is rescored.
const NARROWEST_BEAM: f32 = 0.01;

/// The model that replaces a graph's, and its weight if that is not the graph's.
#[derive(Clone, Debug)]
pub(in crate::search) struct Rescoring {
    pub(in crate::search) lm: NgramLm,
    pub(in crate::search) lm_scale: Option<f32>,
}

impl PartialEq for Rescoring {
    fn eq(&self, other: &Self) -> bool {
        self.lm.is_same(&other.lm) && self.lm_scale == other.lm_scale
    }
}

impl Rescoring {
    /// What rescoring needs of `decoder`, and the LM scale.
    pub(in crate::search) fn check<'a>(
        &self,
        decoder: &'a Decoder,
    ) -> Result<(&'a ScoreSplit, &'a SymbolTable, f32), DecodeError> {
        let (split, words) =
            decoder.score_split().zip(decoder.words()).ok_or(DecodeError::NotRescorable)?;
        match self.lm_scale.unwrap_or(split.lm_scale) {
            scale @ 0.0..=1e6 => Ok((split, words, scale)),
            value => Err(DecodeError::BadOption {
                name: "the LM scale",
                value,
                rule: "from 0 to a million",
            }),
        }
    }
}

impl Lattice {
    /// Replaces the scores of the graph's language model with the exact ones of `lm`, times
    /// `lm_scale` or else the scale that the graph was built with. The scores of pronunciations and
    /// silence, and the word penalty, stay. A word that `lm` lacks, in capitals and in small letters
    /// too, is scored as `<unk>`.
    ///
    /// The result has the same paths, with a state for each n-gram history that reaches a state here.
    /// If that would pass the limit on arcs, the beam is narrowed first, with a warning.
    ///
    /// # Errors
    /// Fails if the scale is negative or absurd, or the graph does not say which scores are its
    /// language model's. Those from [`HlgRecipe`](crate::pipeline::HlgRecipe) do.
    pub fn rescore(&self, lm: &NgramLm, lm_scale: Option<f32>) -> Result<Self> {
        let (split, words, lm_scale) =
            Rescoring { lm: lm.clone(), lm_scale }.check(&self.decoder)?;
        lm.check_file()?;
        let (ids, unknown) = self.look_up(words, lm);
        let expansion = Expansion { lm, lm_scale, split, ids, partial: self.partial };
        let (mut beam, mut max_arcs) = (self.beam, self.max_arcs);
        let mut expanded = expansion.run(&self.fsa, &self.arcs, max_arcs)?;
        let (fsa, arcs) = loop {
            if let Some(expanded) = expanded {
                break expanded;
            }
            beam = (beam / 2.0).min(WIDEST_NARROWED_BEAM);
            let Mapped { fsa, arc_map } = if beam >= NARROWEST_BEAM {
                algo::prune(&self.fsa, Semiring::Tropical, beam.into())?
            } else {
                (beam, max_arcs) = (0.0, usize::MAX);
                algo::shortest_path(&self.fsa)?
            };
            let arcs: Vec<_> = arc_map.iter().map(|&arc| self.arcs[arc as usize]).collect();
            expanded = expansion.run(&fsa, &arcs, max_arcs)?;
        };

        let mut warnings = self.warnings.clone();
        if beam < self.beam {
            warnings.retain(|warning| !matches!(warning, SearchWarning::NarrowedLattice { .. }));
            warnings.push(SearchWarning::NarrowedLattice { max_arcs: self.max_arcs, beam });
        }
        warnings.extend(unknown);
        let best_path = algo::shortest_path(&fsa)?.arc_map.into();
        Ok(Self { fsa, arcs: arcs.into(), best_path, beam, warnings, ..self.clone() })
    }

    /// The model's id of each word in the lattice, and a warning if it lacks any.
    fn look_up(
        &self,
        words: &SymbolTable,
        lm: &NgramLm,
    ) -> (HashMap<Label, WordId>, Option<SearchWarning>) {
        let (mut ids, mut unknown) = (HashMap::default(), Vec::new());
        for arc in self.fsa.arcs().iter().filter(|arc| arc.output != EPSILON) {
            ids.entry(arc.output).or_insert_with(|| {
                let word = words.symbol(arc.output).unwrap_or_default();
                let in_other_case = || [word.to_lowercase(), word.to_uppercase()];
                let listed = match lm.contains(word) {
                    true => None,
                    false => in_other_case().into_iter().find(|other| lm.contains(other)),
                };
                let listed = listed.as_deref().unwrap_or(word);
                if !lm.contains(listed) && !word.eq_ignore_ascii_case("<unk>") {
                    unknown.push(word);
                }
                lm.id(listed)
            });
        }
        let (count, words) = (unknown.len(), ids.len());
        let warn = |word: &&str| SearchWarning::UnknownToRescoringLm {
            count,
            words,
            word: (*word).into(),
        };
        (ids, unknown.first().map(warn))
    }
}

/// The composition of a lattice with an n-gram model, whose states are made on demand.
struct Expansion<'a> {
    lm: &'a NgramLm,
    lm_scale: f32,
    split: &'a ScoreSplit,
    ids: HashMap<Label, WordId>,
    partial: bool,
}

impl Expansion<'_> {
    /// `None` if there would be more than `max_arcs` arcs.
    fn run(
        &self,
        fsa: &Fsa,
        origins: &[LatticeArc],
        max_arcs: usize,
    ) -> Result<Option<(Fsa, Vec<LatticeArc>)>> {
        let (lm, split, mut histories) = (self.lm, self.split, Histories::new());
        let (_, start) = histories.advance(lm, History::default(), lm.id("<s>"));
        // The histories that have reached each state, and the position of each in that list.
        let mut reached = vec![Vec::new(); fsa.num_states()];
        let mut positions = HashMap::default();
        reached[0].push(start);
        let (mut arcs, mut new_origins, mut targets) = (Ragged::default(), Vec::new(), Vec::new());
        let (mut final_scores, mut first_states) =
            (Vec::new(), Vec::with_capacity(fsa.num_states()));
        for state in fsa.states() {
            first_states.push(final_scores.len() as u32);
            for history in std::mem::take(&mut reached[state as usize]) {
                positions.remove(&(state, history.hash));
                for (position, arc) in fsa.numbered_arcs_from(state) {
                    let origin = origins[position as usize];
                    let (mut graph_score, mut next) = (split.of_arc(origin.graph_arc), history);
                    if arc.output != EPSILON {
                        let lm_score;
                        (lm_score, next) = histories.advance(lm, history, self.ids[&arc.output]);
                        graph_score += split.word_score + self.lm_scale * lm_score;
                    }
                    let others = &mut reached[arc.next as usize];
                    targets.push(*positions.entry((arc.next, next.hash)).or_insert_with(|| {
                        others.push(next);
                        others.len() as u32 - 1
                    }));
                    arcs.push_value(arc.with_score(origin.acoustic_score + graph_score));
                    new_origins.push(LatticeArc { graph_score, ..origin });
                }
                if new_origins.len() > max_arcs {
                    return Ok(None);
                }
                arcs.end_row()?;
                final_scores.push(match fsa.final_score(state) {
                    NOT_FINAL => NOT_FINAL,
                    _ if self.partial => split.path_score,
                    _ => {
                        split.path_score
                            + self.lm_scale * histories.advance(lm, history, lm.id("</s>")).0
                    }
                });
            }
        }
        let renumber =
            |(arc, target): (&mut Arc, u32)| arc.next = first_states[arc.next as usize] + target;
        arcs.values_mut().iter_mut().zip(targets).for_each(renumber);
        Ok(Some((Fsa::from_rows(arcs, final_scores)?, new_origins)))
    }
}
