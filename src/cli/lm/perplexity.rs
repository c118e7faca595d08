use std::path::PathBuf;

use serde_json::json;

use super::text::TextArgs;
use crate::Result;
use crate::cli::ngram_file::read_model;
use crate::cli::{Console, ModelHub};
use crate::error::InFile;
use crate::lm::TextScorer;
use crate::pipeline::Job;

/// Measure how well a language model predicts a text
///
/// It prints a JSON object: perplexity, words (with one </s> for each sentence), oovs (scored as
/// <unk>) and perplexity_without_oovs, as KenLM's query counts them. Give it the units that the model
/// was estimated with, and it prepares the text in the same way.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph perplexity --lm lm.arpa.gz held-out.txt")]
pub(in crate::cli) struct Args {
    /// The text, plain or gzipped
    #[arg(required = true)]
    text: Vec<PathBuf>,

    /// An ARPA file or a KenLM binary
    #[arg(long, value_name = "FILE")]
    lm: PathBuf,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    #[command(flatten)]
    reading: TextArgs,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let mut output = job.file(&self.output)?;
        let how = self.reading.how(console, hub)?;
        let lm = read_model(&self.lm, self.reading.options.text_encoding(), console)?;
        let mut scorer = TextScorer::new(&lm, how);
        self.reading.read(&self.text, console, &mut |line, starts, place| {
            scorer.add(line, starts, place)
        })?;
        let result = scorer.finish().in_file(&self.text[0])?;
        let fields = json!({
            "perplexity": result.value(),
            "words": result.words,
            "oovs": result.oovs,
            "perplexity_without_oovs": result.without_oovs(),
        });
        output.write_with(|out| writeln!(out, "{fields}"))?;
        output.close()
    }
}
