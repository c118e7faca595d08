//! A text on its way to a language model: gathered in blocks, and written as the acoustic model would.

use ctcgraph_lexicon::{TextStyle, is_unspaced_script};
use rayon::prelude::*;

use super::GrammarError;
use crate::text::{Split, passages, sentences, unwrapped, without_tags_but};
use crate::threads::{check_interrupt, in_order};
use crate::{Error, Label, Place, Result, Tokenizer, Vocabulary, WILDCARD};

/// A thread takes about this much text at a time.
const BLOCK_BYTES: usize = 256 << 10;
/// In a model over tokens, this stands for what the tokens cannot spell. No text has it, so it is a word
/// that no n-gram keeps.
pub(super) const UNSPELLED: &str = "\0";

/// How the lines of a text become the sentences of a language model. By default, each line is one, and
/// its words are taken as they are.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LmText {
    units: Option<(Tokenizer, TextStyle)>,
    counts_tokens: Option<bool>,
    split: Split,
}

impl LmText {
    /// Splits the text into sentences, and gives it the letter case and the punctuation that
    /// `tokenizer` can write.
    pub fn written_by(tokenizer: &Tokenizer) -> Self {
        let units = Some((tokenizer.for_raw_text().clone(), tokenizer.text_style()));
        Self { units, ..Self::default() }
    }

    /// Takes the tokenizer's pieces, letters or phones in place of words. By default, that is done if
    /// neither the tokens nor the text mark words, as in Chinese.
    pub fn tokens(self, counts_tokens: bool) -> Self {
        Self { counts_tokens: Some(counts_tokens), ..self }
    }

    /// Says where sentences end, if there is a tokenizer.
    pub fn split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// `word` as the model would write it.
    pub(super) fn styled(&self, word: &str) -> String {
        self.units
            .as_ref()
            .filter(|_| self.counts_tokens != Some(true))
            .map_or_else(|| word.into(), |(_, style)| style.apply(word))
    }

    /// The tokenizer that must spell each word of the model, if those are words.
    pub(super) fn speller(&self) -> Option<&Tokenizer> {
        self.units.as_ref().filter(|_| self.counts_tokens != Some(true)).map(|(it, _)| it)
    }

    /// A line for each sentence, and the words that the tokens could not spell.
    fn prepare(&self, block: String) -> Result<(String, Vec<String>)> {
        check_interrupt();
        let Some((tokenizer, style)) = &self.units else { return Ok((block, Vec::new())) };
        let mut lines = Vec::new();
        for passage in passages(&without_markup(block, tokenizer), self.split) {
            match self.split {
                Split::Lines => lines.push(style.apply(passage)),
                _ => lines.extend(sentences(passage).map(|it| style.apply(&unwrapped(it)))),
            }
        }
        match self.counts_tokens {
            Some(true) => in_tokens(tokenizer, &lines),
            _ => Ok((lines.join("\n"), Vec::new())),
        }
    }
}

/// Tags that are not tokens go. `&` is spoken, so it becomes a word that cannot be spelled.
fn without_markup(text: String, tokenizer: &Tokenizer) -> String {
    if !text.contains(['<', '{', '&']) {
        return text;
    }
    let is_token = |tag: &str| tag == "<unk>" || tokenizer.table().id(tag).is_some();
    without_tags_but(&text, is_token).replace(" & ", " [&] ")
}

/// The word by which a model over tokens has `symbol`. An ARPA file cannot have a space.
pub(crate) fn token_word(symbol: &str) -> &str {
    if symbol.contains(|c: char| c.is_ascii_whitespace()) { "<space>" } else { symbol }
}

/// With a lexicon, each word gives the phones of its first pronunciation.
fn in_tokens(tokenizer: &Tokenizer, lines: &[String]) -> Result<(String, Vec<String>)> {
    let ((ids, _), vocabulary) = (tokenizer.lenient().encode(lines)?, tokenizer.vocabulary());
    let table = vocabulary.map_or(tokenizer.table(), Vocabulary::tokens);
    let (mut text, mut unspelled) = (String::new(), Vec::new());
    for (index, target) in ids.iter().enumerate() {
        for id in target {
            let spelling =
                vocabulary.filter(|_| *id != WILDCARD).and_then(|it| it.spellings(*id).next());
            let tokens: &[Label] = spelling.map_or(std::slice::from_ref(id), |it| it.tokens);
            let names =
                tokens.iter().map(|&token| table.symbol(token).map_or(UNSPELLED, token_word));
            text.extend(names.flat_map(|name| [name, " "]));
        }
        text.push('\n');
        let words = ids.words(index).filter(|word| target[word.tokens.clone()].contains(&WILDCARD));
        unspelled.extend(words.map(|word| word.text.to_owned()));
    }
    Ok((text, unspelled))
}

/// Gathers lines until every thread can have some. Where blocks end depends on the text alone.
pub(super) struct Blocks {
    pub(super) how: LmText,
    full: Vec<String>,
    open: String,
}

impl Blocks {
    pub(super) fn new(how: LmText) -> Self {
        Self { how, full: Vec::new(), open: String::new() }
    }

    /// Returns whether it is time to [`take`](Self::take) the blocks.
    pub(super) fn push(
        &mut self,
        line: &str,
        starts_paragraph: bool,
        place: impl FnOnce() -> Place,
    ) -> Result<bool> {
        let is_marker = |word: &&str| matches!(*word, "<s>" | "</s>");
        if let Some(marker) =
            line.contains('<').then(|| line.split_ascii_whitespace().find(is_marker)).flatten()
        {
            return Err(Error::at(place(), GrammarError::MarkerInText(marker.into())));
        }
        // A wrapped sentence must not be cut in two, as far as that can be helped.
        let may_cut = || starts_paragraph || self.how.units.is_none() || self.open.ends_with(".\n");
        if self.open.len() >= BLOCK_BYTES && (may_cut() || self.open.len() >= 4 * BLOCK_BYTES) {
            self.full.push(std::mem::take(&mut self.open));
        }
        self.open.extend([if starts_paragraph { "\n" } else { "" }, line, "\n"]);
        let waiting: usize = self.full.iter().map(String::len).sum();
        Ok(waiting >= 4 * BLOCK_BYTES * rayon::current_num_threads())
    }

    pub(super) fn close(&mut self) {
        self.full.push(std::mem::take(&mut self.open));
    }

    /// Calls `read` on the sentences of each full block, and on the words that have no tokens.
    pub(super) fn take<T: Send>(
        &mut self,
        read: impl Fn(&str, Vec<String>) -> T + Sync,
    ) -> Result<Vec<T>> {
        if let (Some((tokenizer, _)), Some(first)) = (&self.how.units, self.full.first()) {
            self.how.counts_tokens.get_or_insert_with(|| marks_no_words(tokenizer, first));
        }
        let prepare = |block| self.how.prepare(block).map(|(text, lacking)| read(&text, lacking));
        let blocks = std::mem::take(&mut self.full).into_par_iter().with_max_len(1);
        in_order(blocks.map(prepare))
    }
}

fn marks_no_words(tokenizer: &Tokenizer, text: &str) -> bool {
    const MAX_WORD_CHARS: usize = 4;
    let chars = text.matches(is_unspaced_script).count();
    tokenizer.is_unspaced()
        && tokenizer.vocabulary().is_none()
        && chars > MAX_WORD_CHARS * text.split_whitespace().count()
}
