//! The arguments of `decode --lm`.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::cli::Console;
use crate::cli::ngram_file::read_model;
use crate::error::InFile;
use crate::pipeline::PipelineError;
use crate::{
    Hotword, LmOptions, LmUnit, LmVocabulary, ModelKind, Result, SearchWarning, SymbolTable,
    Tokenizer, WordScorer,
};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(conflicts_with = "graph")]
#[command(mut_args = require_model)]
pub(super) struct LmArgs {
    /// Search with this ARPA file or KenLM binary and no graph, over an open vocabulary
    #[arg(long, value_name = "FILE", requires = "has_tokens")]
    lm: Option<PathBuf>,

    /// The weight of the language model. With lists of weights and --reference, a table of error
    /// rates is printed in place of the results [default: 0.6, or 0.2 for a model of pieces]
    #[arg(long, value_name = "WEIGHT,...", value_delimiter = ',', allow_hyphen_values = true)]
    alpha: Vec<f32>,

    /// The bonus for each word, or a list as for --alpha [default: 0.5]
    #[arg(long, value_name = "BONUS,...", value_delimiter = ',', allow_hyphen_values = true)]
    beta: Vec<f32>,

    /// Favour the phrases of this file: one on each line, optionally with a tab and a weight
    #[arg(long, value_name = "FILE")]
    hotwords: Option<PathBuf>,

    /// The weight of a hotword that has none of its own [default: 8]
    #[arg(long, value_name = "WEIGHT", requires = "hotwords", allow_negative_numbers = true)]
    hotword_weight: Option<f32>,

    /// Write no word that is neither in the vocabulary nor in a hotword
    #[arg(long)]
    closed_vocabulary: bool,

    /// The log-probability that a word is out of vocabulary, before its spelling [default: -4]
    #[arg(
        long,
        value_name = "SCORE",
        allow_negative_numbers = true,
        conflicts_with = "closed_vocabulary"
    )]
    unknown_score: Option<f32>,

    /// What the words of the model are [default: as they look]
    #[arg(long, value_enum, value_name = "UNIT")]
    lm_unit: Option<LmUnit>,

    /// The encoding of the model, if it is not that of --encoding
    #[arg(long, value_name = "LABEL", value_parser = ctcgraph_lexicon::parse_encoding)]
    lm_encoding: Option<&'static Encoding>,
}

/// Only hotwords work with no language model.
fn require_model(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "alpha" | "beta" | "closed_vocabulary" | "unknown_score" | "lm_unit" | "lm_encoding" => {
            arg.requires("lm")
        }
        _ => arg,
    }
}

impl LmArgs {
    pub(super) fn needs_search(&self) -> bool {
        self.lm.is_some() || self.hotwords.is_some()
    }

    pub(super) fn is_sweep(&self) -> bool {
        self.alpha.len() > 1 || self.beta.len() > 1
    }

    /// The options of `scorer` with each pair of the weights.
    pub(super) fn grid(&self, scorer: &WordScorer) -> Vec<LmOptions> {
        let ((alpha, beta), options) = (scorer.weights(), scorer.options());
        let or_default =
            |given: &[f32], default| if given.is_empty() { vec![default] } else { given.into() };
        let (alphas, betas) = (or_default(&self.alpha, alpha), or_default(&self.beta, beta));
        let pairs = alphas.iter().flat_map(|&alpha| betas.iter().map(move |&beta| (alpha, beta)));
        pairs.map(|(alpha, beta)| options.clone().alpha(alpha).beta(beta)).collect()
    }

    /// It has the first pair of weights.
    pub(super) fn scorer(
        &self,
        kind: ModelKind,
        tokenizer: &Tokenizer,
        words: Option<&Path>,
        encoding: &'static Encoding,
        options: LmOptions,
        console: &Console,
    ) -> Result<WordScorer> {
        let hotwords = self.hotwords.as_ref().map(Hotword::read_list).transpose()?;
        let options = options
            .hotwords(hotwords.unwrap_or_default())
            .closed_vocabulary(self.closed_vocabulary);
        let options = self.hotword_weight.into_iter().fold(options, LmOptions::hotword_weight);
        let options = self.unknown_score.into_iter().fold(options, LmOptions::unknown_score);
        let without_lm = WordScorer::new(kind, tokenizer, None)?.with_options(options)?;
        let mut grid = self.grid(&without_lm);
        grid.iter().try_for_each(LmOptions::check)?;
        let Some(path) = &self.lm else {
            without_lm.warnings().iter().for_each(|warning| console.warn(warning));
            return Ok(without_lm);
        };

        let mut vocabulary =
            self.lm_unit.into_iter().fold(LmVocabulary::default(), LmVocabulary::unit);
        if let Some(words) = words {
            vocabulary =
                vocabulary.words(SymbolTable::read_words(words)?.iter().map(|(word, _)| word));
        }
        let lm = read_model(path, self.lm_encoding.unwrap_or(encoding), console)?;
        let prepared = WordScorer::new(kind, tokenizer, Some((&lm, &vocabulary)))
            .in_file(words.unwrap_or(path))?;
        if prepared.warnings().contains(&SearchWarning::WordsUnused) {
            return Err(
                PipelineError::NeedlessFlag { flag: "--words", needs: "a model of words" }.into()
            );
        }
        let scorer = prepared.with_options(grid.swap_remove(0))?;
        prepared
            .warnings()
            .iter()
            .chain(scorer.warnings())
            .for_each(|warning| console.warn(warning));
        Ok(scorer)
    }
}
