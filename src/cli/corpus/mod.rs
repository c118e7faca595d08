//! The commands that read a corpus.

mod check;
mod feats;
mod index;
mod nbest;
mod oov;
mod text;

use super::Console;
use crate::Result;
use crate::pipeline::Job;

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for a whole run")]
pub(super) enum Command {
    Text(text::Args),
    Index(index::Args),
    Feats(feats::Args),
    Check(check::Args),
    Oov(oov::Args),
    Nbest(nbest::Args),
}

impl Command {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        match self {
            Self::Text(args) => args.run(job, console),
            Self::Index(args) => args.run(job, console),
            Self::Feats(args) => args.run(job, console),
            Self::Check(args) => args.run(job, console),
            Self::Oov(args) => args.run(job, console),
            Self::Nbest(args) => args.run(job, console),
        }
    }
}
