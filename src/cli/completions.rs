use clap::CommandFactory;
use clap_complete::{Shell, generate};

use super::Command;
use crate::Result;
use crate::pipeline::Job;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph completions bash > ~/.local/share/bash-completion/completions/ctcgraph"
)]
pub(super) struct Args {
    /// The shell that will read the script
    shell: Shell,
}

impl Args {
    pub(super) fn run(self, job: &Job) -> Result<()> {
        // In memory first, since `generate` panics if it cannot write.
        let mut script = Vec::new();
        generate(self.shell, &mut Command::command(), "ctcgraph", &mut script);
        let mut output = job.file("-")?;
        output.write_with(|out| out.write_all(&script))?;
        output.close()
    }
}
