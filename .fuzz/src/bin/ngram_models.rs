//! KenLM binaries and ARPA files: their queries, their grammars, and a search with them.
#![no_main]

use std::sync::LazyLock;

use ctcgraph::{ArpaOptions, Emissions, Grammar, LmDecoder, NgramLm, SymbolTable, Tokenizer};
use ctcgraph_fuzz::{accepted, encoding, input};

static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
    let table = SymbolTable::from_symbols(["<blk>", "|", "a", "b", "c", "t"]).unwrap();
    Tokenizer::new(table, &Default::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    accepted(Grammar::read_arpa_from(input(bytes), &ArpaOptions::default(), |_| ()));
    let Some(lm) = accepted(NgramLm::read_from(input(bytes), encoding(bytes), |_| ())) else {
        return;
    };
    let words = lm.words().chain("the old cat sat on a mat".split(' '));
    assert!(lm.word_scores(words).all(|word| (1..=lm.order()).contains(&word.order)));
    let Some(decoder) = accepted(LmDecoder::new(&TOKENIZER, &lm)) else { return };
    let found = decoder.decode(&Emissions::new(&[-1.0_f32; 24], [1, 4, 6]).unwrap()).unwrap();
    assert!(found[0].score.is_finite());
});
