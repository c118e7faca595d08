//! Dictionaries, pieces, lang directories, word graphs and LF-MMI graphs.

#[path = "../common/mod.rs"]
mod common;

mod alignment;
mod batches;

#[cfg(feature = "cli")]
mod commands;
mod dictionaries;
mod graphs;
#[cfg(feature = "cli")]
mod lang;
mod mmi;
mod pieces;
mod reference;

use ctcgraph::GraphCompiler;
use ctcgraph::pipeline::Units;

/// icefall's small directory of phones, with its optional silence.
fn lang_phone() -> GraphCompiler {
    Units::default().lang(common::fixture("k2/lang_phone")).silence("SIL").compiler().unwrap()
}

#[cfg(feature = "cli")]
impl common::Scratch {
    fn ctcgraph(&self, args: &str) -> common::Ran {
        self.run(env!("CARGO_BIN_EXE_ctcgraph"), args)
    }
}
