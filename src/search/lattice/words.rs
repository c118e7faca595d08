//! From a lattice with an arc for each frame to one with an arc for each word.

use super::Lattice;
use crate::algo::{self, ArcPaths, Mapped, Semiring};
use crate::{
    DecodeError, EPSILON, ErrorKind, Fsa, FsaError, Label, NOT_FINAL, Result, Side, StateId,
};

/// A word lattice with times, as HTK has them. It has one end, which is its last node.
pub(crate) struct WordLattice {
    /// The frame of each node.
    pub(crate) frames: Vec<usize>,
    pub(crate) links: Vec<WordLink>,
}

/// The best way from one node to another with one word. The links into the end have ε.
pub(crate) struct WordLink {
    pub(crate) from: StateId,
    pub(crate) to: StateId,
    pub(crate) word: Label,
    pub(crate) acoustic_score: f64,
    pub(crate) graph_score: f64,
}

impl Lattice {
    /// The deterministic acceptor of the lattice's word sequences, each with the score of its best
    /// path. It has no times, and is the form to [draw](crate::formats::LatticeView::to_svg).
    ///
    /// # Errors
    /// Fails if the result would pass the size limit of [`algo::determinize`].
    pub fn word_graph(&self) -> Result<Fsa> {
        self.word_graph_within(None)
    }

    pub(crate) fn word_graph_within(&self, size_limit: Option<usize>) -> Result<Fsa> {
        let words = algo::determinize(&self.word_arcs()?.fsa, Semiring::Tropical, size_limit);
        words.map(|words| words.fsa).map_err(|error| match error.kind() {
            ErrorKind::Fsa(FsaError::DeterminizeLimit { .. }) => {
                DecodeError::WordGraphTooLarge { beam: self.beam() }.into()
            }
            _ => error,
        })
    }

    /// Its nodes are the states that follow a word's label.
    pub(crate) fn word_lattice(&self) -> Result<WordLattice> {
        let Mapped { fsa, arc_map } = self.word_arcs()?;
        let end = fsa.num_states() as StateId;
        // For each node, its state in the lattice and its frame.
        let (mut states, mut frames) = (vec![0; fsa.num_states()], vec![0; fsa.num_states()]);
        let (mut links, mut leaving) = (Vec::new(), Vec::new());
        for from in fsa.states() {
            for (position, arc) in fsa.numbered_arcs_from(from) {
                let path = arc_map.arcs.row(position);
                let last = path[path.len() - 1] as usize;
                states[arc.next as usize] = self.fsa.arcs()[last].next;
                frames[arc.next as usize] = self.arcs[last].frame as usize
                    + usize::from(self.fsa.arcs()[last].input != EPSILON);
                let (acoustic_score, graph_score) = self.scores_of(path);
                leaving.push(WordLink {
                    from,
                    to: arc.next,
                    word: arc.output,
                    acoustic_score,
                    graph_score,
                });
            }
            let total = |link: &WordLink| link.acoustic_score + link.graph_score;
            leaving.sort_by(|a, b| {
                (a.to, a.word).cmp(&(b.to, b.word)).then(total(b).total_cmp(&total(a)))
            });
            leaving.dedup_by_key(|link| (link.to, link.word));
            links.append(&mut leaving);
            if fsa.final_score(from) != NOT_FINAL {
                let path = arc_map.finals.row(from);
                let last = path
                    .last()
                    .map_or(states[from as usize], |&arc| self.fsa.arcs()[arc as usize].next);
                let (acoustic_score, graph_score) = self.scores_of(path);
                let graph_score = graph_score + f64::from(self.fsa.final_score(last));
                links.push(WordLink { from, to: end, word: EPSILON, acoustic_score, graph_score });
            }
        }
        frames.push(self.frames);
        Ok(WordLattice { frames, links })
    }

    /// Joins the arcs that write no word to the next that does.
    fn word_arcs(&self) -> Result<Mapped<ArcPaths>> {
        let words = algo::project(&self.fsa, Side::Output).fsa;
        algo::remove_epsilon_forward(&words, Semiring::Tropical, Semiring::Tropical)
    }
}
