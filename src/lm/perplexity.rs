//! How well a model predicts a text.

use std::ops::AddAssign;

use super::text::Blocks;
use super::{GrammarError, LmText, NgramLm};
use crate::{Place, Result};

/// The scores of a text, counted as by KenLM's `query`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Perplexity {
    /// The words, with one `</s>` for each sentence.
    pub words: u64,
    /// Those that the model lacks, which are scored as `<unk>`.
    pub oovs: u64,
    score: f64,
    oov_score: f64,
}

impl Perplexity {
    /// The perplexity of all words.
    pub fn value(&self) -> f64 {
        (-self.score / self.words as f64).exp()
    }

    /// That of the words that the model has.
    pub fn without_oovs(&self) -> f64 {
        ((self.oov_score - self.score) / (self.words - self.oovs) as f64).exp()
    }
}

impl AddAssign for Perplexity {
    fn add_assign(&mut self, other: Self) {
        (self.words, self.oovs) = (self.words + other.words, self.oovs + other.oovs);
        (self.score, self.oov_score) = (self.score + other.score, self.oov_score + other.oov_score);
    }
}

/// Scores a text as its lines come.
pub(crate) struct TextScorer<'a> {
    lm: &'a NgramLm,
    blocks: Blocks,
    total: Perplexity,
}

impl<'a> TextScorer<'a> {
    pub(crate) fn new(lm: &'a NgramLm, how: LmText) -> Self {
        Self { lm, blocks: Blocks::new(how), total: Perplexity::default() }
    }

    pub(crate) fn add(
        &mut self,
        line: &str,
        starts_paragraph: bool,
        place: impl FnOnce() -> Place,
    ) -> Result<()> {
        if self.blocks.push(line, starts_paragraph, place)? { self.score() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> Result<Perplexity> {
        self.blocks.close();
        self.score()?;
        if self.total.words == 0 { Err(GrammarError::EmptyText.into()) } else { Ok(self.total) }
    }

    fn score(&mut self) -> Result<()> {
        let lm = self.lm;
        let of_block = |text: &str, _| {
            let mut sum = Perplexity::default();
            for line in text.lines().filter(|line| !line.trim_ascii().is_empty()) {
                let words =
                    ["<s>"].into_iter().chain(line.split_ascii_whitespace()).chain(["</s>"]);
                for word in lm.word_scores(words).skip(1) {
                    let (score, oovs) = (f64::from(word.score), word.is_unknown.into());
                    let oov_score = if word.is_unknown { score } else { 0.0 };
                    sum += Perplexity { words: 1, oovs, score, oov_score };
                }
            }
            sum
        };
        self.blocks.take(of_block)?.into_iter().for_each(|sum| self.total += sum);
        Ok(())
    }
}

impl NgramLm {
    /// Scores `texts`, each of which is a sentence, or with a tokenizer any number of them.
    ///
    /// # Errors
    /// Fails if they have no words, or hold `<s>` or `</s>`.
    pub fn perplexity<T: AsRef<str>>(
        &self,
        texts: impl IntoIterator<Item = T>,
        how: LmText,
    ) -> Result<Perplexity> {
        self.check_file()?;
        let mut scorer = TextScorer::new(self, how);
        for (index, text) in texts.into_iter().enumerate() {
            scorer.add(text.as_ref(), true, || Place::Text { index, offset: 0 })?;
        }
        scorer.finish()
    }
}
