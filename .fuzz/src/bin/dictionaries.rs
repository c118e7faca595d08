//! Dictionaries, in each format, and the `L.pt` of a lang directory.
#![no_main]

use ctcgraph::LexiconFormat::{Cmudict, Htk, Mfa, Plain, Prob};
use ctcgraph::pipeline::read_lang;
use ctcgraph::{Lexicon, LexiconOptions};
use ctcgraph_fuzz::{accepted, encoding, file, fixture, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = file("input", bytes);
    file("words.txt", "<eps> 0\nab 1\né好 2\nжa 3\n".as_bytes());
    file("L.pt", bytes);
    accepted(read_lang(fixture("."), &Default::default()));
    let chosen = |format| LexiconOptions::default().format(format);
    let dropping = chosen(Htk).encoding(encoding(bytes)).drop_unit("a");
    let others = [LexiconOptions::default(), dropping];
    for options in [Plain, Prob, Cmudict, Mfa].map(chosen).iter().chain(&others) {
        let Some(lexicon) = accepted(Lexicon::read_with(path, options)) else { continue };
        assert_eq!(lexicon.disambiguation().len(), lexicon.len());
        let Some(text) = written(|out| lexicon.write(out)) else { continue };
        let again = Lexicon::read_with(file("again", &text), &chosen(Plain)).unwrap();
        assert_eq!(again.len(), lexicon.len());
        for (first, second) in lexicon.iter().zip(again.iter()) {
            assert!(first.word() == second.word() && first.units().eq(second.units()));
        }
    }
});
