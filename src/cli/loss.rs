use std::path::PathBuf;

use super::Console;
use super::scores::Scores;
use crate::Result;
use crate::pipeline::OutputFile;

/// Print the exact CTC loss of each utterance, as JSON: key, frames, loss
///
/// The loss is null where there is no path.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph loss --tokens tokens.txt --delimiter '|' text --emissions scores/"
)]
pub(super) struct Args {
    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Has no effect: the output is always JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    scores: Scores,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        let compiler = self.scores.compiler(console)?;
        let mut output = OutputFile::create(&self.output)?;
        self.scores.for_each_group(
            &compiler,
            console,
            self.output.as_os_str() == "-",
            |group| output.write_with(|out| group.write_losses(out)),
        )?;
        output.commit()
    }
}
