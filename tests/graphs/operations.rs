use ctcgraph::algo::{self, Epsilons};
use ctcgraph::{Arc, EPSILON, Fsa, NOT_FINAL, Side, Topology};
use rustfst::semirings::LogWeight;

use crate::common::Unmapped;
use crate::{Paths, compile, paths, random_fsa};

#[test]
fn composition_pairs_up_paths() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut pairs = 0;
    for _ in 0..300 {
        let (left, right) = (random_fsa(&mut rng), random_fsa(&mut rng));
        let left_paths = paths(&left, 2);
        let right_paths =
            paths(&right, left_paths.keys().map(|key| key.1.len()).max().unwrap_or(0));
        let mut expected = Paths::new();
        for ((input, middle), firsts) in &left_paths {
            for ((_, output), seconds) in right_paths.iter().filter(|(key, _)| key.0 == *middle) {
                let scores = expected.entry((input.clone(), output.clone())).or_default();
                scores.extend(firsts.iter().flat_map(|a| seconds.iter().map(move |b| a + b)));
                scores.sort_by(f32::total_cmp);
            }
        }
        pairs += expected.len();
        assert_eq!(
            paths(&algo::compose(&left, &right, Epsilons::Filter).unwrap().fsa, 2),
            expected,
            "{left:?}\n{right:?}"
        );
    }
    assert!(pairs > 100);
}

#[test]
fn operations_keep_the_paths() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let fsa = random_fsa(&mut rng);
        let expected = paths(&fsa, 3);
        assert_eq!(paths(&fsa.connect().unwrap(), 3), expected);
        for side in [Side::Input, Side::Output] {
            let sorted = fsa.arc_sort(side).unwrap();
            let rank = |arc: &Arc| (arc.label(side) != EPSILON, arc.label(side));
            assert!(sorted.states().all(|state| sorted.arcs_from(state).is_sorted_by_key(rank)));
            assert_eq!(paths(&sorted, 3), expected);
        }
        let inverted = fsa.invert().unwrap();
        assert!(inverted.arcs().iter().zip(fsa.arcs()).all(|(a, b)| a.input == b.output));
        assert_eq!(inverted.invert().unwrap(), fsa);
        assert_eq!(Fsa::from_rustfst(&fsa.to_rustfst::<LogWeight>().unwrap()).unwrap(), fsa);
    }
}

#[test]
fn connect_drops_states_on_no_path() {
    let arcs = [(0, Arc::new(1, 1, 1)), (0, Arc::new(2, 2, 3)), (2, Arc::new(3, 3, 3))];
    let fsa = Fsa::new(vec![NOT_FINAL, NOT_FINAL, NOT_FINAL, 0.0], arcs).unwrap();
    assert_eq!(fsa.connect().unwrap(), Fsa::linear(&[2]).unwrap());
    assert_eq!(Fsa::new(vec![NOT_FINAL], []).unwrap().connect().unwrap(), Fsa::default());
}

#[test]
fn top_sort_allows_self_loops_only() {
    let arcs = [
        (0, Arc::new(1, 1, 2)),
        (2, Arc::new(2, 2, 1)),
        (2, Arc::new(3, 3, 2)),
        (3, Arc::new(4, 4, 2)),
    ];
    let fsa = Fsa::new(vec![NOT_FINAL, -1.0, NOT_FINAL, NOT_FINAL], arcs).unwrap();
    let sorted = fsa.top_sort().unwrap();
    assert!(sorted.arcs_with_sources().all(|(source, arc)| source <= arc.next));
    assert_eq!(paths(&sorted, 4), paths(&fsa, 4));

    let chain = compile(&[&[1, 2, 2]], Topology::Standard, 0).get(0).unwrap();
    assert_eq!(chain.top_sort().unwrap(), chain);
    let cycle = Fsa::new(vec![0.0; 2], [(0, Arc::new(1, 1, 1)), (1, Arc::new(1, 1, 0))]).unwrap();
    assert!(cycle.top_sort().unwrap_err().to_string().contains("cycle"));
}

#[test]
fn a_graph_from_outside_is_validated() {
    let error =
        |score, source, arc| Fsa::new(vec![score], [(source, arc)]).unwrap_err().to_string();
    assert!(error(0.0, 1, Arc::new(1, 1, 0)).contains("state 1 does not exist"));
    assert!(error(0.0, 0, Arc::new(1, 1, 5)).contains("state 5 does not exist"));
    assert!(error(0.0, 0, Arc::new(1, EPSILON - 1, 0)).contains("the label 4294967294"));
    assert!(error(0.0, 0, Arc::new(1, 1, 0).with_score(f32::NAN)).contains("NaN"));
    assert!(error(f32::INFINITY, 0, Arc::new(1, 1, 0)).contains("inf"));
}
