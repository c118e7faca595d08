use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Console;
use crate::Result;
use crate::cli::{CliWarning, refused};
use crate::corpus::{Matrices, ReadOptions};
use crate::formats::ClassVocabulary;
use crate::pipeline::Job;

/// Print the best words of each row of scores, as CNTK's LMSequenceWriter does
///
/// Each matrix gives one line. With N above 1, words whose score is exactly 0 are left out.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph nbest --vocab vocab.txt -n 3 scores.npy",
    mut_arg("level", |arg| refused(arg, "scores have no labels"))
)]
pub(in crate::cli) struct Args {
    /// Scores with a row for each step and a column for each word: a .npy file, or anything that
    /// `feats` reads
    matrix: PathBuf,

    /// Lines of `index count word class`
    #[arg(long, value_name = "FILE")]
    vocab: PathBuf,

    /// The number of words for each row
    #[arg(short, long = "nbest", value_name = "N", default_value = "1")]
    n: NonZeroUsize,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each matrix: key, and words with a list for each row
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: ReadOptions,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let vocabulary = ClassVocabulary::read(&self.vocab, self.options.text_encoding())?;
        let mut output = job.file(&self.output)?;
        for entry in Matrices::open(&self.matrix, &self.options)?.entries() {
            let scores = entry.read::<f64>()?;
            let (cols, words) = (scores.cols(), vocabulary.words().len());
            if cols < words {
                console.warn(CliWarning::TooFewScores {
                    place: entry.place(),
                    columns: cols,
                    words,
                });
            }
            entry.expect_numbers(&scores)?;
            output.write_with(|out| match self.json {
                true => vocabulary.write_best_json(entry.key(), scores.iter_rows(), self.n, out),
                false => vocabulary.write_best(scores.iter_rows(), self.n, out),
            })?;
        }
        output.close()
    }
}
