//! The commands that prepare lexicons.

use super::Console;
use crate::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self, _console: &Console) -> Result<()> {
        match self {}
    }
}
