//! The lexicon transducer L, which reads tokens and writes words, in icefall's layout.
//!
//! Each pronunciation is a chain of its own from the loop state back to it, with the word on its
//! first arc. With optional silence, state 0 is the start, 1 the loop state and 2 the state before
//! silence, and the last arc of each chain is duplicated, with one copy to state 1 and one to state
//! 2.

use super::WordsError;
use crate::{
    Arc, EPSILON, Fsa, Label, NOT_FINAL, Result, Silence, StateId, SymbolTable, TextError,
    Vocabulary,
};

const LOOP_WITH_SILENCE: StateId = 1;
const BEFORE_SILENCE: StateId = 2;

/// Builds L, which equals icefall's arc for arc. A pronunciation's score is on its first arc.
///
/// # Errors
/// Fails if L would have more than 2³¹-1 states or arcs.
pub fn lexicon_fsa(vocabulary: &Vocabulary) -> Result<Fsa> {
    build(vocabulary, |_| None, None)
}

/// Builds L_disambig. `disambiguation` is [`Lexicon::disambiguation`](crate::Lexicon::disambiguation)
/// of the vocabulary's lexicon. The token table must list those symbols, and both tables `#0`.
///
/// # Errors
/// Fails if a table lacks one of those disambiguation symbols, or if L is too large.
pub fn lexicon_fsa_disambig(
    vocabulary: &Vocabulary,
    disambiguation: &[Option<u32>],
) -> Result<Fsa> {
    let id = |table: &SymbolTable, number: u32| {
        let symbol = format!("#{number}");
        table.id(&symbol).ok_or(TextError::MissingSymbol { role: "the auxiliary symbol", symbol })
    };
    let largest = disambiguation.iter().flatten().copied().max().unwrap_or(0);
    let tokens: Vec<Label> =
        (0..=largest).map(|number| id(vocabulary.tokens(), number)).collect::<Result<_, _>>()?;
    let suffix = |entry: usize| Some(tokens[(*disambiguation.get(entry)?)? as usize]);
    build(vocabulary, suffix, Some((tokens[0], id(vocabulary.words(), 0)?)))
}

fn build(
    vocabulary: &Vocabulary,
    suffix: impl Fn(usize) -> Option<Label>,
    backoff: Option<(Label, Label)>,
) -> Result<Fsa> {
    let (mut final_scores, mut arcs) = (vec![0.0], Vec::new());
    let mut word_ends = vec![(0, 0.0)];
    if let Some(silence) = vocabulary.silence() {
        final_scores = vec![NOT_FINAL, 0.0, NOT_FINAL];
        word_ends =
            vec![(LOOP_WITH_SILENCE, silence.skip_score()), (BEFORE_SILENCE, silence.score())];
        let from_start = |&(next, score)| (0, Arc::new(EPSILON, EPSILON, next).with_score(score));
        arcs.extend(word_ends.iter().map(from_start));
        arcs.push((BEFORE_SILENCE, Arc::new(silence.token(), EPSILON, LOOP_WITH_SILENCE)));
    }
    let loop_state = word_ends[0].0;
    for (entry, (word, spelling)) in vocabulary.iter().enumerate() {
        let (mut source, mut output, mut score) = (loop_state, word, spelling.score);
        let mut tokens = spelling.tokens.iter().copied().chain(suffix(entry)).peekable();
        while let Some(token) = tokens.next() {
            let arc = |next, silence_score| {
                (source, Arc::new(token, output, next).with_score(score + silence_score))
            };
            if tokens.peek().is_none() {
                arcs.extend(
                    word_ends.iter().map(|&(next, silence_score)| arc(next, silence_score)),
                );
                break;
            }
            let next = final_scores.len() as StateId;
            arcs.push(arc(next, 0.0));
            final_scores.push(NOT_FINAL);
            (source, output, score) = (next, EPSILON, 0.0);
        }
    }
    arcs.extend(backoff.map(|(token, word)| (loop_state, Arc::new(token, word, loop_state))));
    Fsa::new(final_scores, arcs)
}

/// The reverse of [`lexicon_fsa`]: reads the pronunciations and the optional silence out of L. The
/// arcs of each state may be in any order, and k2's last state may be left in with no arcs.
///
/// # Errors
/// Fails if `l` does not have the layout that [`lexicon_fsa`] builds, or if
/// [`Vocabulary::from_ids`] or [`Vocabulary::with_silence`] rejects what was read from it.
pub fn vocabulary_from_fsa(
    l: &Fsa,
    tokens: SymbolTable,
    blank: Label,
    words: SymbolTable,
) -> Result<Vocabulary> {
    if l.num_states() == 0 {
        return Err(not_lexicon(0, "is missing"));
    }
    let silence = read_silence(l)?;
    let loop_state = if silence.is_some() { LOOP_WITH_SILENCE } else { 0 };
    let silence_score = silence.map_or(0.0, Silence::skip_score);
    // The duplicate of each last arc, which leads to the silence, adds no information.
    let arcs_from = |state| {
        l.arcs_from(state).iter().filter(|arc| silence.is_none() || arc.next != BEFORE_SILENCE)
    };
    let mut in_chain = vec![false; l.num_states()];
    let mut spellings = Vec::new();
    for first in arcs_from(loop_state) {
        let (mut spelling, mut score, mut state) = (vec![first.input], first.score, first.next);
        while state != loop_state {
            let mut onward = arcs_from(state);
            let is_new = !std::mem::replace(&mut in_chain[state as usize], true);
            match (onward.next(), onward.next()) {
                (Some(arc), None) if is_new && arc.output == EPSILON => {
                    spelling.push(arc.input);
                    (score, state) = (score + arc.score, arc.next);
                }
                _ => return Err(not_lexicon(state, "is not a link of one word's chain")),
            }
        }
        if first.output == EPSILON || spelling.contains(&EPSILON) {
            return Err(not_lexicon(loop_state, "starts a chain with no word, or with ε in it"));
        }
        spellings.push((first.output, spelling, score - silence_score));
    }
    Ok(Vocabulary::from_ids(spellings, tokens, blank, words)?.with_silence(silence)?)
}

fn read_silence(l: &Fsa) -> Result<Option<Silence>> {
    if l.final_score(0) != NOT_FINAL {
        return Ok(None);
    }
    let from_start = |next| l.arcs_from(0).iter().find(|a| a.input == EPSILON && a.next == next);
    let (Some(_), Some(taken)) = (from_start(LOOP_WITH_SILENCE), from_start(BEFORE_SILENCE)) else {
        return Err(not_lexicon(0, "is not final, and does not lead to optional silence"));
    };
    match l.arcs_from(BEFORE_SILENCE) {
        [arc] if arc.next == LOOP_WITH_SILENCE => {
            Ok(Some(Silence::with_score(arc.input, taken.score)?))
        }
        _ => Err(not_lexicon(BEFORE_SILENCE, "does not read the silence alone")),
    }
}

fn not_lexicon(state: StateId, problem: &'static str) -> crate::Error {
    WordsError::NotLexicon { state, problem }.into()
}
