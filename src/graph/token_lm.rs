//! An n-gram model over tokens as an acceptor, which is LF-MMI's P.

use indexmap::IndexSet;

use super::{GraphCompiler, WordsError};
use crate::lm::{UNKNOWN_WORD, WordId, token_word};
use crate::threads::check_interrupt;
use crate::{Arc, Fsa, Label, NgramLm, Result, StateId};

const MAX_ARCS: usize = 50_000_000;

/// A state for each history, with an arc for every token, so backoff is exact and needs no ε. A token
/// that the model lacks is scored as `<unk>`, so that every transcript has a path.
pub(super) fn acceptor(lm: &NgramLm, compiler: &GraphCompiler) -> Result<Fsa> {
    let tokens = compiler.tokens().tokens().filter(|&(_, id)| id != compiler.blank());
    let word =
        |name| if matches!(name, "<s>" | "</s>") { UNKNOWN_WORD } else { lm.id(token_word(name)) };
    let tokens: Vec<(Label, WordId)> = tokens.map(|(name, id)| (id, word(name))).collect();
    let known = tokens.iter().filter(|&&(_, word)| word != UNKNOWN_WORD).count();
    if 2 * known < lm.num_words() - 3 {
        return Err(WordsError::NotOverTokens.into());
    }
    let start = Vec::from_iter((lm.order() > 1).then(|| lm.id("<s>")));
    let (mut histories, mut final_scores, mut arcs) =
        (IndexSet::from([start]), Vec::new(), Vec::new());
    while let Some(history) = histories.get_index(final_scores.len()) {
        check_interrupt();
        let (state, mut ngram) =
            (final_scores.len() as StateId, [&[lm.id("</s>")], &history[..]].concat());
        final_scores.push(lm.query(&ngram).score);
        for &(token, word) in &tokens {
            ngram[0] = word;
            let found = lm.query(&ngram);
            let next = histories.insert_full(ngram[..found.history].to_vec()).0 as StateId;
            arcs.push((state, Arc::new(token, token, next).with_score(found.score)));
        }
        if histories.len() * tokens.len() > MAX_ARCS {
            return Err(WordsError::TokenModelTooLarge(MAX_ARCS).into());
        }
    }
    Fsa::new(final_scores, arcs)
}
