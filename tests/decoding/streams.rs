//! Streaming gives the offline result.

use ctcgraph::{
    DecodeOptions, Decoder, Emissions, Hotword, LmOptions, LmVocabulary, Topology, ctc_topo,
};

use crate::lm_search::{Letters, random_scores};
use crate::{decode_one, emissions};

const CLASSES: usize = 29;

/// Some are empty.
fn chunks<'a>(rng: &mut fastrand::Rng, mut scores: &'a [f32]) -> Vec<Emissions<'a, f32>> {
    let mut chunks = Vec::new();
    while !scores.is_empty() {
        let len = scores.len().min(CLASSES * rng.usize(..7));
        chunks.push(emissions(scores.split_off(..len).unwrap(), CLASSES));
    }
    chunks
}

#[test]
fn any_chunks_give_the_offline_result() {
    let mut rng = fastrand::Rng::with_seed(7);
    let letters = Letters::new(&LmVocabulary::default());
    let graph = Decoder::new(ctc_topo(Topology::Standard, CLASSES, 0).unwrap(), None).unwrap();
    for round in 0..8 {
        let scores: Vec<_> =
            random_scores(&mut rng, 30, CLASSES).iter().map(|score| 8.0 * score).collect();
        let options =
            LmOptions::default().nbest(3).logits(round % 2 == 0).hotwords([Hotword::new("a cat")]);
        let decoder = letters.1.with_options(options).unwrap();
        let options =
            DecodeOptions::default().logits(round % 2 == 0).prefer_complete(round % 4 < 2);
        let (mut with_lm, mut with_graph) = (decoder.stream(), graph.stream(&options).unwrap());
        for chunk in chunks(&mut rng, &scores) {
            with_lm.feed(&chunk).unwrap();
            with_graph.feed(&chunk).unwrap();
            assert!(with_lm.partial().partial && with_graph.partial().partial);
        }
        assert_eq!((with_lm.frames(), with_graph.frames()), (30, 30));
        assert_eq!(with_lm.finish(), decoder.decode(&emissions(&scores, CLASSES)).unwrap()[0]);
        assert_eq!(with_graph.finish().unwrap(), decode_one(&graph, &scores, CLASSES, &options));
    }
}

#[test]
fn a_stream_shows_its_text_so_far_and_goes_on_after_an_error() {
    let letters = Letters::new(&LmVocabulary::default());
    let mut stream = letters.1.stream();
    stream.feed(&emissions(&letters.scores("THE CA", 0.0), CLASSES)).unwrap();
    assert_eq!(stream.partial().text(), "THE CA");
    let error = stream.feed(&emissions(&[f32::NAN; CLASSES], CLASSES)).unwrap_err();
    assert!(error.to_string().starts_with("frame 6 "));
    let batch = Emissions::new(&[0.0_f32; 2 * CLASSES], [2, 1, CLASSES]).unwrap();
    assert!(stream.feed(&batch).unwrap_err().to_string().contains("a batch of 2"));
    stream.feed(&emissions(&letters.scores("T", 0.0), CLASSES)).unwrap();
    assert_eq!(stream.finish().text(), "THE CAT");
}

/// It is long enough for the traceback and the histories to be garbage-collected.
#[test]
fn a_long_stream_keeps_every_word() {
    let letters = Letters::new(&LmVocabulary::default());
    let scores = letters.scores("THE K/CAT/D S/RAT/N ON A/O M/XAT/X ", 0.5);
    let mut stream = letters.1.with_options(LmOptions::default().nbest(4)).unwrap().stream();
    (0..2500).for_each(|_| stream.feed(&emissions(&scores, CLASSES)).unwrap());
    let found = stream.finish();
    assert!(found.text() == ["THE CAT SAT ON A MAT"; 2500].join(" "));
    assert_eq!(found.words.last().unwrap().span, Some(2500 * 21 - 4..2500 * 21 - 1));
}
