//! The commands that build decoding graphs and search them.

mod decode;
mod hlg;
mod lattices;
mod lm;
mod scoring;

use super::{Console, ModelHub};
use crate::Result;
use crate::pipeline::Job;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Hlg(Box<hlg::Args>),
    Decode(Box<decode::Args>),
}

impl Command {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        match self {
            Self::Hlg(args) => args.run(job, console, hub),
            Self::Decode(args) => args.run(job, console, hub),
        }
    }
}
