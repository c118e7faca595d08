//! Warnings for decoding graphs that are valid, but are likely to decode badly.

use foldhash::HashSet;

use crate::Excerpt;
use crate::{EPSILON, Grammar, Label, StateId, Topology, Vocabulary};

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum GraphWarning {
    #[error(
        "this graph can output {} twice where it was said once, since its one token may repeat \
         with no blank between; --topology standard prevents that",
        Excerpt(.0)
    )]
    DoubledWord(String),
    #[error(
        "sherpa-onnx would lose words of this graph: it merges consecutive equal tokens, which \
         this topology does not"
    )]
    SherpaMergesRepeats,
    #[error(
        "sherpa-onnx would lose words of this graph: its offline decoder assumes that the blank is \
         token 0"
    )]
    SherpaNeedsBlankZero,
}

pub(crate) fn warnings(
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    topology: Topology,
) -> impl Iterator<Item = GraphWarning> + use<> {
    let allows_repeats = matches!(topology, Topology::Modified | Topology::Minimal);
    let for_sherpa = [
        allows_repeats.then_some(GraphWarning::SherpaMergesRepeats),
        (vocabulary.blank() != 0).then_some(GraphWarning::SherpaNeedsBlankZero),
    ];
    doubled_word(vocabulary, grammar, topology).into_iter().chain(for_sherpa.into_iter().flatten())
}

/// Unless repeated tokens need a blank between them, a token held for two frames can count as two.
fn doubled_word(
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    topology: Topology,
) -> Option<GraphWarning> {
    if topology == Topology::Standard {
        return None;
    }
    let is_one_token = |word: &str| {
        let mut spellings =
            vocabulary.words().id(word).into_iter().flat_map(|id| vocabulary.spellings(id));
        spellings.any(|spelling| spelling.tokens.iter().all(|&token| token == spelling.tokens[0]))
    };
    let words = grammar.words().iter().filter(|&(word, _)| is_one_token(word));
    let words: HashSet<Label> = words.map(|(_, id)| id).collect();
    let mut arcs = grammar.fsa().arcs().iter().filter(|arc| words.contains(&arc.input));
    let twice = arcs.find(|arc| can_read(grammar, arc.next, arc.input))?;
    Some(GraphWarning::DoubledWord(grammar.words().symbol(twice.input)?.into()))
}

/// Whether `state`, or a state reached from it by backoff arcs, has an arc for `word`.
fn can_read(grammar: &Grammar, state: StateId, word: Label) -> bool {
    let (mut pending, mut seen) = (vec![state], HashSet::from_iter([state]));
    while let Some(state) = pending.pop() {
        let arcs = grammar.fsa().arcs_from(state);
        if arcs.iter().any(|arc| arc.input == word) {
            return true;
        }
        let backoffs = arcs.iter().filter(|arc| arc.input == EPSILON).map(|arc| arc.next);
        pending.extend(backoffs.filter(|&next| seen.insert(next)));
    }
    false
}
