//! The search, against plain Viterbi.

use ctcgraph::{
    Arc, DecodeOptions, Decoder, EPSILON, Emissions, Fsa, NOT_FINAL, Topology, WordErrors,
    ctc_topo, decode, decode_greedy,
};
use fastrand::Rng;

use crate::{NEVER, assert_close, best_total, decode_one, emissions, exact, peaked};

fn noise(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| -5.0 * rng.f32()).collect()
}

#[test]
fn with_no_beam_it_finds_the_best_path_of_any_graph() {
    let mut complete = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let final_scores =
            (0..6).map(|_| if rng.bool() { -rng.f32() } else { NOT_FINAL }).collect();
        let arcs = (0..16).map(|_| {
            let [input, output] = [(); 2].map(|()| rng.u32(..4).wrapping_sub(1));
            (
                rng.u32(..6),
                Arc::new(input, output, rng.u32(..6)).with_score(-f32::from(rng.u8(..3))),
            )
        });
        let fsa = Fsa::new(final_scores, arcs).unwrap();
        let frames = seed as usize % 9;
        let scores = noise(rng, 3 * frames);
        let found = decode_one(&Decoder::new(fsa.clone(), None).unwrap(), &scores, 3, &exact());
        let best =
            best_total(&fsa, frames, |frame, class| scores[3 * frame + class as usize].into());
        assert_eq!(found.partial, best == NEVER, "{seed}");
        if found.partial {
            continue;
        }
        complete += 1;
        assert_close(found.score, best, seed);

        let arcs: Vec<_> = fsa.arcs_with_sources().collect();
        let (mut state, mut frame, mut acoustic, mut words) = (0, 0, 0.0, Vec::new());
        for (source, arc) in found.arcs.iter().map(|&position| arcs[position as usize]) {
            assert_eq!(std::mem::replace(&mut state, arc.next), source);
            words.extend((arc.output != EPSILON).then_some((arc.output, frame)));
            if arc.input != EPSILON {
                acoustic += f64::from(scores[3 * frame + arc.input as usize]);
                frame += 1;
            }
        }
        assert_eq!(frame, frames);
        assert_close(found.graph_score + acoustic, best, seed);
        assert_eq!(found.words.iter().map(|w| (w.id, w.frame)).collect::<Vec<_>>(), words);
    }
    assert!(complete > 200, "{complete}");
}

#[test]
fn on_the_topology_alone_it_is_greedy_however_long_the_audio() {
    // Enough steps that the trace is collected on the way.
    let (classes, blank, frames) = (4, 2, 150_000);
    let scores = noise(&mut Rng::with_seed(1), 2 * classes * frames);
    let graph = ctc_topo(Topology::Standard, classes, blank).unwrap();
    let decoder = Decoder::new(graph, None).unwrap().word_times(blank, &[]);
    for shape in [[1, 2 * frames, classes], [100, 7, classes]] {
        let batch = Emissions::new(&scores[..shape.iter().product()], shape).unwrap();
        let found = decode(&decoder, &batch, &exact()).unwrap();
        let greedy = decode_greedy(&batch, blank).unwrap();
        assert_eq!((found.len(), greedy.len()), (shape[0], shape[0]));
        for (found, greedy) in found.iter().zip(greedy) {
            assert!(found.words == greedy.words);
            assert_close(found.score, greedy.score, shape);
        }
    }
}

#[test]
fn the_beam_and_the_limits_on_active_states_prune() {
    // The path that starts 5 behind wins by 5.
    let arc = |source, output, next, score| (source, Arc::new(0, output, next).with_score(score));
    let arcs = [arc(0, 1, 1, 0.0), arc(0, 2, 2, -5.0), arc(1, 0, 3, -10.0), arc(2, 0, 3, 0.0)];
    let fsa = Fsa::new(vec![NOT_FINAL, NOT_FINAL, NOT_FINAL, 0.0], arcs).unwrap();
    let decoder = Decoder::new(fsa, None).unwrap();
    let beam = |beam| DecodeOptions::default().beam(beam).min_active(0);
    let options = [beam(6.0), beam(4.0), beam(4.0).min_active(2), beam(6.0).max_active(1)];
    let scores = options.map(|options| decode_one(&decoder, &[0.0; 2], 1, &options).score);
    assert_eq!(scores, [-5.0, -10.0, -5.0, -10.0]);
}

#[test]
fn a_path_that_cannot_end_is_partial() {
    let decoder = Decoder::new(Fsa::linear(&[0, 1]).unwrap(), None).unwrap();
    for (path, partial, arcs) in [(&[0][..], true, 1), (&[0, 1], false, 2), (&[0, 1, 1], true, 2)] {
        let found = decode_one(&decoder, &peaked(path, 2, -1.0), 2, &exact());
        assert_eq!((found.partial, found.arcs.len()), (partial, arcs));
    }

    let arcs = [(0, Arc::new(0, EPSILON, 0)), (0, Arc::new(1, EPSILON, 1))];
    let decoder = Decoder::new(Fsa::new(vec![0.0, NOT_FINAL], arcs).unwrap(), None).unwrap();
    for (prefer, partial, score) in [(false, true, 0.0), (true, false, -50.0)] {
        let options = DecodeOptions::default().prefer_complete(prefer);
        let found = decode_one(&decoder, &[-50.0, 0.0], 2, &options);
        assert_eq!((found.partial, found.score), (partial, score));
    }
}

#[test]
fn what_cannot_be_searched_is_an_error() {
    let error = |fsa: &Fsa, scores: &[f32], options: DecodeOptions| {
        let decoder = Decoder::new(fsa.clone(), None);
        let found = decoder.and_then(|d| decode(&d, &emissions(scores, scores.len()), &options));
        found.unwrap_err().to_string()
    };
    let chain = Fsa::linear(&[1]).unwrap();
    let cycle = [(0, 1), (1, 0)].map(|(a, b)| (a, Arc::new(EPSILON, EPSILON, b).with_score(0.1)));
    let cycle = Fsa::new(vec![0.0; 2], cycle).unwrap();
    assert!(error(&cycle, &[0.0], exact()).contains("cycle"));
    assert!(error(&Fsa::default(), &[0.0], exact()).contains("no states"));
    assert!(error(&chain, &[0.0], exact()).contains("1 classes, but the graph reads the class 1"));
    assert!(error(&chain, &[f32::NAN, 0.0], exact()).contains("NaN"));
    assert!(error(&chain, &[0.0; 2], exact().beam(f32::NAN)).contains("beam"));
    assert!(error(&chain, &[0.0; 2], exact().max_active(0)).contains("active"));
}

#[test]
fn word_errors_are_the_fewest_edits() {
    let between = |a: &str, b: &str| WordErrors::between(a.as_bytes(), b.as_bytes()).to_string();
    assert_eq!(between("kitten", "sitting"), "%WER 50.00 [ 3 / 6, 1 ins, 0 del, 2 sub ]");
    assert_eq!(between("abcd", "bcde"), "%WER 50.00 [ 2 / 4, 1 ins, 1 del, 0 sub ]");
    assert_eq!(between("ab", ""), "%WER 100.00 [ 2 / 2, 0 ins, 2 del, 0 sub ]");
    assert_eq!(between("", "a"), "%WER n/a [ 1 / 0, 1 ins, 0 del, 0 sub ]");
    assert_eq!(between("", ""), "%WER 0.00 [ 0 / 0, 0 ins, 0 del, 0 sub ]");
}
