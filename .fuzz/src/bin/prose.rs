//! A text of any kind on its way to a language model, with and without units.
#![no_main]

use std::sync::LazyLock;

use ctcgraph::{EstimateOptions, LmText, NgramLm, Split, SymbolTable, Tokenizer};
use ctcgraph_fuzz::{accepted, pick};

static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
    let table = SymbolTable::from_symbols(["<blk>", "|", "a", "e", "t", "h", "'", "你"]).unwrap();
    Tokenizer::new(table, &Default::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (bytes, written) = (text.as_bytes(), LmText::written_by(&TOKENIZER));
    let split = pick(bytes, &[Split::Auto, Split::Lines, Split::Sentences]);
    let hows = [LmText::default(), written.clone().split(split), written.split(split).tokens(true)];
    let how = &hows[pick(bytes, &[0, 1, 1, 2])];
    let options = EstimateOptions::default().order(pick(bytes, &[1, 2, 3, 4, 9])).text(how.clone());
    let Some(lm) = accepted(NgramLm::estimate([text], options)) else { return };
    assert!(lm.perplexity([text], how.clone()).unwrap().value().is_finite());
    lm.interpolate(&lm, 0.5).unwrap();
});
