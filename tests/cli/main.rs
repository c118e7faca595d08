//! The commands, run as users run them.

#[path = "../common/mod.rs"]
mod common;

mod compile;
mod scripts;
mod transcripts;
mod usage;

use common::{Ran, Scratch};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ctcgraph");

/// A directory with a small `tokens.txt`.
fn scratch() -> Scratch {
    let dir = Scratch::new();
    dir.write("tokens.txt", "<blk> 0\n<unk> 1\nA 2\nB 3\n' 4\n你 5\n");
    dir
}

impl Scratch {
    fn ctcgraph(&self, args: &str) -> Ran {
        self.run(PROGRAM, args)
    }
}
