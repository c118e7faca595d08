//! Several models as one, by log-linear interpolation.

use super::words::Words;
use super::{Model, NgramLm, Ngrams, Vocabulary, WordScore};
use crate::lm::KenlmError;
use crate::lm::store::{UNKNOWN_WORD, WordId};
use crate::{GrammarError, Result};

/// The log-probability of a word that only the other models have: that of a rare word. Their own
/// scores of `<unk>` differ too wildly.
const LACKING_WORD_SCORE: f32 = -13.0;

pub(in crate::lm) struct Member {
    pub(super) lm: NgramLm,
    weight: f32,
    /// Its id of each word of the ensemble.
    ids: Vec<WordId>,
}

impl NgramLm {
    /// The model whose score is the weighted mean of the scores of `models`, which is log-linear
    /// interpolation. It has all their words.
    ///
    /// # Errors
    /// Fails if a weight is negative or none is positive, or if a KenLM binary does not list its words.
    #[doc(hidden)]
    pub fn ensemble(models: &[(Self, f32)]) -> Result<Self> {
        let total: f32 = models.iter().map(|&(_, weight)| weight).sum();
        let lowest = models.iter().map(|&(_, weight)| weight).fold(total, f32::min);
        if !(lowest >= 0.0 && total > 0.0 && total.is_finite()) {
            return Err(GrammarError::BadWeights.into());
        } else if !models.iter().all(|(lm, _)| lm.lists_words()) {
            return Err(KenlmError::NoWords.into());
        }
        let mut words = Words::default();
        for word in ["<unk>"].into_iter().chain(models.iter().flat_map(|(lm, _)| lm.words())) {
            words.id(word).map_or_else(|| words.push(word), Ok)?;
        }
        let member = |(lm, weight): &(Self, f32)| Member {
            lm: lm.clone(),
            weight: weight / total,
            ids: words.iter().map(|word| lm.id(word)).collect(),
        };
        let ngrams = Ngrams::Ensemble(models.iter().map(member).collect());
        let order = models.iter().map(|(lm, _)| lm.order()).max().unwrap_or(1);
        let lists_every_history = models.iter().all(|(lm, _)| lm.0.lists_every_history);
        let (words, warnings) = (Vocabulary::Own(words), Vec::new());
        Ok(Self(
            Model {
                order,
                words,
                ngrams,
                lists_every_history,
                warnings,
                mapped: None,
                source: None,
            }
            .into(),
        ))
    }
}

/// The score, and the length of the longest n-gram that matched.
pub(super) fn query(members: &[Member], ngram: &[WordId]) -> (f32, usize) {
    let (mut own, mut sum, mut longest) = (Vec::with_capacity(ngram.len()), 0.0, 1);
    for Member { lm, weight, ids } in members.iter().filter(|member| member.weight > 0.0) {
        own.clear();
        own.extend(ngram.iter().take(lm.order()).map(|&word| ids[word as usize]));
        let WordScore { mut score, order, is_unknown, .. } = lm.query(&own);
        if is_unknown && ngram[0] != UNKNOWN_WORD {
            score = (score - lm.query(&[UNKNOWN_WORD]).score + LACKING_WORD_SCORE).min(0.0);
        }
        (sum, longest) = (sum + weight * score, longest.max(order));
    }
    (sum, longest)
}
