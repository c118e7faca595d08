use std::path::PathBuf;

use bytesize::ByteSize;

use super::text::TextArgs;
use crate::cli::ngram_file::read_model;
use crate::cli::{Console, ModelHub};
use crate::error::InFile;
use crate::lm::{Estimator, write_mixture};
use crate::pipeline::{Job, PipelineError};
use crate::{EstimateOptions, Result, SymbolTable};

/// Estimate an n-gram language model from a text, or interpolate two models
///
/// The model is interpolated modified Kneser-Ney, as KenLM's lmplz makes it. With units, such as a
/// model's folder, the text is split into sentences and gets the letter case and the punctuation that
/// the model writes. With none, each line is a sentence and its words are taken as they are.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph lm book.txt --model facebook/wav2vec2-base-960h -o lm.arpa.gz
  ctcgraph lm corpus.txt.gz --order 4 --prune 0 0 1 -o lm.arpa.gz
  ctcgraph lm domain.txt --interpolate general.arpa.gz --weight 0.3 -o mixed.arpa.gz")]
pub(in crate::cli) struct Args {
    /// The text, plain or gzipped
    #[arg(required_unless_present = "interpolate")]
    text: Vec<PathBuf>,

    /// The ARPA file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The length of the longest n-grams [default: 3]
    #[arg(long, value_name = "N", requires = "text")]
    order: Option<usize>,

    /// Drop n-grams that occur at most so often: a count for each order from unigrams up, of which the
    /// last serves the rest
    #[arg(long, value_name = "COUNT", num_args = 1.., value_delimiter = ',', requires = "text")]
    prune: Vec<u64>,

    /// Keep only the words of this list or table, and their n-grams
    #[arg(long, value_name = "FILE", requires = "text")]
    words: Option<PathBuf>,

    /// The memory for n-grams, such as 2G; the rest go to files in $TMPDIR
    #[arg(long, value_name = "SIZE", default_value = "384M")]
    memory: ByteSize,

    /// Mix the text's model with this ARPA file or KenLM trie. With no text, give it twice
    #[arg(long, value_name = "MODEL")]
    interpolate: Vec<PathBuf>,

    /// The share of the text's model, or of the first, in the mixture
    #[arg(long, value_name = "SHARE", default_value_t = 0.5, requires = "interpolate")]
    weight: f64,

    #[command(flatten)]
    reading: TextArgs,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let has_text = !self.text.is_empty();
        if !self.interpolate.is_empty() && self.interpolate.len() + usize::from(has_text) != 2 {
            return Err(PipelineError::NotTwoModels.into());
        } else if !has_text && !self.reading.is_default() {
            return Err(PipelineError::NeedlessFlag {
                flag: "a flag for units or text",
                needs: "a text",
            }
            .into());
        }
        let mut output = job.file(&self.output)?;
        let read = |path: &PathBuf| read_model(path, self.reading.options.text_encoding(), console);
        let mut models = self.interpolate.iter().map(read).collect::<Result<Vec<_>>>()?;
        let progress = &mut |step: &str, fraction| console.progress(step, Some(fraction), false);
        let mut warnings = Vec::new();
        match has_text.then(|| self.count(console, hub)).transpose()? {
            Some(estimator) if models.is_empty() => {
                output.write_with(|out| {
                    estimator.write_arpa(out, progress).map(|it| warnings = it)
                })?;
            }
            estimator => {
                if let Some(estimator) = estimator {
                    models.insert(0, estimator.into_model(progress)?);
                    warnings.extend_from_slice(models[0].warnings());
                }
                let (models, memory) = ([&models[0], &models[1]], self.memory.0 as usize);
                output.write_with(|out| {
                    write_mixture(models, self.weight, memory, out, progress)
                        .map(|it| warnings.extend(it))
                })?;
            }
        }
        warnings.iter().for_each(|warning| console.warn(warning));
        output.close()
    }

    fn count(&self, console: &Console, hub: &dyn ModelHub) -> Result<Estimator> {
        let options = EstimateOptions::default().text(self.reading.how(console, hub)?);
        let options = options.prune(self.prune.iter().copied()).memory(self.memory.0 as usize);
        let mut options = self.order.into_iter().fold(options, EstimateOptions::order);
        if let Some(path) = &self.words {
            options = options.words(SymbolTable::read_words(path)?.iter().map(|(word, _)| word));
        }
        let mut estimator = Estimator::new(options)?;
        self.reading.read(&self.text, console, &mut |line, starts, place| {
            estimator.add(line, starts, place)
        })?;
        estimator.end_text().in_file(&self.text[0])?;
        Ok(estimator)
    }
}
