//! Scripts in each dialect, with the ranges that they ask for.
#![no_main]

use ctcgraph::corpus::ScriptDialect::{Cntk, Htk, Kaldi, Tnet};
use ctcgraph::corpus::{Keys, ReadOptions};
use ctcgraph_fuzz::{encoding, file, matrices, pick};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = file("input", bytes);
    let keys = pick(bytes, &[Keys::Path, Keys::Stem]);
    let options = ReadOptions::default().encoding(encoding(bytes)).keys(keys);
    matrices(path, &options);
    for dialect in [Htk, Cntk, Tnet, Kaldi] {
        matrices(path, &options.clone().scp_dialect(dialect));
    }
});
