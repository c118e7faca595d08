use ctcgraph::{
    AlignOptions, Alignment, Device, Emissions, FsaVec, Label, OnOov, Punctuation, SymbolTable,
    Tokenizer, TokenizerOptions, Topology, WILDCARD, align, ctc_graphs,
};

use super::reference::{enumerate, log_softmax, viterbi};
use super::{assert_close, both_kernels, chains, narrow, noise, random_graph};
use crate::common::{TOPOLOGIES, random_target};

fn align_one(graphs: &FsaVec, scores: &[f64], classes: usize, options: AlignOptions) -> Alignment {
    align(graphs, &Emissions::from_matrices([scores], classes).unwrap(), options).unwrap().remove(0)
}

pub(crate) fn random_graphs_give_the_best_enumerated_path(device: Device) {
    let mut rng = fastrand::Rng::with_seed(17);
    for round in 0..150 {
        let (fsa, logits) = (random_graph(&mut rng), round % 2 == 1);
        let scores = noise(&mut rng, 3 * (round % 5), 4.0);
        let paths =
            enumerate(&fsa, &if logits { log_softmax(&scores, 3) } else { scores.clone() }, 3);
        let best = paths.iter().map(|path| path.1).fold(f64::NEG_INFINITY, f64::max);
        let graphs = FsaVec::from_fsas(&[fsa]).unwrap().to(device).unwrap();
        let found = align_one(&graphs, &scores, 3, AlignOptions::default().logits(logits));
        assert_close(&[found.score], &[best], 1e-12);
        let is_found =
            |(labels, score): &(Vec<Label>, f64)| *labels == found.path && best - score < 1e-12;
        assert!(paths.is_empty() || paths.iter().any(is_found));
    }
}

pub(crate) fn both_kernels_break_ties_as_the_full_table_does(device: Device) {
    let mut rng = fastrand::Rng::with_seed(18);
    for round in 0..60 {
        let (topology, blank, len) = (TOPOLOGIES[round % 4], rng.u32(..3), rng.usize(..20));
        let target = random_target(&mut rng, len, 3, blank);
        let frames = topology.min_frames(&target) + rng.usize(..12);
        let scores: Vec<f64> = (0..3 * frames).map(|_| rng.i8(-2..=0).into()).collect();
        let plain = if topology == Topology::Compact { Topology::Modified } else { topology };
        let expected =
            viterbi(&chains(&[&target], plain, blank, Device::Cpu).get(0).unwrap(), &scores, 3);
        let options = AlignOptions::default().blank(blank);
        let kernels = both_kernels(chains(&[&target], topology, blank, device));
        let [general, chain] =
            kernels.each_ref().map(|graphs| align_one(graphs, &scores, 3, options));
        assert_eq!((chain.score, &chain.path), (expected.0, &expected.1), "{topology:?}");
        assert!(chain.tokens.iter().map(|span| span.token).eq(target));
        assert_eq!(general, chain);

        let open =
            kernels.map(|graphs| align_one(&graphs, &scores, 3, options.open_ends(true)).score);
        assert!(open[0] == open[1] && open[0] >= chain.score);
    }
}

pub(crate) fn the_tie_that_torchaudio_gets_wrong(device: Device) {
    let scores = [-9.0, 0.0, -9.0, -1.0, -1.0, -5.0, -9.0, -9.0, 0.0];
    for graphs in both_kernels(chains(&[[1, 2]], Topology::Standard, 0, device)) {
        let found = align_one(&graphs, &scores, 3, AlignOptions::default());
        assert_eq!((found.score, found.path), (-1.0, vec![1, 0, 2]));
    }
}

const SYMBOLS: &str = "_|abc";

/// Aligns `text` to frames that give the classes in `heard` 0.8 each.
fn align_text(text: &str, heard: &str, open_ends: bool, device: Device) -> Alignment {
    let options = TokenizerOptions::default().blank("_").delimiter("|");
    let options = options.on_oov(OnOov::Wildcard).punctuation(Punctuation::Drop);
    let table = SymbolTable::from_symbols(SYMBOLS.chars().map(String::from)).unwrap();
    let (ids, _) = Tokenizer::new(table, &options).unwrap().encode(&[text]).unwrap();
    let frame =
        |heard| SYMBOLS.chars().map(move |class| if class == heard { 0.8_f64 } else { 0.05 }.ln());
    let scores: Vec<f64> = heard.chars().flat_map(frame).collect();
    let options = AlignOptions::default().open_ends(open_ends);
    let [general, chain] = both_kernels(ctc_graphs(&ids, Topology::Standard, device).unwrap())
        .map(|graphs| align_one(&graphs, &scores, SYMBOLS.len(), options));
    assert_eq!((general.path, general.tokens), (chain.path.clone(), chain.tokens.clone()));
    chain
}

fn words(alignment: &Alignment) -> Vec<(&str, usize, usize, bool)> {
    alignment.words.iter().map(|word| (&*word.word, word.start, word.end, word.wildcard)).collect()
}

pub(crate) fn spans_follow_tokens_and_words(device: Device) {
    let found = align_text("aa, — bc", "_aa_a|_ba_", false, device);
    let tokens: Vec<_> =
        found.tokens.iter().map(|span| (span.token, span.start, span.end)).collect();
    assert_eq!(tokens, [(2, 1, 3), (2, 4, 5), (1, 5, 6), (3, 7, 8), (4, 8, 9)]);
    assert_eq!(words(&found), [("aa,", 1, 5, false), ("—", 5, 5, false), ("bc", 7, 9, false)]);
    assert_close(&[found.words[0].score, found.words[2].score], &[0.8, 0.425], 1e-12);
    assert_close(&[found.frame_scores.iter().sum()], &[found.score], 1e-12);
}

pub(crate) fn wildcards_cover_what_cannot_be_spelled_and_open_ends(device: Device) {
    let found = align_text("a 42 b", "_aa||_cb|c__|bb_", false, device);
    assert_eq!(words(&found), [("a", 1, 3, false), ("42", 6, 10, true), ("b", 13, 15, false)]);
    assert_eq!(found.path[6..10], [WILDCARD; 4]);
    assert_close(&[found.score], &[16.0 * 0.8_f64.ln()], 1e-12);

    let found = align_text("ab", "_c_c|_aab_|cc_", true, device);
    assert_eq!(words(&found), [("*", 1, 5, true), ("ab", 6, 9, false), ("*", 10, 13, true)]);
    assert_eq!(words(&align_text("ab", "aab_", true, device)), [("ab", 0, 3, false)]);
    assert_eq!(words(&align_text("", "_c_", true, device)), [("*", 1, 2, true)]);
}

pub(crate) fn no_path_and_nan_give_empty_alignments(device: Device) {
    let scores = [0.0, -1.0, 0.0, f32::NAN, -2.0, -1.0];
    let targets: [&[Label]; 4] = [&[1, 1], &[1], &[1], &[]];
    let emissions =
        Emissions::from_matrices([&scores[..2], &scores[2..4], &scores[4..], &[]], 2).unwrap();
    for graphs in both_kernels(chains(&targets, Topology::Standard, 0, device)) {
        let found = align(&graphs, &emissions, AlignOptions::default()).unwrap();
        assert_eq!(found.iter().map(|one| one.path.len()).collect::<Vec<_>>(), [0, 0, 1, 0]);
        assert_eq!(
            [found[0].score, found[2].score, found[3].score],
            [f64::NEG_INFINITY, -1.0, 0.0]
        );
        assert!(found[1].score.is_nan());
    }
}

/// The records of the general kernel would take more than 16 MB.
pub(crate) fn checkpoints_give_the_path_of_the_full_table(device: Device) {
    assert_equals_full_table(900, 2500, 9, device);
}

pub(crate) fn assert_equals_full_table(
    tokens: usize,
    frames: usize,
    classes: usize,
    device: Device,
) {
    let mut rng = fastrand::Rng::with_seed(19);
    let graphs = chains(
        &[random_target(&mut rng, tokens, classes as u32, 0)],
        Topology::Standard,
        0,
        device,
    );
    let scores = noise(&mut rng, frames * classes, 6.0);
    let expected = viterbi(&graphs.get(0).unwrap(), &scores, classes);
    let scores = narrow(&scores);
    for graphs in both_kernels(graphs) {
        let emissions = Emissions::new(&scores, [1, frames, classes]).unwrap();
        let found = align(&graphs, &emissions, AlignOptions::default()).unwrap().remove(0);
        assert!((found.score, found.path) == expected);
    }
}
