//! LG, as a lexical prefix tree for each state of G.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::tags::Tags;
use crate::fsa::{Size, TokenGraph};
use crate::{
    Arc, EPSILON, Fsa, Grammar, GrammarError, Label, NOT_FINAL, Ragged, Result, Silence, Spelling,
    StateId, Vocabulary,
};

const STATES_PER_REPORT: StateId = 1 << 14;
const NO_NODE: StateId = StateId::MAX;

/// The pronunciations of a grammar's words. Each word that has any gets a label from 0 for each
/// word that is written in its place, which is usually itself.
pub(super) struct Spellings<'a> {
    /// By the grammar's ids, which may have gaps.
    labels: HashMap<(Label, Label), Label>,
    /// The vocabulary's id of each word that is written where none is read.
    insertions: HashMap<Label, Label>,
    /// In order of their tokens, each with its output label: its word's id in the vocabulary, or a tag.
    sorted: Vec<(Spelling<'a>, Label)>,
    /// For each label, its positions in `sorted`.
    ranks: Ragged<u32>,
}

impl<'a> Spellings<'a> {
    pub(super) fn new(
        vocabulary: &'a Vocabulary,
        grammar: &Grammar,
        tags: &mut Tags,
    ) -> Result<Self> {
        let (words, mut all) = (grammar.words(), Vec::new());
        let (mut labels, mut insertions) = (HashMap::default(), HashMap::default());
        let own_id = |id| vocabulary.words().id(words.symbol(id)?);
        for pair @ (input, output) in words.iter().map(|(_, id)| (id, id)).chain(grammar.rewrites())
        {
            let written = own_id(output).or((output == EPSILON).then_some(EPSILON));
            let Some(written) = written else {
                let unknown =
                    || GrammarError::UnknownWord(words.symbol(output).unwrap_or_default().into());
                if input == output { continue } else { return Err(unknown().into()) }
            };
            insertions.extend((input == EPSILON).then_some((output, written)));
            for spelling in own_id(input).into_iter().flat_map(|id| vocabulary.spellings(id)) {
                let unused = labels.len() as Label;
                all.push((spelling, written, *labels.entry(pair).or_insert(unused)));
            }
        }
        if all.is_empty() {
            let model = words.iter().map(|(word, _)| word).find(|word| !Grammar::is_marker(word));
            let lexicon = vocabulary.iter().find_map(|(id, _)| vocabulary.words().symbol(id));
            let cause = model.zip(lexicon).map_or(GrammarError::NoSentence, |(model, lexicon)| {
                GrammarError::NoSharedWord { model: model.into(), lexicon: lexicon.into() }
            });
            return Err(cause.into());
        }
        all.sort_unstable_by(|(a, a_word, a_label), (b, b_word, b_label)| {
            (a.tokens, a_word, a_label)
                .cmp(&(b.tokens, b_word, b_label))
                .then(b.score.total_cmp(&a.score))
        });
        all.dedup_by_key(|(spelling, _, label)| (spelling.tokens, *label));
        Size::new(labels.len(), all.len()).check()?;
        let ranks = Ragged::grouped(labels.len(), all.iter().map(|entry| entry.2).zip(0..));
        let tagged = |(spelling, word, _): (Spelling<'a>, _, _)| {
            (spelling, tags.label(word, spelling.score))
        };
        let sorted = all.into_iter().map(tagged).collect();
        Ok(Self { labels, insertions, sorted, ranks })
    }

    /// The labels for an arc of the grammar, unless it reads a word that has no pronunciation.
    pub(super) fn labels(&self, arc: &Arc) -> Option<(Label, Label)> {
        match arc.input {
            EPSILON => {
                Some((EPSILON, self.insertions.get(&arc.output).copied().unwrap_or(EPSILON)))
            }
            word => self.labels.get(&(word, arc.output)).map(|&label| (label, label)),
        }
    }
}

/// The nodes of LG between words, which come first. They are the only ones that have a final score,
/// or that an ε arc leaves or enters.
pub(super) fn roots(lg: &TokenGraph) -> Range<StateId> {
    0..lg.final_scores.len() as StateId
}

/// Builds LG, which reads tokens and writes words, from a grammar whose labels are those of
/// `spellings`. The arcs of a node are in order of their tokens, with ε last.
///
/// With `silence`, each state has a node before its root, at which words arrive and silence may be
/// taken.
pub(super) fn spell(
    grammar: Fsa,
    spellings: &Spellings<'_>,
    silence: Option<Silence>,
    tags: &mut Tags,
    mut progress: impl FnMut(f64),
) -> Result<TokenGraph> {
    let stride = 1 + StateId::from(silence.is_some());
    let (roots, _) = Size::new(grammar.num_states() * stride as usize, 0).check()?;
    let root = |state: StateId| state * stride + stride - 1;
    let (mut root_arcs, mut final_scores) = (Ragged::default(), vec![NOT_FINAL; roots]);
    let mut trees = Trees {
        num_roots: roots as StateId,
        inner: Ragged::default(),
        first_parents: vec![NO_NODE; roots],
        others: HashTable::new(),
        hasher: RandomState::default(),
        arcs: Vec::new(),
        open: Vec::new(),
    };
    let silence = silence.map(|it| (it, tags.label(EPSILON, it.score() - it.skip_score())));
    let mut words = Vec::new();
    for state in grammar.states() {
        if let Some((silence, output)) = silence {
            root_arcs.push([
                Arc::new(silence.token(), output, root(state)).with_score(silence.score()),
                Arc::new(EPSILON, EPSILON, root(state)).with_score(silence.skip_score()),
            ])?;
        }
        let arcs = grammar.arcs_from(state);
        for arc in arcs.iter().filter(|arc| arc.input != EPSILON) {
            let ranks = spellings.ranks.row(arc.input).iter();
            words.extend(ranks.map(|&rank| (rank, arc.next, arc.score)));
        }
        words.sort_unstable_by_key(|&(rank, next, _)| (rank, next));
        for (rank, next, score) in words.drain(..) {
            let (spelling, word) = &spellings.sorted[rank as usize];
            trees.add(spelling.tokens, *word, next * stride, score + spelling.score)?;
        }
        trees.close_down_to(0)?;
        let backoffs = arcs.iter().filter(|arc| arc.input == EPSILON);
        let backoffs = backoffs.map(|arc| Arc { next: root(arc.next), ..*arc });
        root_arcs.push(trees.arcs.drain(..).chain(backoffs))?;
        final_scores[root(state) as usize] = grammar.final_score(state);
        if state.is_multiple_of(STATES_PER_REPORT) {
            progress(f64::from(grammar.arc_index(state)) / grammar.num_arcs() as f64);
        }
    }
    let mut arcs = trees.into_inner_nodes();
    arcs.prepend(root_arcs)?;
    Ok(TokenGraph { arcs, final_scores, parts: Vec::new() })
}

/// Builds prefix trees from pronunciations in sorted order, with suffix sharing. A node is closed
/// when no later word can pass through it, and is then shared with any equal node of any tree.
struct Trees {
    /// The roots come first, so their numbers are known before their arcs are.
    num_roots: StateId,
    /// The arcs of the nodes inside words.
    inner: Ragged<Arc>,
    /// For each node, the first node whose only arc leads to it. Most nodes lie on such chains, and
    /// this finds them without hashing and with good memory locality.
    first_parents: Vec<StateId>,
    /// All other inner nodes.
    others: HashTable<StateId>,
    hasher: RandomState,
    /// The arcs so far of the root, and then of each open node.
    arcs: Vec<Arc>,
    /// The path from the root: the token that enters each open node, and where its arcs start.
    open: Vec<(Label, usize)>,
}

impl Trees {
    fn into_inner_nodes(self) -> Ragged<Arc> {
        self.inner
    }

    fn add(&mut self, tokens: &[Label], word: Label, next: StateId, score: f32) -> Result<()> {
        let (stem, last) = (&tokens[..tokens.len() - 1], tokens[tokens.len() - 1]);
        let shared =
            self.open.iter().zip(stem).take_while(|(open, token)| open.0 == **token).count();
        self.close_down_to(shared)?;
        self.open.extend(stem[shared..].iter().map(|&token| (token, self.arcs.len())));
        self.arcs.push(Arc { input: last, output: word, next, score });
        Ok(())
    }

    /// Closes the open nodes below `depth`, with weight pushing: the best score below a node moves
    /// onto the arc that enters it. That gives the search LM look-ahead, and makes suffixes equal
    /// if their scores differ by a constant.
    fn close_down_to(&mut self, depth: usize) -> Result<()> {
        while self.open.len() > depth
            && let Some((token, start)) = self.open.pop()
        {
            let arcs = &mut self.arcs[start..];
            let best = arcs.iter().map(|arc| arc.score).fold(f32::MIN, f32::max);
            arcs.iter_mut().for_each(|arc| arc.score -= best);
            let node = self.find_or_add_node(start)?;
            self.arcs.truncate(start);
            self.arcs.push(Arc::new(token, EPSILON, node).with_score(best));
        }
        Ok(())
    }

    /// The node that has the arcs from `start` on, which is made if there is none.
    fn find_or_add_node(&mut self, start: usize) -> Result<StateId> {
        let arcs = &self.arcs[start..];
        let arcs_of = |node: StateId| self.inner.row(node - self.num_roots);
        let (new, _) = Size::new(self.first_parents.len(), 0).check()?;
        let new = new as StateId;
        let first_parent = match arcs {
            [only] => Some(&mut self.first_parents[only.next as usize]),
            _ => None,
        };
        match first_parent {
            Some(parent) if *parent == NO_NODE => *parent = new,
            Some(parent) if arcs_of(*parent) == arcs => return Ok(*parent),
            _ => {
                let hash = |arcs: &[Arc]| {
                    let mut hasher = self.hasher.build_hasher();
                    for arc in arcs {
                        // Adding 0 turns -0 into 0, which it equals.
                        let score = (arc.score + 0.0).to_bits();
                        (arc.input, arc.output, arc.next, score).hash(&mut hasher);
                    }
                    hasher.finish()
                };
                let is_equal = |&node: &StateId| arcs_of(node) == arcs;
                match self.others.entry(hash(arcs), is_equal, |&node| hash(arcs_of(node))) {
                    Entry::Occupied(equal) => return Ok(*equal.get()),
                    Entry::Vacant(slot) => slot.insert(new),
                };
            }
        }
        self.inner.push(arcs.iter().copied())?;
        self.first_parents.push(NO_NODE);
        Ok(new)
    }
}
