use std::path::PathBuf;

use super::Console;
use super::model::ModelHub;
use super::scores::Scores;
use crate::Result;
use crate::pipeline::Job;

/// Print the exact CTC loss of each utterance, as JSON: key, frames, loss
///
/// The loss is null where there is no path.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph loss --tokens tokens.txt text --emissions scores/")]
pub(super) struct Args {
    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print JSON, which is the default
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    scores: Scores,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let (listed, compiler) = self.scores.open(console, hub)?;
        listed.expect_ctc("loss")?;
        let mut output = job.file(&self.output)?;
        self.scores.for_each_group(
            (listed, &compiler),
            None,
            console,
            self.output.as_os_str() == "-",
            |group| output.write_with(|out| group.write_losses(out)),
        )?;
        output.close()
    }
}
