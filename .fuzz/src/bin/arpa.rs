//! ARPA models.
#![no_main]

use std::num::NonZeroUsize;

use ctcgraph::{ArpaOptions, EPSILON, Grammar, SymbolTable};
use ctcgraph_fuzz::{accepted, encoding, input};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let own = ArpaOptions::default().encoding(encoding(bytes));
    let given = own.clone().words(SymbolTable::of_words(["ab", "a", "b"]).unwrap());
    for options in [own, given.max_order(NonZeroUsize::new(2).unwrap())] {
        let read = Grammar::read_arpa_from(input(bytes), &options, |_| ());
        let Some((grammar, _)) = accepted(read) else { continue };
        let (fsa, words) = (grammar.fsa(), grammar.words());
        let is_word = |label| label == EPSILON || words.symbol(label).is_some();
        assert!(fsa.arcs().iter().all(|arc| is_word(arc.input)));
        Grammar::new(fsa, words.clone()).unwrap();
    }
});
