//! HTK's feature files, and their conversion to other kinds.
#![no_main]

use ctcgraph::corpus::{FeatureConfig, HtkFormat, Matrices, ReadOptions};
use ctcgraph_fuzz::{accepted, assert_holds, file, matrices, size, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    file("input", bytes);
    // Through a script, the bytes are never taken for another format.
    let script = file("script", b"all=input\npart=input[1,2]\n");
    let options = ReadOptions::default();
    let listed = Matrices::open(script, &options).unwrap();
    let entry = &listed.entries()[0];
    let Some(kind) = accepted(entry.shape()).and_then(|shape| shape.kind) else { return };
    for matrix in matrices(script, &options) {
        written(|out| HtkFormat::new(kind).write(&matrix, out));
        let plain = HtkFormat::new("USER_K".parse().unwrap());
        if let Some(again) = written(|out| plain.write(&matrix, out)) {
            assert_holds(&again, &matrix);
        }
    }
    for target in ["ANON_Z", "ANON_E_D_A_N", "ANON_0_D_N", "MFCC_0_E_D_A_T"] {
        let config = FeatureConfig::default().target(target.parse().unwrap());
        if let Some(matrix) = accepted(config.apply(entry)) {
            let shape = config.shape(entry).unwrap();
            assert_eq!((shape.frames, shape.dim), size(&matrix));
        }
    }
});
