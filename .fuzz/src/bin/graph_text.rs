//! Graphs in OpenFst's and k2's text, and word grammars.
#![no_main]

use ctcgraph::SymbolTable;
use ctcgraph::formats::{Format, GraphFormat, Numbering};
use ctcgraph::pipeline::read_grammar;
use ctcgraph_fuzz::{accepted, file, input, pick, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in [Format::OpenFst, Format::K2].map(GraphFormat::new) {
        let format = pick(bytes, &[format, format.acceptor(), format.labels(Numbering::Shifted)]);
        accepted(format.read_keyed(input(bytes)));
        let Some(fsa) = accepted(format.read_from(input(bytes))) else { continue };
        if fsa.num_states() < 1000 && !format.is_ambiguous(&fsa) {
            let Some(text) = written(|out| format.write(&fsa, out)) else { continue };
            assert_eq!(format.read_from(input(&text)).unwrap(), fsa);
        }
    }
    let words = SymbolTable::of_words(["ab", "é好", "7"]).unwrap();
    accepted(read_grammar(file("input", bytes), pick(bytes, &[None, Some(&words)])));
});
