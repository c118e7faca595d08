//! From a lattice with an arc for each frame to one with an arc for each word.

use std::collections::BTreeMap;

use super::Lattice;
use crate::algo::{self, Semiring};
use crate::threads::check_interrupt_at;
use crate::{
    Arc, DecodeError, EPSILON, ErrorKind, Fsa, FsaError, Label, NOT_FINAL, Result, StateId,
};

/// In a dense lattice, each word can follow thousands of others. So there is a limit on the links,
const MAX_LINKS: usize = 4_000_000;
/// and on how often each arc is followed to find them, beyond what a small lattice may take.
const MAX_VISITS_PER_ARC: usize = 50;
const SPARE_VISITS: usize = 20_000_000;

/// A word lattice with times, as HTK has them. It has one end, which is its last node.
pub(crate) struct WordLattice {
    /// The frame of each node.
    pub(crate) frames: Vec<usize>,
    /// By the node that they leave.
    pub(crate) links: Vec<WordLink>,
}

/// The best way from one node to another with one word. The links into the end have ε.
#[derive(Clone, Copy)]
pub(crate) struct WordLink {
    pub(crate) from: StateId,
    pub(crate) to: StateId,
    pub(crate) word: Label,
    pub(crate) scores: Scores,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Scores {
    pub(crate) acoustic: f64,
    pub(crate) graph: f64,
}

impl Scores {
    fn plus(self, acoustic: f32, graph: f32) -> Self {
        Self { acoustic: self.acoustic + f64::from(acoustic), graph: self.graph + f64::from(graph) }
    }

    fn total(self) -> f64 {
        self.acoustic + self.graph
    }

    fn keep_best<K: Ord>(self, key: K, best: &mut BTreeMap<K, Self>) {
        let known = best.entry(key).or_insert(self);
        *known = if self.total() > known.total() { self } else { *known };
    }
}

impl Lattice {
    /// The deterministic acceptor of the lattice's word sequences, each with the score of its best
    /// path. It has no times, and is the form to [draw](crate::formats::LatticeView::to_svg).
    ///
    /// # Errors
    /// Fails if the lattice has more than 4 million word links, or if the result would pass the size
    /// limit of [`algo::determinize`].
    #[doc(hidden)]
    pub fn word_graph(&self) -> Result<Fsa> {
        self.word_graph_within(None)
    }

    pub(crate) fn word_graph_within(&self, size_limit: Option<usize>) -> Result<Fsa> {
        let WordLattice { frames, links } = self.word_lattice()?;
        let mut final_scores = vec![NOT_FINAL; frames.len() - 1];
        let (ends, words): (Vec<_>, Vec<_>) =
            links.into_iter().partition(|link| link.word == EPSILON);
        ends.iter().for_each(|end| final_scores[end.from as usize] = end.scores.total() as f32);
        let arc = |link: WordLink| {
            (
                link.from,
                Arc::new(link.word, link.word, link.to).with_score(link.scores.total() as f32),
            )
        };
        let words = Fsa::new(final_scores, words.into_iter().map(arc))?;
        let words = algo::determinize(&words, Semiring::Tropical, size_limit);
        words.map(|words| words.fsa).map_err(|error| match error.kind() {
            ErrorKind::Fsa(FsaError::DeterminizeLimit { .. }) => self.too_many_words().into(),
            _ => error,
        })
    }

    fn too_many_words(&self) -> DecodeError {
        DecodeError::WordGraphTooLarge { beam: self.beam() }
    }

    /// Its nodes are the start and the states that follow a word's label.
    pub(crate) fn word_lattice(&self) -> Result<WordLattice, DecodeError> {
        let mut node_frames = BTreeMap::from([(0, 0)]);
        for (arc, origin) in
            self.fsa.arcs().iter().zip(self.arcs()).filter(|(arc, _)| arc.output != EPSILON)
        {
            node_frames.insert(arc.next, origin.frame as usize + usize::from(arc.input != EPSILON));
        }
        let (states, mut frames): (Vec<StateId>, Vec<_>) = node_frames.into_iter().unzip();
        let node_of = |state| states.partition_point(|&other| other < state) as StateId;
        let (mut links, mut visits) = (Vec::new(), 0);
        for (from, &start) in (0..).zip(&states) {
            // States are in topological order, so the first that waits has its best scores.
            let (mut waiting, mut ends) =
                (BTreeMap::from([(start, Scores::default())]), BTreeMap::new());
            while let Some((state, scores)) = waiting.pop_first() {
                for (position, arc) in self.fsa.numbered_arcs_from(state) {
                    visits += 1;
                    check_interrupt_at(visits);
                    let origin = self.arcs[position as usize];
                    let scores = scores.plus(origin.acoustic_score, origin.graph_score);
                    match arc.output {
                        EPSILON => scores.keep_best(arc.next, &mut waiting),
                        word => scores.keep_best((arc.next, word), &mut ends),
                    }
                }
                if self.fsa.final_score(state) != NOT_FINAL {
                    scores
                        .plus(0.0, self.fsa.final_score(state))
                        .keep_best((StateId::MAX, EPSILON), &mut ends);
                }
            }
            let link = |((to, word), scores)| WordLink { from, to: node_of(to), word, scores };
            links.extend(ends.into_iter().map(link));
            if links.len() > MAX_LINKS
                || visits > SPARE_VISITS + MAX_VISITS_PER_ARC * self.arcs.len()
            {
                return Err(self.too_many_words());
            }
        }
        frames.push(self.frames);
        Ok(WordLattice { frames, links })
    }
}

impl WordLattice {
    /// HTK keeps a word at the node that its links enter. So where several words enter a node, each
    /// gets one of its own, from which ε leads on.
    pub(crate) fn with_one_word_per_node(self) -> Self {
        let mut entries: Vec<_> = self.links.iter().map(|link| (link.to, link.word)).collect();
        entries.push((0, EPSILON));
        entries.sort_unstable();
        entries.dedup();
        let (mut frames, mut links) = (Vec::new(), Vec::new());
        // The new number of each entry, and of each node as links leave it.
        let (mut entered, mut left) = (Vec::new(), Vec::new());
        for words in entries.chunk_by(|a, b| a.0 == b.0) {
            let first = frames.len() as StateId;
            let own = first..first + words.len() as StateId;
            let shared = if words.len() > 1 { own.end } else { first };
            entered.extend(own);
            left.push(shared);
            frames.resize(shared as usize + 1, self.frames[words[0].0 as usize]);
            let join =
                |from| WordLink { from, to: shared, word: EPSILON, scores: Scores::default() };
            links.extend((first..shared).map(join));
        }
        links.extend(self.links.into_iter().map(|link| {
            let entry = entries.partition_point(|&entry| entry < (link.to, link.word));
            WordLink { from: left[link.from as usize], to: entered[entry], ..link }
        }));
        links.sort_by_key(|link| link.from);
        Self { frames, links }
    }
}
