//! Words left out of a decoding graph. Each is reported once, or is an error with `--on-oov error`.

use std::fmt::Display;

use foldhash::HashSet;

use crate::WordSample;
use crate::pipeline::PipelineWarning;
use crate::{
    Grammar, GrammarError, OnOov, Result, TextError, Tokenizer, Vocabulary, WordFault, WordProblems,
};

pub(super) struct LeftOut {
    on_oov: OnOov,
    reported: HashSet<String>,
}

impl LeftOut {
    pub(super) fn new(on_oov: OnOov) -> Self {
        Self { on_oov, reported: HashSet::default() }
    }

    /// Reports the words that were dropped while building the vocabulary.
    pub(super) fn report(
        &mut self,
        problems: &WordProblems,
        warn: &mut impl FnMut(&dyn Display),
    ) -> Result<()> {
        for problem in problems.iter() {
            let word = problem.word.clone();
            match &problem.fault {
                WordFault::Unlisted => {}
                WordFault::Unspellable(unit) if self.on_oov == OnOov::Error => {
                    let (unit, reason) = (unit.clone(), "and --on-oov is error");
                    return Err(TextError::UnknownUnit { unit, word, reason }.into());
                }
                _ => self.allow(&word)?,
            }
            self.reported.insert(word);
        }
        if !problems.is_empty() {
            warn(problems);
        }
        Ok(())
    }

    /// Checks that a language model word may be left out.
    pub(super) fn allow(&self, word: &str) -> Result<()> {
        match self.on_oov {
            OnOov::Error if !is_placeholder(word) => Err(GrammarError::OovWord(word.into()).into()),
            _ => Ok(()),
        }
    }

    pub(super) fn is_reported(&self, word: &str) -> bool {
        self.reported.contains(word)
    }

    /// Warnings for the remaining words that are only in the lexicon or only in the language model.
    /// Without a model, `grammar` has every word of the table.
    pub(super) fn warnings(
        &self,
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        has_model: bool,
    ) -> Result<Vec<PipelineWarning>> {
        // Every Kneser-Ney model has the unigram `<unk>`, and no word of its text is lost with that.
        let is_mere_unigram = |word| {
            let id = grammar.words().id(word).filter(|_| word == "<unk>");
            id.is_some_and(|id| {
                grammar.fsa().arcs().iter().filter(|arc| arc.input == id).count() == 1
            })
        };
        let should_report = |word| {
            !self.is_reported(word)
                && (has_model || !is_placeholder(word))
                && !is_mere_unigram(word)
        };
        let unspelled: Vec<_> = grammar
            .used_words()
            .filter(|&word| !is_spelled(vocabulary, word) && should_report(word))
            .collect();
        unspelled.iter().try_for_each(|word| self.allow(word))?;
        let used: HashSet<&str> = grammar.used_words().collect();
        let unused = vocabulary.words().iter().map(|(word, _)| word);
        let unused = unused.filter(|word| !used.contains(word) && is_spelled(vocabulary, word));
        let warnings = [
            WordSample::of(unspelled.into_iter()).map(PipelineWarning::NoPronunciation),
            WordSample::of(unused).map(PipelineWarning::NotInLanguageModel),
        ];
        Ok(warnings.into_iter().flatten().collect())
    }
}

/// Names the flag that would let most of `words` be spelled, if there is one.
pub(super) fn advise(
    tokenizer: &Tokenizer,
    words: &[impl AsRef<str>],
    warn: &mut impl FnMut(&dyn Display),
) {
    // Special tokens such as `<noise>` are not meant to be spelled.
    let is_spoken = |word: &&str| !is_placeholder(word) && !word.starts_with(['<', '[']);
    let words = words.iter().map(AsRef::as_ref).filter(is_spoken);
    let encoded = tokenizer.lenient().encode(&words.collect::<Vec<_>>());
    if let Some(advice) = encoded.ok().and_then(|(_, unknowns)| unknowns.advice()) {
        warn(&PipelineWarning::OovAdvice(advice));
    }
}

pub(super) fn is_spelled(vocabulary: &Vocabulary, word: &str) -> bool {
    vocabulary.words().id(word).is_some_and(|id| vocabulary.spellings(id).len() > 0)
}

/// Toolkits add these words to language models and word tables automatically.
fn is_placeholder(word: &str) -> bool {
    matches!(word, "<unk>" | "<UNK>" | "!SIL" | "<SPOKEN_NOISE>")
}

/// Whether the model's words are the tokens themselves, those that part words among them.
pub(super) fn is_over_tokens(grammar: &Grammar, tokenizer: &Tokenizer) -> bool {
    let words = Vec::from_iter(grammar.used_words().filter(|word| !is_placeholder(word)));
    let tokens =
        Vec::from_iter(words.iter().filter_map(|word| Some((word, tokenizer.table().id(word)?))));
    let parts_words =
        |&(word, id): &(&&str, _)| Some(id) == tokenizer.delimiter() || word.contains('▁');
    10 * tokens.len() >= 9 * words.len() && tokens.iter().any(parts_words)
}
