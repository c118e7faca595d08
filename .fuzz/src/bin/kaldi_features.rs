//! Kaldi's archives and NumPy's files.
#![no_main]

use ctcgraph::corpus::ReadOptions;
use ctcgraph_fuzz::{assert_holds, encoding, file, matrices, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = ReadOptions::default().encoding(encoding(bytes));
    for matrix in matrices(file("input", bytes), &options).iter().take(3) {
        assert_holds(&written(|out| matrix.write_kaldi("key", out)).unwrap(), matrix);
        assert_holds(&written(|out| matrix.write_kaldi_text("key", out)).unwrap(), matrix);
        assert_holds(&written(|out| matrix.write_npy(out)).unwrap(), matrix);
    }
});
