//! Lattices, n-best lists, confidences and oracle errors, against the enumeration of every path.

use std::collections::{BTreeMap, BTreeSet};

use ctcgraph::algo::{self, Semiring};
use ctcgraph::{
    Arc, DecodeOptions, Decoder, EPSILON, ErrorRate, ErrorUnit, Fsa, Label, Lattice, NOT_FINAL,
    SearchWarning, SymbolTable, Topology, WordErrors, ctc_topo, lattices,
};
use fastrand::Rng;

use crate::{NEVER, assert_close, decode_one, emissions, exact};

const CLASSES: usize = 3;

/// A path through a graph and the frames.
#[derive(Clone, Default)]
pub(crate) struct Walk {
    /// Positions of arcs, with the frames before them.
    pub(crate) steps: Vec<(u32, u32)>,
    pub(crate) words: Vec<Label>,
    pub(crate) score: f64,
}

/// Every complete path. The graph must have no ε cycle.
pub(crate) fn all_walks(fsa: &Fsa, scores: &[f32], classes: usize) -> Vec<Walk> {
    let (arcs, frames): (Vec<_>, _) = (fsa.arcs_with_sources().collect(), scores.len() / classes);
    let (mut complete, mut pending) = (Vec::new(), vec![(0, 0, Walk::default())]);
    while let Some((state, frame, walk)) = pending.pop() {
        let final_score = fsa.final_scores()[state as usize];
        if frame == frames && final_score != NOT_FINAL {
            complete.push(Walk { score: walk.score + f64::from(final_score), ..walk.clone() });
        }
        for (position, (_, arc)) in (0..).zip(&arcs).filter(|(_, (source, _))| *source == state) {
            let (emission, next_frame) = match arc.input {
                EPSILON => (0.0, frame),
                _ if frame == frames => continue,
                class => (scores[frame * classes + class as usize], frame + 1),
            };
            let mut longer = walk.clone();
            longer.steps.push((position, frame as u32));
            longer.words.extend((arc.output != EPSILON).then_some(arc.output));
            longer.score += f64::from(arc.score) + f64::from(emission);
            pending.push((arc.next, next_frame, longer));
        }
    }
    complete
}

/// The best score of each word sequence, best first.
pub(crate) fn ranked(walks: impl IntoIterator<Item = Walk>) -> Vec<(Vec<Label>, f64)> {
    let mut best = BTreeMap::new();
    for walk in walks {
        let score = best.entry(walk.words).or_insert(NEVER);
        *score = walk.score.max(*score);
    }
    let mut ranked: Vec<_> = best.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

pub(crate) fn noise(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| -4.0 * rng.f32()).collect()
}

pub(crate) fn lattice_of(
    decoder: &Decoder,
    scores: &[f32],
    classes: usize,
    options: &DecodeOptions,
) -> Lattice {
    lattices(decoder, &emissions(scores, classes), options).unwrap().remove(0)
}

pub(crate) fn words_of(path: &ctcgraph::Hypothesis) -> Vec<Label> {
    path.words.iter().map(|word| word.id).collect()
}

/// Unless `has_cycles`, its ε arcs lead to lower states, against the order of the search.
fn random_graph(rng: &mut Rng, has_cycles: bool) -> Fsa {
    let final_scores = (0..5).map(|_| if rng.bool() { -rng.f32() } else { NOT_FINAL }).collect();
    let arcs = (0..14).map(|_| {
        let (source, next, output) = (rng.u32(..5), rng.u32(..5), rng.u32(..4).wrapping_sub(1));
        let is_epsilon = (has_cycles || next < source) && rng.bool();
        let input = if is_epsilon { EPSILON } else { rng.u32(..CLASSES as u32) };
        (source, Arc::new(input, output, next).with_score(-2.0 * rng.f32()))
    });
    Fsa::new(final_scores, arcs).unwrap()
}

/// Random graphs and scores that have a complete path.
fn cases() -> impl Iterator<Item = (u64, Decoder, Vec<f32>, Vec<Walk>)> {
    let all = (0..400).map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let (fsa, scores) = (random_graph(rng, false), noise(rng, CLASSES * (seed as usize % 6)));
        let walks = all_walks(&fsa, &scores, CLASSES);
        (seed, Decoder::new(fsa, None).unwrap(), scores, walks)
    });
    let complete: Vec<_> = all.filter(|(.., walks)| !walks.is_empty()).collect();
    assert!(complete.len() > 200);
    complete.into_iter()
}

#[test]
fn a_lattice_has_exactly_the_arcs_of_the_paths_within_the_beam() {
    for (seed, decoder, scores, walks) in cases() {
        let best = walks.iter().map(|walk| walk.score).fold(NEVER, f64::max);
        for beam in [0.7, 3.0, f32::INFINITY] {
            let lattice = lattice_of(&decoder, &scores, CLASSES, &exact().lattice_beam(beam));
            let within = walks.iter().filter(|walk| walk.score >= best - f64::from(beam));
            let expected: BTreeSet<_> = within.flat_map(|walk| walk.steps.clone()).collect();
            let mut found: Vec<_> =
                lattice.arcs().iter().map(|arc| (arc.graph_arc, arc.frame)).collect();
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(expected), "{seed}");

            for ((source, arc), origin) in lattice.fsa().arcs_with_sources().zip(lattice.arcs()) {
                let own = decoder.graph().arcs()[origin.graph_arc as usize];
                let emission = (own.input != EPSILON)
                    .then(|| scores[origin.frame as usize * CLASSES + own.input as usize]);
                assert!(source < arc.next);
                assert_eq!((arc.input, arc.output), (own.input, own.output));
                assert_eq!(
                    (origin.acoustic_score, origin.graph_score),
                    (emission.unwrap_or(0.0), own.score)
                );
            }
        }
        let whole = lattice_of(&decoder, &scores, CLASSES, &exact().lattice_beam(f32::INFINITY));
        let total = walks.iter().map(|walk| walk.score.exp()).sum::<f64>().ln();
        assert_close(algo::total_score(whole.fsa(), Semiring::Log).unwrap(), total, seed);
    }
}

#[test]
fn the_n_best_list_the_word_graph_and_the_oracle_are_those_of_brute_force() {
    for (seed, decoder, scores, walks) in cases() {
        let lattice = lattice_of(&decoder, &scores, CLASSES, &exact().lattice_beam(f32::INFINITY));
        let expected = ranked(walks);
        for n in [1, 4, usize::MAX] {
            let found = lattice.nbest(n).unwrap();
            assert_eq!(found.len(), expected.len().min(n), "{seed}");
            for (path, (words, score)) in found.iter().zip(&expected) {
                assert_close(path.score, *score, seed);
                let own = expected.iter().find(|(words, _)| *words == words_of(path)).unwrap();
                assert!((own.1 - score).abs() < 1e-5, "{seed}: {words:?}");
            }
            assert_eq!(BTreeSet::from_iter(found.iter().map(words_of)).len(), found.len());
            assert_eq!(found[0].arcs, decode_one(&decoder, &scores, CLASSES, &exact()).arcs);
        }
        let each_once = expected.iter().map(|(_, score)| score.exp()).sum::<f64>().ln();
        assert_close(
            algo::total_score(&lattice.word_graph().unwrap(), Semiring::Log).unwrap(),
            each_once,
            seed,
        );

        let rng = &mut Rng::with_seed(seed);
        let reference: Vec<Label> = (0..rng.usize(..6)).map(|_| rng.u32(..4)).collect();
        let errors = expected.iter().map(|(words, _)| WordErrors::between(&reference, words));
        let (fewest, oracle) =
            (errors.map(|it| (it.errors(), it.insertions)).min(), lattice.oracle(&reference));
        assert_eq!(Some((oracle.errors(), oracle.insertions)), fewest, "{seed}");
    }
}

#[test]
fn the_best_path_is_that_of_the_search_with_ties_narrow_beams_cycles_and_dead_ends() {
    let mut partial = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut graph = ctcgraph::FsaBuilder::from(&random_graph(rng, true));
        graph.arcs_mut().for_each(|(_, arc)| arc.score = arc.score.round());
        let decoder = Decoder::new(graph.build().unwrap(), None).unwrap();
        let scores: Vec<_> =
            noise(rng, CLASSES * (seed as usize % 9)).iter().map(|s| s.round()).collect();
        let options = DecodeOptions::default().beam(2.5).min_active(0).max_active(3);
        let options = options.prefer_complete(rng.bool()).logits(rng.bool());
        let best = decode_one(&decoder, &scores, CLASSES, &options);
        let found = decode_one(&decoder, &scores, CLASSES, &options.clone().nbest(3));
        assert_eq!((&found.arcs, found.partial), (&best.arcs, best.partial), "{seed}");
        assert_close(found.score, best.score, seed);
        assert_eq!(found.nbest[0].arcs, best.arcs);
        let emissions =
            ctcgraph::Emissions::new(&scores, [1, scores.len() / CLASSES, CLASSES]).unwrap();
        let lattice = ctcgraph::lattices(&decoder, &emissions, &options).unwrap().remove(0);
        let fsa = lattice.fsa();
        assert!(fsa.arcs_with_sources().all(|(source, arc)| source < arc.next), "{seed}");
        assert_eq!(&algo::connect(fsa).unwrap().fsa, fsa);
        partial += usize::from(best.partial);
    }
    assert!((50..550).contains(&partial), "{partial}");
}

#[test]
fn pruning_during_a_long_search_loses_nothing() {
    let (classes, frames) = (6, 12_000);
    let scores = noise(&mut Rng::with_seed(3), classes * frames);
    let decoder = Decoder::new(ctc_topo(Topology::Compact, classes, 0).unwrap(), None).unwrap();
    let whole = lattice_of(&decoder, &scores, classes, &exact().lattice_beam(f32::INFINITY));
    assert!(whole.arcs().len() > 1 << 17);
    let pruned = algo::prune(whole.fsa(), Semiring::Tropical, 0.5).unwrap();
    let places = |arcs: &mut dyn Iterator<Item = ctcgraph::LatticeArc>| {
        BTreeSet::from_iter(arcs.map(|arc| (arc.frame, arc.graph_arc)))
    };
    let expected = places(&mut pruned.arc_map.iter().map(|&arc| whole.arcs()[arc as usize]));
    let found = lattice_of(&decoder, &scores, classes, &exact().lattice_beam(0.5));
    assert!(places(&mut found.arcs().iter().copied()) == expected);
}

#[test]
fn a_lattice_past_the_limit_gets_the_widest_beam_that_fits() {
    let decoder = Decoder::new(ctc_topo(Topology::Standard, 4, 0).unwrap(), None).unwrap();
    let scores = noise(&mut Rng::with_seed(5), 4 * 100);
    let with = |scores: &[f32], options: DecodeOptions| lattice_of(&decoder, scores, 4, &options);
    let narrowed = with(&scores, exact().max_lattice_arcs(500));
    let beam = narrowed.beam();
    assert_eq!(narrowed.warnings(), [SearchWarning::NarrowedLattice { max_arcs: 500, beam }]);
    assert!((490..=500).contains(&narrowed.arcs().len()));
    assert_eq!(narrowed, with(&scores, exact().lattice_beam(beam)));
    assert_eq!(with(&scores, exact()).warnings(), []);

    // Where every path ties, no beam would help, and there are 4^100 paths to choose the n best from.
    let tied = with(&[-1.0; 400], exact().max_lattice_arcs(10));
    assert_eq!((tied.arcs().len(), tied.beam()), (100, 0.0));
    assert_eq!(with(&[-1.0; 400], exact()).nbest(50).unwrap().len(), 50);
}

#[test]
fn a_confidence_is_the_posterior_of_its_word_at_any_nearby_frame() {
    let decoder = Decoder::new(ctc_topo(Topology::Standard, 3, 0).unwrap(), None).unwrap();
    let confidences = |probabilities: &[f32]| {
        let scores: Vec<_> = probabilities.iter().map(|p| p.ln()).collect();
        let found = decode_one(&decoder, &scores, 3, &exact().lattice_beam(30.0));
        found.words.iter().map(|word| (word.confidence.unwrap() * 1e3).round()).collect::<Vec<_>>()
    };
    assert_eq!(confidences(&[0.3, 0.7, 0.0, 0.6, 0.4, 0.0, 0.0, 0.0, 1.0]), [820.0, 1000.0]);
    // A repeated word does not lend its posterior to its repeat.
    assert_eq!(confidences(&[0.0, 0.6, 0.4, 1.0, 0.0, 0.0, 0.1, 0.9, 0.0]), [600.0, 900.0]);
}

#[test]
fn the_oracle_counts_words_or_characters() {
    let words = SymbolTable::from_symbols(["<eps>", "ab", "cd"]).unwrap();
    let decoder = Decoder::new(ctc_topo(Topology::Standard, 3, 0).unwrap(), Some(words)).unwrap();
    let lattice = lattice_of(&decoder, &[-20.0, 0.0, -1.0, -20.0, 0.0, -1.0], 3, &exact());
    let line = |unit| {
        let mut rate = ErrorRate::new(unit, None);
        rate.add_oracle("cd ax", &lattice);
        rate.to_string()
    };
    assert_eq!(line(ErrorUnit::Word), "%WER 50.00 [ 1 / 2, 0 ins, 0 del, 1 sub ]");
    assert_eq!(line(ErrorUnit::Char), "%CER 25.00 [ 1 / 4, 0 ins, 0 del, 1 sub ]");
}

#[test]
fn a_stream_gives_the_offline_lattice() {
    for (_, decoder, scores, _) in cases().take(40) {
        let options = exact().nbest(3).prefer_complete(true);
        let mut stream = decoder.stream(&options).unwrap();
        scores
            .chunks(2 * CLASSES)
            .for_each(|chunk| stream.feed(&emissions(chunk, CLASSES)).unwrap());
        assert_eq!(stream.finish().unwrap(), decode_one(&decoder, &scores, CLASSES, &options));
    }
}
