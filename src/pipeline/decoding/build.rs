//! From units and a language model to a decoding graph.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{DecodingGraph, read_grammar};
use crate::error::InFile;
use crate::{
    ArpaOptions, Excerpt, Grammar, GrammarError, GraphCompiler, HlgOptions, Input, Result,
    SymbolTable, Topology, Vocabulary, hlg_with_progress,
};

const EXAMPLES: usize = 5;

/// What `ctcgraph hlg` builds, beside its units. With no model, any word may follow any.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct HlgRecipe {
    /// An n-gram model in ARPA's text
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", conflicts_with = "grammar"))]
    arpa: Option<PathBuf>,

    /// Drop the model's longer n-grams
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "N", requires = "arpa", conflicts_with = "grammar")
    )]
    max_order: Option<NonZeroUsize>,

    /// A word grammar in OpenFst's text, in place of a model
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    grammar: Option<PathBuf>,

    /// Keep the ids of this word table, and leave out other words
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    words: Option<PathBuf>,

    #[cfg_attr(feature = "cli", command(flatten))]
    options: HlgOptions,
}

impl HlgRecipe {
    /// Takes G from an ARPA model, without the n-grams beyond `max_order`.
    pub fn arpa(self, path: impl Into<PathBuf>, max_order: Option<NonZeroUsize>) -> Self {
        Self { arpa: Some(path.into()), max_order, grammar: None, ..self }
    }

    /// Takes G from a file that [`read_grammar`] reads.
    pub fn grammar(self, path: impl Into<PathBuf>) -> Self {
        Self { grammar: Some(path.into()), arpa: None, ..self }
    }

    /// Keeps the ids of the word table at `path`, and leaves out other words.
    pub fn words(self, path: impl Into<PathBuf>) -> Self {
        Self { words: Some(path.into()), ..self }
    }

    /// Sets the topology and the weights.
    pub fn options(self, options: HlgOptions) -> Self {
        Self { options, ..self }
    }

    /// Builds the graph. If `units` has no lexicon, the words of the table or else of the model are
    /// spelled in its tokens. `progress` is told the step and the share of it that is done.
    pub fn build(
        &self,
        units: &GraphCompiler,
        mut progress: impl FnMut(&str, f64),
        mut warn: impl FnMut(&dyn Display),
    ) -> Result<DecodingGraph> {
        let vocabulary = match &self.words {
            Some(path) => {
                Some(vocabulary_of(units, SymbolTable::read(path)?, &mut warn).in_file(path)?)
            }
            None => units.vocabulary().cloned(),
        };
        let grammar = self.read_model(vocabulary.as_ref(), &mut progress, &mut warn)?;
        let vocabulary = match vocabulary {
            Some(vocabulary) => vocabulary,
            None => vocabulary_of(units, SymbolTable::of_words(grammar.used_words())?, &mut warn)?,
        };

        let model = self.arpa.as_ref().or(self.grammar.as_ref());
        let warnings = self.warnings(&vocabulary, &grammar);
        let report = |share| progress("building the graph", share);
        let graph = match (hlg_with_progress(&vocabulary, grammar, &self.options, report), model) {
            (graph, Some(path)) => graph.in_file(path)?,
            (graph, None) => graph?,
        };
        warnings.iter().for_each(|warning| warn(warning));
        Ok(DecodingGraph::new(graph, &vocabulary))
    }

    fn read_model(
        &self,
        vocabulary: Option<&Vocabulary>,
        progress: &mut impl FnMut(&str, f64),
        warn: &mut impl FnMut(&dyn Display),
    ) -> Result<Grammar> {
        if let Some(path) = &self.grammar {
            return read_grammar(path, vocabulary.map(Vocabulary::words));
        }
        let Some(path) = &self.arpa else {
            return Grammar::word_loop(vocabulary.ok_or(GrammarError::NoWords)?.words().clone());
        };
        let mut options = ArpaOptions::default();
        if let Some(order) = self.max_order {
            options = options.max_order(order);
        }
        if let Some(vocabulary) = vocabulary {
            let spelled =
                vocabulary.words().iter().filter(|&(word, _)| is_spelled(vocabulary, word));
            options = options.words(SymbolTable::from_pairs(spelled)?);
        }
        let report = |share| progress("reading the model", share);
        let (grammar, dropped) = Grammar::read_arpa_from(Input::open(path)?, &options, report)?;
        dropped.iter().for_each(|dropped| warn(dropped));
        Ok(grammar)
    }

    fn warnings(&self, vocabulary: &Vocabulary, grammar: &Grammar) -> Vec<String> {
        let used: foldhash::HashSet<&str> = grammar.used_words().collect();
        let unspelled = grammar.words().iter().map(|(word, _)| word);
        let unspelled =
            unspelled.filter(|word| used.contains(word) && !is_spelled(vocabulary, word));
        let unused = vocabulary.words().iter().map(|(word, _)| word);
        let unused = unused.filter(|word| !used.contains(word) && is_spelled(vocabulary, word));
        let loses_words = |reason| format!("sherpa-onnx would lose words of this graph: {reason}");
        let allows_repeats =
            matches!(self.options.topology, Topology::Modified | Topology::Minimal);
        [
            list("words left out for want of a pronunciation", unspelled),
            list("words left out because the language model lacks them", unused),
            allows_repeats.then(|| {
                loses_words("it takes equal tokens in a row for one, which this topology does not")
            }),
            (vocabulary.blank() != 0)
                .then(|| loses_words("its offline decoder takes token 0 for the blank")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// The pronunciations of `words`, with their ids.
fn vocabulary_of(
    units: &GraphCompiler,
    words: SymbolTable,
    warn: &mut impl FnMut(&dyn Display),
) -> Result<Vocabulary> {
    let (vocabulary, problems) = match units.vocabulary() {
        Some(vocabulary) => vocabulary.renumber(words)?,
        None => Vocabulary::spell(units.tokenizer(), words)?,
    };
    if !problems.is_empty() {
        warn(&problems);
    }
    Ok(vocabulary)
}

fn is_spelled(vocabulary: &Vocabulary, word: &str) -> bool {
    vocabulary.words().id(word).is_some_and(|id| vocabulary.spellings(id).len() > 0)
}

fn list<'a>(what: &str, mut words: impl Iterator<Item = &'a str>) -> Option<String> {
    let examples: Vec<_> = words.by_ref().take(EXAMPLES).map(|w| Excerpt(w).to_string()).collect();
    let more = match words.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    (!examples.is_empty()).then(|| format!("{what}: {}{more}", examples.join(", ")))
}
