//! Sums over paths, against enumeration and finite differences.

use ctcgraph::algo::{self, Direction, Distances, Semiring};
use ctcgraph::{Arc, Emissions, Fsa, FsaVec, LossOptions, arc_counts, loss, posteriors};

use crate::{Cycles, SEMIRINGS, assert_close, paths, random_fsas, sum};

const ALL: usize = usize::MAX;

#[test]
fn totals_posteriors_and_the_best_path_are_those_of_enumeration() {
    for fsa in random_fsas(1, 300, Cycles::None) {
        let all = paths(&fsa, ALL);
        for semiring in SEMIRINGS {
            let total = sum(semiring, all.iter().map(|path| path.score));
            let backward = algo::shortest_distance(&fsa, semiring, Direction::Backward).unwrap();
            assert_close(
                &[algo::total_score(&fsa, semiring).unwrap(), backward.total()],
                &[total; 2],
            );
            let through = |arc| all.iter().filter(move |path| path.arcs.contains(&arc));
            let posterior = |arc| sum(semiring, through(arc).map(|path| path.score - total));
            let expected = Vec::from_iter((0..fsa.num_arcs() as u32).map(posterior));
            assert_close(&algo::arc_posteriors(&fsa, semiring).unwrap(), &expected);
        }
        let best = algo::shortest_path(&fsa).unwrap();
        let found = all.iter().filter(|path| path.arcs == best.arc_map).map(|path| path.score);
        let highest = sum(Semiring::Tropical, all.iter().map(|path| path.score));
        assert_eq!(sum(Semiring::Tropical, found), highest);
        assert_eq!(algo::total_score(&best.fsa, Semiring::Log).unwrap(), highest);
    }
}

#[test]
fn pruning_keeps_the_arcs_of_the_paths_within_the_beam() {
    for (fsa, beam) in
        random_fsas(2, 400, Cycles::None).zip([0.0, 1.0, 4.0, f64::INFINITY].into_iter().cycle())
    {
        let all = paths(&fsa, ALL);
        let best = sum(Semiring::Tropical, all.iter().map(|path| path.score));
        let within = all.iter().filter(|path| path.score >= best - beam);
        let mut expected: Vec<_> = within.flat_map(|path| path.arcs.clone()).collect();
        expected.sort_unstable();
        expected.dedup();
        assert_eq!(algo::prune(&fsa, Semiring::Tropical, beam).unwrap().arc_map, expected);

        let posteriors = algo::arc_posteriors(&fsa, Semiring::Log).unwrap();
        let kept = algo::prune(&fsa, Semiring::Log, beam).unwrap().arc_map;
        assert!(kept.iter().all(|&arc| posteriors[arc as usize] >= -beam - 1e-9));
    }
    let error = algo::prune(&Fsa::default(), Semiring::Log, -1.0).unwrap_err();
    assert!(error.to_string().starts_with("the beam is -1"));
}

#[test]
fn gradients_are_those_of_finite_differences() {
    let mut rng = fastrand::Rng::with_seed(3);
    for fsa in random_fsas(3, 100, Cycles::None) {
        let scores = Vec::from_iter(fsa.arcs().iter().map(|_| rng.f64()));
        let weights = Vec::from_iter(fsa.states().map(|_| rng.f64()));
        for (semiring, direction) in
            SEMIRINGS.into_iter().flat_map(|s| [(s, Direction::Forward), (s, Direction::Backward)])
        {
            let solve =
                |scores| Distances::with_arc_scores(&fsa, scores, semiring, direction).unwrap();
            let objective = |arc: usize, step: f64| {
                let mut moved = scores.clone();
                moved[arc] += step;
                let distances = solve(moved);
                let terms =
                    distances.values().iter().zip(&weights).map(|(value, weight)| value * weight);
                terms.filter(|term| term.is_finite()).sum::<f64>()
            };
            let slopes =
                (0..scores.len()).map(|arc| (objective(arc, 1e-7) - objective(arc, -1e-7)) / 2e-7);
            assert_close(
                &solve(scores.clone()).gradient(&weights).unwrap(),
                &Vec::from_iter(slopes),
            );
        }
    }
}

#[test]
fn cycles_are_summed_or_refused() {
    let looped =
        |score: f32| Fsa::new(vec![0.0], [(0, Arc::new(1, 1, 0).with_score(score))]).unwrap();
    let three_quarters = looped(0.75_f32.ln());
    assert_close(&[algo::total_score(&three_quarters, Semiring::Log).unwrap()], &[4_f64.ln()]);
    assert_close(&algo::arc_posteriors(&three_quarters, Semiring::Log).unwrap(), &[3_f64.ln()]);
    let distances =
        algo::shortest_distance(&three_quarters, Semiring::Log, Direction::Forward).unwrap();
    assert!(distances.gradient(&[1.0]).unwrap_err().to_string().contains("needs an acyclic graph"));
    assert!(algo::shortest_path(&looped(0.1)).unwrap_err().to_string().contains("positive score"));
    assert_eq!(algo::shortest_path(&looped(0.0)).unwrap().fsa, Fsa::linear(&[]).unwrap());
}

#[test]
fn counts_over_frames_are_those_of_enumeration() {
    const FRAMES: usize = 3;
    let mut rng = fastrand::Rng::with_seed(4);
    for fsa in random_fsas(4, 200, Cycles::WithLabels) {
        let scores = Vec::from_iter((0..FRAMES * 2).map(|_| rng.f64()));
        let emissions = Emissions::new(&scores, [1, FRAMES, 2]).unwrap();
        let graphs = FsaVec::from_fsas(std::slice::from_ref(&fsa)).unwrap();
        let total = -loss(&graphs, &emissions, LossOptions::default()).unwrap().values()[0];
        let (mut arcs, mut finals) = (vec![0.0; fsa.num_arcs()], vec![0.0; fsa.num_states()]);
        let mut classes = vec![0.0; scores.len()];
        for path in paths(&fsa, FRAMES).iter().filter(|path| path.inputs.len() == FRAMES) {
            let read =
                || path.inputs.iter().enumerate().map(|(frame, &class)| 2 * frame + class as usize);
            let probability = (path.score + read().map(|at| scores[at]).sum::<f64>() - total).exp();
            path.arcs.iter().for_each(|&arc| arcs[arc as usize] += probability);
            read().for_each(|at| classes[at] += probability);
            finals[path.end as usize] += probability;
        }
        let counts = &arc_counts(&graphs, &emissions).unwrap()[0];
        assert_close(&counts.arcs, &arcs);
        assert_close(&counts.finals, &finals);
        assert_close(&posteriors(&graphs, &emissions).unwrap(), &classes);
    }
}

#[test]
fn counts_survive_checkpointing() {
    // The forward scores of so many states exceed the limit after 21 frames.
    let arcs = [(0, Arc::new(0, 0, 0)), (0, Arc::new(1, 1, 0))];
    let graphs = FsaVec::from_fsas(&[Fsa::new(vec![0.0; 100_000], arcs).unwrap()]).unwrap();
    let scores = Vec::from_iter(
        (0..50).flat_map(|frame| [frame as f64 / 50.0, 1.0 - frame as f64 / 50.0].map(f64::ln)),
    );
    let counts = arc_counts(&graphs, &Emissions::new(&scores, [1, 50, 2]).unwrap()).unwrap();
    assert_close(&counts[0].arcs, &[24.5, 25.5]);
}

#[test]
fn the_n_best_paths_write_the_best_strings_once_each() {
    for fsa in random_fsas(21, 300, Cycles::None) {
        let (all, mut best) = (paths(&fsa, 9), std::collections::BTreeMap::new());
        for path in &all {
            let score = best.entry(&path.outputs).or_insert(path.score);
            *score = path.score.max(*score);
        }
        let mut expected: Vec<f64> = best.values().copied().collect();
        expected.sort_by(|a, b| b.total_cmp(a));
        expected.truncate(4);
        let found = algo::nbest(&fsa, 4).unwrap();
        let found = found.iter().map(|arcs| all.iter().find(|path| path.arcs == arcs).unwrap());
        let scores = found.map(|path| best.remove(&path.outputs).filter(|&s| s == path.score));
        assert_eq!(scores.collect::<Option<Vec<_>>>(), Some(expected), "{fsa:?}");
    }
    let repeats = Fsa::new(vec![0.0], [(0, Arc::new(1, 1, 0).with_score(-1.0))]).unwrap();
    assert_eq!(algo::nbest(&repeats, 3).unwrap().starts(), [0, 0, 1, 3]);
}

#[test]
fn paths_are_sampled_in_proportion_to_their_probabilities() {
    for fsa in random_fsas(22, 100, Cycles::None) {
        let (all, sampled) = (paths(&fsa, 9), algo::sample_paths(&fsa, 500).unwrap());
        let total: f64 = all.iter().map(|path| path.score.exp()).sum();
        assert_eq!(sampled.len(), if all.is_empty() { 0 } else { 500 });
        for path in all {
            let count = sampled.iter().filter(|&arcs| arcs == path.arcs).count();
            assert!((count as f64 - 500.0 * path.score.exp() / total).abs() <= 1.0, "{fsa:?}");
        }
    }
}
