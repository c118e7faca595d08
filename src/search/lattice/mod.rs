//! Lattices: generating them during the search, and what is computed from them.

mod confidence;
mod cycles;
mod recorder;
mod rescore;
mod words;

use std::fmt;
use std::sync::Arc as Shared;

pub(crate) use recorder::worse_by;
pub(super) use recorder::{End, Link, Recorder};
pub(super) use rescore::Rescoring;
pub(crate) use words::WordLattice;

use super::decoder::Path;
use super::{Decoder, Hypothesis, SearchWarning};
use crate::algo::{self, ArcId};
use crate::{EPSILON, Fsa, Label, Result};
use confidence::WordPosteriors;

/// The paths of one utterance that survived the search and came close to the best. Clones share it.
///
/// It is an acyclic [`Fsa`] with a state for each frame and state of the decoding graph that those
/// paths visit, so all of [`algo`] applies to it.
///
/// ```
/// use ctcgraph::{DecodeOptions, Decoder, Emissions, Topology, ctc_topo, lattices};
///
/// let decoder = Decoder::new(ctc_topo(Topology::Standard, 3, 0)?, None)?;
/// let scores = [-30.0_f32, 0.75_f32.ln(), 0.25_f32.ln()];
/// let found = lattices(&decoder, &Emissions::new(&scores, [1, 1, 3])?, &DecodeOptions::default())?;
/// let nbest = found[0].nbest(5)?;
/// assert_eq!(nbest.iter().map(|path| path.words[0].id).collect::<Vec<_>>(), [1, 2]);
/// assert!((nbest[0].words[0].confidence.unwrap() - 0.75).abs() < 1e-6);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Lattice {
    decoder: Decoder,
    pub(crate) fsa: Fsa,
    arcs: Shared<[LatticeArc]>,
    /// It is kept so that ties are broken as the search broke them.
    best_path: Shared<[ArcId]>,
    frames: usize,
    partial: bool,
    beam: f32,
    max_arcs: usize,
    warnings: Vec<SearchWarning>,
}

/// Where an arc of a [`Lattice`] came from. Its two scores add up to that of the arc.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LatticeArc {
    /// The position of its arc in the decoding graph.
    pub graph_arc: ArcId,
    /// The number of frames before it. It consumes the next, unless it reads ε.
    pub frame: u32,
    /// The score of its class at that frame, or 0 for ε.
    pub acoustic_score: f32,
    /// The score of the graph's arc, or what [rescoring](Lattice::rescore) has put in its place.
    pub graph_score: f32,
}

impl fmt::Debug for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lattice")
            .field("frames", &self.frames)
            .field("num_arcs", &self.arcs.len())
            .finish_non_exhaustive()
    }
}

impl PartialEq for Lattice {
    fn eq(&self, other: &Self) -> bool {
        (&self.fsa, &self.arcs, self.partial) == (&other.fsa, &other.arcs, other.partial)
    }
}

impl Lattice {
    /// The lattice as a WFST from classes to words. Its states are sorted topologically and by
    /// frame, and each lies on a path. A final score is all graph score.
    pub fn fsa(&self) -> &Fsa {
        &self.fsa
    }

    /// For each arc of [`fsa`](Self::fsa), its origin and the parts of its score.
    pub fn arcs(&self) -> &[LatticeArc] {
        &self.arcs
    }

    /// The decoder whose graph was searched.
    #[doc(hidden)]
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// The number of frames on each path.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// Whether no path reached a final state of the graph. The lattice then has the paths that were
    /// active at the end, as the search's [partial](Hypothesis::partial) result does.
    pub fn is_partial(&self) -> bool {
        self.partial
    }

    /// The lattice beam. It is narrower than was asked for if the lattice would have had too many arcs.
    pub fn beam(&self) -> f32 {
        self.beam
    }

    /// What the user should know: that the beam was narrowed, or that rescoring met unknown words.
    pub fn warnings(&self) -> &[SearchWarning] {
        &self.warnings
    }

    /// The best path, with confidences.
    ///
    /// # Errors
    /// Fails as [`nbest`](Self::nbest) does.
    pub fn best_path(&self) -> Result<Hypothesis> {
        Ok(self.hypothesis(&self.best_path, &WordPosteriors::new(self)?))
    }

    /// The best path of each of the `n` best word sequences, with confidences. The first is the best
    /// path. The list is exact for the lattice, and so for the graph as far as the beams reach.
    ///
    /// # Errors
    /// Fails if the paths have more than 2³¹-1 arcs in all.
    pub fn nbest(&self, n: usize) -> Result<Vec<Hypothesis>> {
        let (paths, posteriors) = (algo::nbest(&self.fsa, n)?, WordPosteriors::new(self)?);
        let others =
            paths.iter().filter(|path| self.words_of(path).ne(self.words_of(&self.best_path)));
        let paths = [&*self.best_path].into_iter().chain(others).take(n);
        let mut found: Vec<_> = paths.map(|path| self.hypothesis(path, &posteriors)).collect();
        // The order was found with the scores of the arcs, which are rounded sums.
        if let Some((_, rest)) = found.split_first_mut() {
            rest.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        Ok(found)
    }

    /// The result of [`decode`](crate::decode).
    pub(super) fn result(&self, nbest: Option<usize>) -> Result<Hypothesis> {
        let nbest = nbest.map(|n| self.nbest(n)).transpose()?.unwrap_or_default();
        let best = nbest.first().cloned().map_or_else(|| self.best_path(), Ok)?;
        Ok(Hypothesis { nbest, warnings: self.warnings.clone(), ..best })
    }

    fn words_of(&self, path: &[ArcId]) -> impl Iterator<Item = Label> {
        path.iter().map(|&arc| self.fsa.arcs()[arc as usize].output).filter(|&word| word != EPSILON)
    }

    /// The acoustic score and the graph score of `path`.
    fn scores_of(&self, path: &[ArcId]) -> (f64, f64) {
        path.iter().map(|&arc| self.arcs[arc as usize]).fold(
            (0.0, 0.0),
            |(acoustic, graph), arc| {
                (acoustic + f64::from(arc.acoustic_score), graph + f64::from(arc.graph_score))
            },
        )
    }

    fn hypothesis(&self, path: &[ArcId], posteriors: &WordPosteriors) -> Hypothesis {
        let end = path.last().map_or(0, |&arc| self.fsa.arcs()[arc as usize].next);
        let (final_score, (acoustic, graph)) = (self.fsa.final_score(end), self.scores_of(path));
        let graph_score = graph + f64::from(final_score);
        let mut found = self.decoder.hypothesis(Path {
            arcs: path.iter().map(|&arc| self.arcs[arc as usize].graph_arc).collect(),
            score: acoustic + graph_score,
            final_score: (!self.partial).then_some(final_score),
        });
        posteriors.assign(&mut found.words);
        Hypothesis { graph_score, ..found }
    }
}
