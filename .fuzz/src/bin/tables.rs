//! Token tables, `vocab.json`, `tokenizer.json`, word lists, class vocabularies and stored tokenizers.
#![no_main]

use ctcgraph::formats::ClassVocabulary;
use ctcgraph::{ModelUnits, SymbolTable, Tokenizer, TokenizerOptions};
use ctcgraph_fuzz::{accepted, encoding, file, fixture, written};

fn use_tokenizer(tokenizer: Tokenizer) {
    if let Some((ids, _)) = accepted(tokenizer.encode(&["ab é好, <unk>ж"])) {
        tokenizer.decode(&ids[0]);
    }
    tokenizer.text_style().apply("“Ab,” é");
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (path, options) = (file("input", bytes), TokenizerOptions::default());
    let nested = ModelUnits::read(path, &options.clone().language("one"));
    let nested = nested.map(|units| units.table().clone());
    for table in [SymbolTable::read(path), SymbolTable::read_words(path), nested] {
        let Some(table) = accepted(table) else { continue };
        assert!(table.iter().all(|(symbol, id)| table.symbol(id) == Some(symbol)));
        accepted(table.with_reserved_words());
        if let Some(text) = written(|out| table.write(out)) {
            assert_eq!(SymbolTable::read(file("again", &text)).unwrap(), table);
        }
    }
    for name in ["config.json", "preprocessor_config.json", "tokenizer_config.json"] {
        // A `tokenizer.json` is read with the files beside it.
        file(name, if bytes.len().is_multiple_of(2) { bytes } else { b"{}" });
    }
    for path in [path, file("tokenizer.json", bytes), fixture(".")] {
        let tokenizer =
            ModelUnits::read(path, &options).and_then(|it| Tokenizer::new(it, &options));
        accepted(tokenizer).into_iter().for_each(use_tokenizer);
    }
    accepted(Tokenizer::from_bytes(bytes)).into_iter().for_each(use_tokenizer);
    if let Some(vocabulary) = accepted(ClassVocabulary::read(path, encoding(bytes))) {
        let classes = vocabulary.num_classes();
        let has_class = |(_, id)| vocabulary.class(id).is_some_and(|c| (c as usize) < classes);
        assert!(vocabulary.words().iter().all(has_class));
    }
});
