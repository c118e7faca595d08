//! Backoff n-gram language models in ARPA format.

mod batch;
pub(super) mod htk;
mod model;
mod reader;

use std::num::NonZeroUsize;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::dropped::Dropped;
use model::{LookUp, Model};
pub(super) use reader::Reader;

use super::{Grammar, LmWarning, kenlm};
use crate::error::InFile;
use crate::{Input, Place, Result, SymbolTable};

/// The options of [`Grammar::read_arpa`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ArpaOptions {
    max_order: Option<NonZeroUsize>,
    words: Option<SymbolTable>,
    encoding: Option<&'static Encoding>,
}

impl ArpaOptions {
    /// Drops longer n-grams. As in kaldilm, the backoff costs of this order remain.
    pub fn max_order(self, order: NonZeroUsize) -> Self {
        Self { max_order: Some(order), ..self }
    }

    /// Takes the ids of this table, and drops n-grams with other words. By default the model's
    /// words are numbered from 1, in order of first appearance.
    pub fn words(self, words: SymbolTable) -> Self {
        Self { words: Some(words), ..self }
    }

    /// Sets the encoding, which is UTF-8 by default.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }
}

/// G, and the problems that were found in its file.
pub(crate) struct Arpa {
    pub(crate) grammar: Grammar,
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) positive_log_probs: Option<LmWarning>,
}

impl Grammar {
    /// Streams an ARPA model of any order from a file, which is opened as [`Input::open`] does, and
    /// returns G with a summary of the n-grams that were dropped. The file may also be a KenLM binary
    /// of the trie kind.
    ///
    /// As in Kaldi, each history is a state, `<s>` is the start, `</s>` is a final score, and a
    /// backoff is an ordinary ε arc. HTK's `!ENTER` and `!EXIT` are used if those two symbols are
    /// missing.
    ///
    /// # Errors
    /// Fails if the file cannot be opened, or as [`read_arpa_from`](Self::read_arpa_from) does.
    pub fn read_arpa(
        path: impl AsRef<Path>,
        options: &ArpaOptions,
    ) -> Result<(Self, Vec<Dropped>)> {
        Self::read_arpa_from(Input::open(path)?, options, |_| ())
    }

    /// As [`read_arpa`](Self::read_arpa), from any source. `progress` is called with the fraction
    /// that has been read.
    ///
    /// # Errors
    /// Fails if the input cannot be read, is not an ARPA backoff model, is truncated, or has a
    /// malformed line or a wrong n-gram count. Also fails if the model lacks a sentence start or
    /// end, uses `<eps>` or `#0` as a word, shares no word with the given table, or is too large.
    pub fn read_arpa_from(
        input: Input,
        options: &ArpaOptions,
        progress: impl FnMut(f64),
    ) -> Result<(Self, Vec<Dropped>)> {
        let mut look_up = |word: &str| Ok(options.words.as_ref().and_then(|words| words.id(word)));
        let Arpa { grammar, dropped, .. } = Arpa::read(input, options, &mut look_up, progress)?;
        Ok((grammar, dropped))
    }
}

impl Arpa {
    /// If `options` have a table, `look_up` is called once for each word's id in it.
    pub(crate) fn read(
        mut input: Input,
        options: &ArpaOptions,
        look_up: LookUp<'_>,
        progress: impl FnMut(f64),
    ) -> Result<Self> {
        let (path, encoding) = (input.path().clone(), options.encoding.unwrap_or(UTF_8));
        let max_order = options.max_order.map_or(usize::MAX, NonZeroUsize::get);
        let words = options.words.clone();
        let (model, positive_log_probs) = if kenlm::is_binary(&mut input) {
            let binary = kenlm::read(input, encoding).in_file(&path)?;
            let mut model = Model::new(binary.order, words, look_up, encoding);
            kenlm::list_into(&binary, &mut model, max_order, &Place::file(&path), progress)
                .in_file(&path)?;
            (model, None)
        } else {
            let file = Reader::open(input, encoding)?;
            let mut model = Model::new(file.counts().len(), words, look_up, file.encoding());
            let warning = file.read_into(&mut model, max_order, progress)?;
            (model, warning)
        };
        let (grammar, dropped) = model.finish().in_file(path)?;
        Ok(Self { grammar, dropped, positive_log_probs })
    }
}

/// Gives `sink` every n-gram of an ARPA file or a KenLM trie.
pub(super) fn list_into(
    mut input: Input,
    encoding: &'static Encoding,
    sink: &mut impl super::sink::NgramSink,
    progress: impl FnMut(f64),
) -> Result<()> {
    let path = input.path().clone();
    if kenlm::is_binary(&mut input) {
        let (binary, place) = (kenlm::read(input, encoding).in_file(&path)?, Place::file(&path));
        return kenlm::list_into(&binary, sink, usize::MAX, &place, progress).in_file(path);
    }
    Reader::open(input, encoding)?.read_into(sink, usize::MAX, progress).map(drop)
}
