//! Files as people save them, the limits of `docs/limits.md`, and outputs that cannot be spoiled.

#[path = "../common/mod.rs"]
mod common;

mod gate;
mod limits;
mod outputs;
mod saved_files;

use common::{Ran, Scratch, fixture};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ctcgraph");

/// A directory with a copy of the tiny fixtures.
fn scratch() -> Scratch {
    let dir = Scratch::new();
    for file in std::fs::read_dir(fixture("tiny")).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), dir.path(file.file_name().to_str().unwrap())).unwrap();
    }
    dir
}

impl Scratch {
    fn ctcgraph(&self, args: &str) -> Ran {
        self.run(PROGRAM, args)
    }

    /// Runs the command after the shell commands `setup`, on two threads whatever the machine.
    #[cfg(target_os = "linux")]
    fn ctcgraph_after(&self, setup: &str, args: &str) -> Ran {
        let mut shell = self.command("sh", "-c");
        shell.args([&format!("{setup} && exec \"$0\" {args}"), PROGRAM]);
        shell.env("RAYON_NUM_THREADS", "2").output().unwrap().into()
    }
}
