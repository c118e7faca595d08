//! From units and a language model to a decoding graph.

mod graph_dir;
mod left_out;

pub use graph_dir::DecodingGraph;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashSet;

use super::PipelineError;
use crate::error::InFile;
use crate::formats::{GrammarFile, as_listed};
use crate::graph::decoding::diagnostics;
use crate::graph::hlg_with_progress;
use crate::lm::{Arpa, DropCause};
use crate::pipeline::PipelineWarning;
use crate::{
    ArpaOptions, Grammar, GrammarError, GraphCompiler, HlgOptions, Input, NgramLm, Result,
    SymbolTable, Tokenizer, Vocabulary, WordFault, WordList,
};
use left_out::{LeftOut, advise, is_over_tokens, is_spelled};

/// At most this many OOV words are tried with other flags, to find one to suggest.
const ADVICE_SAMPLE: usize = 1000;

/// The options of `ctcgraph hlg` other than the units. Without a language model or a grammar, G is
/// a word loop.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[cfg_attr(feature = "cli", command(group = clap::ArgGroup::new("language_model").args(["arpa", "grammar"])))]
#[must_use]
pub struct HlgRecipe {
    /// A backoff n-gram language model in ARPA format, or a KenLM binary of the trie kind
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", conflicts_with = "grammar"))]
    arpa: Option<PathBuf>,

    /// In place of that file.
    #[cfg_attr(feature = "cli", arg(skip))]
    lm: Option<NgramLm>,

    /// Drop n-grams above this order
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", requires = "arpa", conflicts_with = "grammar")
    )]
    max_order: Option<NonZeroUsize>,

    /// A word grammar in OpenFst's text or binary form, in place of an n-gram model
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    grammar: Option<PathBuf>,

    /// The encoding of the model or the grammar, such as gbk [default: utf-8]
    #[cfg_attr(feature = "cli", arg(long, value_name = "LABEL", requires = "language_model"))]
    #[cfg_attr(feature = "cli", arg(value_parser = ctcgraph_lexicon::parse_encoding))]
    encoding: Option<&'static Encoding>,

    /// Restrict the vocabulary to these words: a word table, whose ids are kept, or one word per
    /// line
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    words: Option<PathBuf>,

    /// In place of that file: the words, and whether their ids were given.
    #[cfg_attr(feature = "cli", arg(skip))]
    word_table: Option<(SymbolTable, bool)>,

    #[cfg_attr(feature = "cli", command(flatten))]
    options: HlgOptions,
}

impl HlgRecipe {
    /// Takes G from an ARPA model or a KenLM trie, without the n-grams beyond `max_order`.
    pub fn arpa(self, path: impl Into<PathBuf>, max_order: Option<NonZeroUsize>) -> Self {
        Self { arpa: Some(path.into()), max_order, grammar: None, lm: None, ..self }
    }

    /// As [`arpa`](Self::arpa), for a model that has been estimated or read.
    pub fn lm(self, lm: &NgramLm, max_order: Option<NonZeroUsize>) -> Self {
        Self { lm: Some(lm.clone()), max_order, grammar: None, arpa: None, ..self }
    }

    /// Takes G from a file that [`read_grammar`](super::read_grammar) reads.
    pub fn grammar(self, path: impl Into<PathBuf>) -> Self {
        Self { grammar: Some(path.into()), arpa: None, lm: None, ..self }
    }

    /// Sets the encoding of the model or the grammar, which is UTF-8 by default.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    /// Restricts the vocabulary to the words that [`SymbolTable::read_words`] finds at `path`, and
    /// keeps their ids.
    pub fn words(self, path: impl Into<PathBuf>) -> Self {
        Self { words: Some(path.into()), word_table: None, ..self }
    }

    /// Restricts the vocabulary to the words of `table`, and keeps their ids.
    #[doc(hidden)]
    pub fn word_table(self, table: SymbolTable) -> Self {
        Self { word_table: Some((table, true)), words: None, ..self }
    }

    /// Restricts the vocabulary to the words of `list`.
    ///
    /// # Errors
    /// Fails as [`WordList::table`] does.
    #[doc(hidden)]
    pub fn word_list(self, list: &WordList) -> Result<Self> {
        Ok(Self { word_table: Some((list.table()?, false)), words: None, ..self })
    }

    /// Sets the topology and the weights.
    pub fn options(self, options: HlgOptions) -> Self {
        Self { options, ..self }
    }

    /// Builds the graph. If `units` has no lexicon, the words of the word table, or else of the
    /// language model, are spelled in its tokens. `progress` is called with the current step and
    /// the fraction of it that is done.
    ///
    /// A language model word that has no pronunciation is left out, unless `units` has
    /// [`OnOov::Error`](crate::OnOov::Error).
    ///
    /// # Errors
    /// Fails if the LM scale or word penalty is invalid, a file cannot be read or is malformed,
    /// there is no source of words, or no sentence can be spelled. With
    /// [`OnOov::Error`](crate::OnOov::Error), it also fails on a word that has no pronunciation.
    pub fn build(
        &self,
        units: &GraphCompiler,
        mut progress: impl FnMut(&str, f64),
        mut warn: impl FnMut(&dyn Display),
    ) -> Result<DecodingGraph> {
        self.options.check()?;
        let mut left_out = LeftOut::new(units.tokenizer().on_oov());
        let from_file = self.words.as_ref().map(SymbolTable::read_words_and_form).transpose()?;
        let (vocabulary, allows_ids) = match self.word_table.as_ref().or(from_file.as_ref()) {
            Some((words, has_ids)) => {
                let words = normalized(words, units.tokenizer())?;
                let spelled = vocabulary_of(units, words, &mut left_out, &mut warn);
                let spelled = match &self.words {
                    Some(path) => spelled.in_file(path),
                    None => spelled,
                };
                (Some(spelled?), *has_ids)
            }
            None => {
                let own = units.vocabulary();
                (own.cloned(), own.is_some_and(Vocabulary::has_given_ids))
            }
        };
        let known = vocabulary.as_ref();
        let ngrams = match (&self.arpa, &self.lm) {
            (Some(path), _) => Some((Input::open(path)?, self.encoding.unwrap_or(UTF_8))),
            (None, lm) => lm.as_ref().map(NgramLm::listing).transpose()?,
        };
        let model =
            ngrams.as_ref().map(|(input, _)| input.path().to_path_buf()).or(self.grammar.clone());
        let grammar = match (&self.grammar, ngrams) {
            (Some(path), _) => self.read_grammar(path, units, known, allows_ids, &mut warn)?,
            (_, Some(ngrams)) => {
                let report = |fraction| progress("reading the model", fraction);
                self.read_arpa(ngrams, units, known, &left_out, report, &mut warn)?
            }
            _ => Grammar::word_loop(known.ok_or(GrammarError::NoWords)?.words().clone())?,
        };

        let compile = || {
            if vocabulary.is_none() && is_over_tokens(&grammar, units.tokenizer()) {
                return Err(PipelineError::ModelOverTokens.into());
            }
            let vocabulary = match vocabulary {
                Some(vocabulary) => vocabulary,
                None => {
                    // A word that `words.txt` cannot hold is left out, like one with no spelling.
                    let words = grammar.used_words().filter(|word| SymbolTable::can_write(word));
                    let words = SymbolTable::of_words(words)?;
                    vocabulary_of(units, words, &mut left_out, &mut warn)?
                }
            };
            let vocabulary = with_written_words(vocabulary, &grammar)?;
            let warnings = left_out.warnings(&vocabulary, &grammar, model.is_some())?;
            let faults = diagnostics::warnings(&vocabulary, &grammar, self.options.topology);
            let report = |fraction| progress("building the graph", fraction);
            let (fsa, split) = hlg_with_progress(&vocabulary, grammar, &self.options, report)?;
            warnings.iter().for_each(|warning| warn(warning));
            faults.for_each(|warning| warn(&warning));
            let graph = match units.vocabulary() {
                Some(_) => DecodingGraph::new(fsa, &vocabulary),
                None => {
                    DecodingGraph::with_delimiter(fsa, &vocabulary, units.tokenizer().delimiter())
                }
            };
            Ok(graph.with_score_split(split).with_frame_shift(units.tokenizer().frame_shift()))
        };
        match (compile(), model) {
            (graph, Some(path)) => graph.in_file(path),
            (graph, None) => graph,
        }
    }

    fn read_grammar(
        &self,
        path: &Path,
        units: &GraphCompiler,
        vocabulary: Option<&Vocabulary>,
        allows_ids: bool,
        warn: &mut impl FnMut(&dyn Display),
    ) -> Result<Grammar> {
        let words = vocabulary.map(Vocabulary::words);
        let file = GrammarFile { words, allows_ids, units: words.map(|_| units) };
        let (grammar, are_ids) = file.read(Input::open(path)?, self.encoding.unwrap_or(UTF_8))?;
        if are_ids {
            warn(&PipelineWarning::LabelsReadAsIds(path.into()));
        }
        Ok(grammar)
    }

    fn read_arpa(
        &self,
        (input, encoding): (Input, &'static Encoding),
        units: &GraphCompiler,
        vocabulary: Option<&Vocabulary>,
        left_out: &LeftOut,
        progress: impl FnMut(f64),
        warn: &mut impl FnMut(&dyn Display),
    ) -> Result<Grammar> {
        let mut options = ArpaOptions::default().encoding(encoding);
        if let Some(order) = self.max_order {
            options = options.max_order(order);
        }
        if let Some(vocabulary) = vocabulary {
            let spelled =
                vocabulary.words().iter().filter(|&(word, _)| is_spelled(vocabulary, word));
            options = options.words(SymbolTable::from_pairs(spelled)?);
        }
        let (mut all_reported, mut unknown) = (true, Vec::new());
        let mut look_up = |word: &str| {
            let prepared = vocabulary.map_or(word.into(), |_| as_listed(units, word));
            if let Some(vocabulary) = vocabulary.filter(|v| is_spelled(v, &prepared)) {
                return Ok(vocabulary.words().id(&prepared));
            }
            all_reported &= left_out.is_reported(&prepared);
            unknown.extend((unknown.len() < ADVICE_SAMPLE).then(|| word.to_owned()));
            left_out.allow(word).map(|()| None)
        };
        let Arpa { grammar, dropped, positive_log_probs } =
            Arpa::read(input, &options, &mut look_up, progress)?;
        let unreported =
            dropped.iter().filter(|d| d.cause != DropCause::UnknownWord || !all_reported);
        unreported.for_each(|dropped| warn(dropped));
        if units.vocabulary().is_some() {
            advise(units.tokenizer(), &unknown, warn);
        }
        positive_log_probs.iter().for_each(|warning| warn(warning));
        Ok(grammar)
    }
}

/// Adds the words that `grammar` only writes, which need no pronunciation.
fn with_written_words(vocabulary: Vocabulary, grammar: &Grammar) -> Result<Vocabulary> {
    let (words, rewrites) = (vocabulary.words(), grammar.rewrites());
    let written = rewrites.iter().filter_map(|&(_, output)| grammar.words().symbol(output));
    let lacking: BTreeSet<&str> = written.filter(|word| words.id(word).is_none()).collect();
    if lacking.is_empty() {
        return Ok(vocabulary);
    }
    let first = words.iter().last().map_or(1, |(_, id)| id + 1);
    let extended = SymbolTable::from_pairs(words.iter().chain(lacking.into_iter().zip(first..)))?;
    Ok(vocabulary.renumber(extended)?.0)
}

/// Applies Unicode normalization to `words`. If several would become equal, only one is changed.
fn normalized(words: &SymbolTable, tokenizer: &Tokenizer) -> Result<SymbolTable> {
    if words.iter().all(|(word, _)| tokenizer.normalize(word) == word) {
        return Ok(words.clone());
    }
    let mut taken = HashSet::default();
    let respelled = words.iter().map(|(word, id)| {
        let normal = tokenizer.normalize(word);
        let is_free = words.id(&normal).is_none() && taken.insert(normal.clone());
        (if is_free { normal } else { word.into() }, id)
    });
    Ok(SymbolTable::from_pairs(respelled)?)
}

/// The pronunciations of `words`, with their ids.
fn vocabulary_of(
    units: &GraphCompiler,
    words: SymbolTable,
    left_out: &mut LeftOut,
    warn: &mut impl FnMut(&dyn Display),
) -> Result<Vocabulary> {
    let (vocabulary, problems) = match units.vocabulary() {
        Some(vocabulary) => vocabulary.renumber(words)?,
        None => Vocabulary::spell(units.tokenizer(), words)?,
    };
    let unspellable = problems.iter().filter(|p| matches!(p.fault, WordFault::Unspellable(_)));
    let unspellable: Vec<_> = unspellable.take(ADVICE_SAMPLE).map(|p| &p.word).collect();
    let reported = left_out.report(&problems, warn);
    advise(units.tokenizer(), &unspellable, warn);
    reported?;
    Ok(vocabulary)
}
