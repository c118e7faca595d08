//! The commands that build decoding graphs and search them.

mod decode;
mod hlg;
mod lattices;
mod lm;

use super::Console;
use crate::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Hlg(Box<hlg::Args>),
    Decode(Box<decode::Args>),
}

impl Command {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Hlg(args) => args.run(console),
            Self::Decode(args) => args.run(console),
        }
    }
}
