//! Each result's labels and scores are rebuilt from its arc map.

use ctcgraph::algo::{self, ArcId, Epsilons, Mapped, NO_ARC, Semiring};
use ctcgraph::{Arc, EPSILON, Fsa, Label, Ragged, Side};

use crate::common::Unmapped;
use crate::{
    Cycles, assert_same, collect, is_close, is_deterministic, paths, random_fsas, relation,
    without_epsilon,
};

type Content = (Label, Label, f32);

fn content(arc: &Arc) -> Content {
    (arc.input, arc.output, arc.score)
}

fn lookup(arcs: &[Arc], position: ArcId) -> Content {
    if position == NO_ARC { (EPSILON, EPSILON, 0.0) } else { content(&arcs[position as usize]) }
}

#[track_caller]
fn check(result: &Mapped, inputs: &[Arc], change: impl Fn(Content) -> Content) {
    let rebuilt = result.arc_map.iter().map(|&position| change(lookup(inputs, position)));
    assert_eq!(Vec::from_iter(rebuilt), Vec::from_iter(result.fsa.arcs().iter().map(content)));
}

#[test]
fn operations_that_copy_arcs() {
    for fsa in random_fsas(1, 200, Cycles::None) {
        // Final scores that move onto new arcs are then 0.
        let ends = fsa.final_scores().iter().map(|&end| if end.is_finite() { 0.0 } else { end });
        let fsa = Fsa::new(ends.collect(), fsa.arcs_with_sources()).unwrap();
        let looped = algo::add_epsilon_self_loops(&fsa).unwrap();
        check(&algo::remove_epsilon_self_loops(&looped.fsa).unwrap(), looped.fsa.arcs(), |arc| arc);
        for result in [
            algo::connect(&fsa),
            algo::arc_sort(&fsa, Side::Output),
            algo::top_sort(&fsa),
            algo::closure(&fsa),
            algo::shortest_path(&fsa),
            algo::prune(&fsa, Semiring::Tropical, 2.0),
            Ok(looped),
        ] {
            check(&result.unwrap(), fsa.arcs(), |arc| arc);
        }
        check(&algo::invert(&fsa), fsa.arcs(), |(input, output, score)| (output, input, score));
        check(&algo::project(&fsa, Side::Output), fsa.arcs(), |(_, output, score)| {
            (output, output, score)
        });
        let both = [algo::invert(&fsa).fsa, fsa];
        for result in [algo::union(&both), algo::concatenate(&both)] {
            check(&result.unwrap(), &[both[0].arcs(), both[1].arcs()].concat(), |arc| arc);
        }
    }
}

#[test]
fn composition() {
    let mut moves_alone = [0; 2];
    for (left, right) in random_fsas(2, 300, Cycles::Any).zip(random_fsas(3, 300, Cycles::Any)) {
        for epsilons in [Epsilons::Filter, Epsilons::Ordinary] {
            let result = algo::compose(&left, &right, epsilons).unwrap();
            let pairs = result.arc_map.left.iter().zip(&result.arc_map.right);
            assert_eq!(pairs.len(), result.fsa.num_arcs());
            for (arc, (&from_left, &from_right)) in result.fsa.arcs().iter().zip(pairs) {
                let (a, b) = (lookup(left.arcs(), from_left), lookup(right.arcs(), from_right));
                assert_eq!((content(arc), a.1), ((a.0, b.1, a.2 + b.2), b.0));
                let waits = usize::from(from_left == NO_ARC || from_right == NO_ARC);
                moves_alone[epsilons as usize] += waits;
            }
        }
    }
    assert!(moves_alone[0] > 100 && moves_alone[1] == 0, "{moves_alone:?}");
}

/// Along each path of the result, the lists must spell a path of `input` with the same score.
#[track_caller]
fn check_paths(result: &Mapped<algo::ArcPaths>, input: &Fsa) {
    let originals = paths(input, 3);
    for path in paths(&result.fsa, 3) {
        let lists = path.arcs.iter().map(|&arc| &result.arc_map.arcs[arc as usize]);
        let arcs: Vec<_> =
            lists.chain([&result.arc_map.finals[path.end as usize]]).flatten().copied().collect();
        let original = originals.iter().find(|original| original.arcs == arcs).unwrap();
        assert!(original.inputs == path.inputs && is_close(original.score, path.score));
    }
}

#[track_caller]
fn check_sums(result: &Mapped<algo::ArcPaths>, input: &Fsa) {
    let sum =
        |list: &[ArcId]| list.iter().map(|&arc| input.arcs()[arc as usize].score).sum::<f32>();
    let scores = result.fsa.arcs().iter().map(|arc| arc.score);
    assert_eq!(Vec::from_iter(result.arc_map.arcs.iter().map(sum)), Vec::from_iter(scores));
}

#[test]
fn epsilon_removal() {
    for fsa in random_fsas(4, 800, Cycles::WithLabels) {
        let result = algo::remove_epsilon(&fsa, Semiring::Tropical).unwrap();
        check_paths(&result, &fsa);
        check_sums(&result, &fsa);
        let outputs =
            result.fsa.arcs().iter().map(|arc| arc.output).filter(|&label| label != EPSILON);
        assert_eq!(result.arc_map.output_labels(&fsa).unwrap().values(), Vec::from_iter(outputs));
    }
}

#[test]
fn determinization_of_best_paths() {
    for fsa in random_fsas(5, 400, Cycles::None).map(|fsa| without_epsilon(&fsa)) {
        for pushing in [None, Some(Semiring::Tropical), Some(Semiring::Log)] {
            let result = algo::determinize_best_paths(&fsa, pushing, None).unwrap();
            assert!(is_deterministic(&result.fsa));
            assert_same(
                &relation(&result.fsa, Semiring::Tropical),
                &relation(&fsa, Semiring::Tropical),
            );
            check_paths(&result, &fsa);
            // The arcs from the start show where the scores have gone.
            let from_start =
                result.fsa.states().take(1).flat_map(|start| result.fsa.arcs_from(start));
            let Some(semiring) = pushing else {
                check_sums(&result, &fsa);
                continue;
            };
            let useful = fsa.connect().unwrap();
            for arc in from_start {
                let rivals = useful.arcs_from(0).iter().filter(|rival| rival.input == arc.input);
                let by_state =
                    rivals.map(|rival| ((vec![rival.next], vec![]), f64::from(rival.score)));
                let best = collect(Semiring::Tropical, by_state).into_values();
                assert!(is_close(arc.score.into(), crate::sum(semiring, best)));
            }
        }
    }
}

#[test]
fn determinization_lists_the_arcs_that_it_merges() {
    for fsa in random_fsas(6, 200, Cycles::None).map(|fsa| without_epsilon(&fsa).connect().unwrap())
    {
        let result = algo::determinize(&fsa, Semiring::Log, None).unwrap();
        assert_eq!(result.arc_map.len(), result.fsa.num_arcs());
        for (arc, merged) in result.fsa.arcs().iter().zip(result.arc_map.iter()) {
            assert!(merged.iter().all(|&from| fsa.arcs()[from as usize].input == arc.input));
        }
        assert!((0..fsa.num_arcs() as ArcId).all(|arc| result.arc_map.values().contains(&arc)));
    }
}

#[test]
fn lists_of_outputs_become_chains() {
    let mut rng = fastrand::Rng::with_seed(7);
    for fsa in random_fsas(7, 200, Cycles::WithLabels) {
        let mut lists = Ragged::default();
        (0..fsa.num_arcs())
            .for_each(|_| lists.push((0..rng.u32(..4)).map(|_| rng.u32(..9))).unwrap());
        let result = algo::expand_outputs(&fsa, &lists).unwrap();
        let spelled = paths(&fsa, 3).into_iter().map(|path| {
            let outputs = path.arcs.iter().flat_map(|&arc| &lists[arc as usize]).copied().collect();
            ((path.inputs, outputs), path.score)
        });
        assert_same(&relation(&result.fsa, Semiring::Log), &collect(Semiring::Log, spelled));
        for (arc, &from) in result.fsa.arcs().iter().zip(&result.arc_map) {
            let (input, _, score) = lookup(fsa.arcs(), from);
            assert_eq!((arc.input, arc.score), (input, score));
        }
        lists.push([]).unwrap();
        assert!(
            algo::expand_outputs(&fsa, &lists)
                .unwrap_err()
                .to_string()
                .contains("lists of output labels")
        );
    }
}
