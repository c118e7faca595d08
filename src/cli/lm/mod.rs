//! The commands that make language models and judge them.

mod estimate;
mod perplexity;
mod text;

use super::{Console, ModelHub};
use crate::Result;
use crate::pipeline::Job;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Lm(Box<estimate::Args>),
    Perplexity(Box<perplexity::Args>),
}

impl Command {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        match self {
            Self::Lm(args) => args.run(job, console, hub),
            Self::Perplexity(args) => args.run(job, console, hub),
        }
    }
}
