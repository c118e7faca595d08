//! What a search knows of a model's classes, and the signs that scores belong to other classes.

use std::sync::Arc;

use ctcgraph_lexicon::is_tag;

use super::DecodeError;
use crate::{Float, Label, SymbolTable, Tokenizer, Vocabulary};

/// A class with a higher log-probability than this is the model's clear choice.
const SURE: f64 = -0.1;
/// Fewer frames say nothing about which class is the blank.
const MIN_VOTES: usize = 20;

#[derive(Clone, Default)]
pub(crate) struct Classes {
    /// Scores may have more, since models pad their output or have added tokens.
    pub(super) listed: Option<usize>,
    pub(super) blank: Label,
    /// Each class that has the label of an earlier one, with that one.
    synonyms: Option<Arc<[(Label, Label)]>>,
    /// Their names, if those were all that showed which is the blank.
    names: Option<SymbolTable>,
}

impl Classes {
    pub(crate) fn with_blank(blank: Label) -> Self {
        Self { blank, ..Self::default() }
    }

    pub(crate) fn of(tokenizer: &Tokenizer) -> Self {
        let vocabulary = tokenizer.vocabulary();
        let table = vocabulary.map_or(tokenizer.table(), Vocabulary::tokens);
        Self {
            listed: Some(table.num_classes()),
            blank: vocabulary.map_or(tokenizer.blank(), Vocabulary::blank),
            synonyms: Some(tokenizer.synonyms()).filter(|all| !all.is_empty()).map(Into::into),
            names: (!tokenizer.has_named_blank()).then(|| table.clone()),
        }
    }

    /// Checks that scores of this `shape` have every class.
    pub(super) fn check_width(&self, shape @ [_, _, found]: [usize; 3]) -> Result<(), DecodeError> {
        match self.listed.filter(|&listed| found < listed) {
            Some(expected) => {
                Err(self.misfit(DecodeError::WrongClasses { found, expected }, shape))
            }
            None => Ok(()),
        }
    }

    /// If a class beyond the table is the best of a frame, the table belongs to another model.
    #[inline]
    pub(super) fn check_best(&self, best: Label, shape: [usize; 3]) -> Result<(), DecodeError> {
        match self.listed.is_some_and(|listed| best as usize >= listed) {
            true => Err(self.misfit(DecodeError::UnknownClass(best), shape)),
            false => Ok(()),
        }
    }

    fn misfit(&self, cause: DecodeError, [_, rows, _]: [usize; 3]) -> DecodeError {
        if self.listed == Some(rows) { DecodeError::MaybeTransposed(cause.into()) } else { cause }
    }

    /// Gives each label the probability of all its classes, in `merged`. If that is not empty, it is
    /// taken in place of `scores`. Says whether there is any such label.
    #[inline]
    pub(super) fn merge_synonyms<F: Float>(&self, scores: &[F], merged: &mut Vec<F>) -> bool {
        let Some(synonyms) = &self.synonyms else { return false };
        if merged.is_empty() {
            merged.extend(scores);
        }
        for &(repeat, first) in synonyms.iter().filter(|pair| (pair.0 as usize) < scores.len()) {
            let score = std::mem::replace(&mut merged[repeat as usize], F::of(f64::NEG_INFINITY));
            let (one, other) = (score.wide(), merged[first as usize].wide());
            if one > f64::NEG_INFINITY {
                merged[first as usize] =
                    F::of(one.max(other) + (-(one - other).abs()).exp().ln_1p());
            }
        }
        true
    }

    /// A model that was converted from another toolkit may keep that one's blank, whatever its new
    /// names say. That class then fills much of the time, and writes no speech.
    pub(super) fn check_blank(&self, votes: &BlankVotes) -> Result<(), DecodeError> {
        let &BlankVotes { frames, has_blank, leader, lead } = votes;
        let leads = !has_blank && frames >= MIN_VOTES && 4 * lead > frames;
        let Some(names) = self.names.as_ref().filter(|_| leads) else { return Ok(()) };
        match names.symbol(leader).is_none_or(is_tag) {
            true => {
                let blank = names.symbol(self.blank).unwrap_or_default().into();
                Err(DecodeError::OtherBlank { blank, class: leader })
            }
            false => Ok(()),
        }
    }
}

/// The Boyer-Moore majority vote of the frames' best classes, in which letters and pieces take no part.
#[derive(Clone, Default)]
pub(super) struct BlankVotes {
    frames: usize,
    has_blank: bool,
    leader: Label,
    lead: usize,
}

impl BlankVotes {
    #[inline]
    pub(super) fn add(&mut self, best: Label, log_probability: f64, classes: &Classes) {
        self.has_blank |= best == classes.blank;
        if self.has_blank {
            return;
        }
        self.frames += 1;
        let is_speech = classes
            .names
            .as_ref()
            .and_then(|names| names.symbol(best))
            .is_some_and(|name| !is_tag(name));
        match log_probability > SURE && (self.lead == 0 || best == self.leader) {
            _ if is_speech => {}
            true => (self.leader, self.lead) = (best, self.lead + 1),
            false => self.lead = self.lead.saturating_sub(1),
        }
    }
}
