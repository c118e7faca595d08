use ctcgraph::algo::{self, Epsilons, Semiring};
use ctcgraph::{Arc, EPSILON, Fsa, FsaBuilder, NOT_FINAL, Side};

use crate::common::Unmapped;
use crate::{
    Cycles, SEMIRINGS, assert_same, collect, is_deterministic, paths, random_fsas, relation,
    without_epsilon,
};

fn triples(seed: u64) -> impl Iterator<Item = [Fsa; 3]> {
    let fsas: Vec<_> = random_fsas(seed, 3000, Cycles::None).collect();
    fsas.as_chunks().0.to_vec().into_iter()
}

fn compose(left: &Fsa, right: &Fsa) -> Fsa {
    algo::compose(left, right, Epsilons::Filter).unwrap().fsa
}

#[test]
fn composition_is_associative_and_inverts_in_reverse() {
    let (log, invert) = (Semiring::Log, |fsa: &Fsa| algo::invert(fsa).fsa);
    let mut strings = 0;
    for [a, b, c] in triples(1) {
        let expected = relation(&compose(&compose(&a, &b), &c), log);
        assert_same(&relation(&compose(&a, &compose(&b, &c)), log), &expected);
        let reversed = invert(&compose(&invert(&b), &invert(&a)));
        assert_same(&relation(&reversed, log), &relation(&compose(&a, &b), log));
        strings += expected.len();
    }
    assert!(strings > 100, "{strings}");
}

#[test]
fn intersection_multiplies_the_scores_of_each_string() {
    for [a, b, _] in triples(2) {
        let [left, right] =
            [&a, &b].map(|fsa| relation(&algo::project(fsa, Side::Input).fsa, Semiring::Log));
        let both =
            left.iter().filter_map(|(key, score)| Some((key.clone(), score + right.get(key)?)));
        let found = algo::intersect(&a, &b, Epsilons::Filter).unwrap().fsa;
        assert_same(&relation(&found, Semiring::Log), &both.collect());
    }
}

#[test]
fn self_loops_let_an_ordinary_epsilon_pass() {
    for [a, b, _] in triples(3) {
        let b = without_epsilon(&b);
        let looped = algo::add_epsilon_self_loops(&b).unwrap().fsa;
        assert_eq!(algo::remove_epsilon_self_loops(&looped).unwrap().fsa, b);
        let found = algo::compose(&a, &looped, Epsilons::Ordinary).unwrap().fsa;
        assert_same(&relation(&found, Semiring::Log), &relation(&compose(&a, &b), Semiring::Log));
    }
}

#[test]
fn pairs_of_batches_compose_as_single_graphs_do() {
    let fsas: Vec<_> = random_fsas(4, 9, Cycles::Any).collect();
    let (lefts, rights) = fsas.split_at(4);
    let all: Vec<_> = (0..20).map(|pair| (pair % 4, pair % 5)).collect();
    for pairs in [&all[..], &all[..5], &all[..4], &[]] {
        let one_by_one =
            |&(l, r): &(usize, usize)| algo::compose(&lefts[l], &rights[r], Epsilons::Filter);
        let expected: Vec<_> = pairs.iter().map(|pair| one_by_one(pair).unwrap()).collect();
        assert_eq!(algo::compose_pairs(lefts, rights, pairs, Epsilons::Filter).unwrap(), expected);
    }
    let error = algo::intersect_pairs(lefts, rights, &[(0, 5)], Epsilons::Filter).unwrap_err();
    assert_eq!(error.to_string(), "there is no graph 5 in a batch of 5");
}

#[test]
fn union_adds_and_concatenation_multiplies() {
    let log = Semiring::Log;
    for fsas in triples(5) {
        let [a, b, c] = fsas.each_ref().map(|fsa| relation(fsa, log));
        let either = collect(log, [&a, &b, &c].into_iter().flatten().map(|(k, &s)| (k.clone(), s)));
        assert_same(&relation(&algo::union(&fsas).unwrap().fsa, log), &either);
        let joined = a.iter().flat_map(|((i, o), first)| {
            b.iter().map(move |((j, p), second)| {
                (([&i[..], j].concat(), [&o[..], p].concat()), first + second)
            })
        });
        let joined = collect(log, joined.filter(|((inputs, _), _)| inputs.len() <= 3));
        assert_same(&relation(&algo::concatenate(&fsas[..2]).unwrap().fsa, log), &joined);
    }
    let (nothing, empty_string) = (Fsa::default(), Fsa::linear(&[]).unwrap());
    assert_eq!(algo::concatenate(&[]).unwrap().fsa, empty_string);
    assert_eq!(algo::concatenate(&[empty_string, nothing.clone()]).unwrap().fsa, nothing);
    assert!(paths(&algo::union(&[nothing]).unwrap().fsa, 3).is_empty());
}

#[test]
fn a_closure_is_the_empty_string_or_one_more_turn() {
    let reads_something = |fsa: &Fsa| paths(fsa, 0).is_empty();
    for fsa in
        random_fsas(6, 300, Cycles::WithLabels).filter(reads_something).chain([Fsa::default()])
    {
        // The score 0 lets a final state merge with the start.
        let ends = fsa.final_scores().iter().map(|&end| if end > -4.0 { 0.0 } else { end });
        let fsa = Fsa::new(ends.collect(), fsa.arcs_with_sources()).unwrap();
        let star = algo::closure(&fsa).unwrap().fsa;
        let more = algo::concatenate(&[fsa, star.clone()]).unwrap().fsa;
        let unrolled = algo::union(&[Fsa::linear(&[]).unwrap(), more]).unwrap().fsa;
        assert_same(&relation(&star, Semiring::Log), &relation(&unrolled, Semiring::Log));
    }
}

#[test]
fn connect_keeps_just_the_states_on_a_path() {
    for fsa in random_fsas(7, 500, Cycles::Any) {
        let distances =
            |direction| algo::shortest_distance(&fsa, Semiring::Tropical, direction).unwrap();
        let (alphas, betas) =
            (distances(algo::Direction::Forward), distances(algo::Direction::Backward));
        let useful =
            alphas.values().iter().zip(betas.values()).filter(|(a, b)| (*a + *b).is_finite());
        assert_eq!(algo::connect(&fsa).unwrap().fsa.num_states(), useful.count());
    }
}

#[test]
fn a_topological_sort_keeps_the_paths_and_names_a_state_on_a_cycle() {
    for fsa in random_fsas(8, 200, Cycles::None) {
        let sorted = algo::top_sort(&fsa).unwrap().fsa;
        assert!(sorted.arcs_with_sources().all(|(source, arc)| source < arc.next));
        assert_same(&relation(&sorted, Semiring::Log), &relation(&fsa, Semiring::Log));
        assert_eq!(algo::top_sort(&sorted).unwrap().fsa, sorted);
    }
    let arcs =
        [(0, 2), (2, 3), (3, 2), (3, 1)].map(|(source, next)| (source, Arc::new(1, 1, next)));
    let error = algo::top_sort(&Fsa::new(vec![0.0; 4], arcs).unwrap()).unwrap_err().to_string();
    assert!(error.starts_with("state 3 lies on a cycle"), "{error}");
}

#[test]
fn epsilon_removal_keeps_the_relation() {
    for (fsa, semiring) in
        random_fsas(9, 1500, Cycles::WithLabels).zip(SEMIRINGS.into_iter().cycle())
    {
        let removed = algo::remove_epsilon(&fsa, semiring).unwrap().fsa;
        assert!(removed.arcs().iter().all(|arc| (arc.input, arc.output) != (EPSILON, EPSILON)));
        assert_same(&relation(&removed, semiring), &relation(&fsa, semiring));
    }
}

#[test]
fn epsilon_removal_does_not_copy_a_backoff_state_to_every_history() {
    let mut bigram = FsaBuilder::default();
    let unigram = bigram.add_state();
    for word in 0..100 {
        let history = bigram.add_state();
        bigram.add_arc(unigram, Arc::new(word, word, history)).set_final(history, 0.0);
        bigram.add_arc(history, Arc::new(EPSILON, EPSILON, unigram).with_score(-1.0));
    }
    let removed = algo::remove_epsilon(&bigram.build().unwrap(), Semiring::Log).unwrap();
    assert_eq!(removed.fsa.num_arcs(), 200);
}

#[test]
fn epsilon_cycles_that_have_no_sum_are_errors() {
    let looped =
        |score| Fsa::new(vec![0.0], [(0, Arc::new(EPSILON, EPSILON, 0).with_score(score))]);
    let remove = |score, semiring| algo::remove_epsilon(&looped(score).unwrap(), semiring);
    assert!(remove(0.5, Semiring::Tropical).unwrap_err().to_string().contains("positive score"));
    assert!(remove(0.0, Semiring::Log).unwrap_err().to_string().contains("does not converge"));
    assert_eq!(remove(0.0, Semiring::Tropical).unwrap().fsa, Fsa::linear(&[]).unwrap());
    let half = remove(0.5_f32.ln(), Semiring::Log).unwrap().fsa;
    assert!((half.final_scores()[0] - 2_f32.ln()).abs() < 1e-6);
}

#[test]
fn determinization_keeps_the_score_of_each_string() {
    let mut with_cycles = 0;
    for (fsa, semiring) in
        random_fsas(10, 600, Cycles::WithLabels).zip(SEMIRINGS.into_iter().cycle())
    {
        let fsa = without_epsilon(&fsa);
        let Ok(result) = algo::determinize(&fsa, semiring, Some(2000)) else {
            assert!(
                fsa.connect().unwrap().top_sort().is_err()
                    || fsa.arcs_with_sources().any(|(s, a)| s == a.next)
            );
            continue;
        };
        assert!(is_deterministic(&result.fsa));
        assert_same(&relation(&result.fsa, semiring), &relation(&fsa, semiring));
        assert_eq!(algo::determinize(&fsa, semiring, Some(2000)).unwrap(), result);
        with_cycles += usize::from(result.fsa.top_sort().is_err());
    }
    assert!(with_cycles > 50, "{with_cycles}");
}

#[test]
fn determinization_keeps_the_best_output_of_each_input() {
    let mut not_functional = 0;
    for fsa in random_fsas(11, 600, Cycles::None) {
        let inputs =
            fsa.arcs_with_sources().map(|(s, arc)| (s, Arc { input: arc.input.min(2), ..arc }));
        let fsa = Fsa::new(fsa.final_scores().to_vec(), inputs).unwrap();
        let all = relation(&fsa, Semiring::Tropical);
        let best = relation(
            &algo::determinize(&fsa, Semiring::Tropical, None).unwrap().fsa,
            Semiring::Tropical,
        );
        assert!(best.iter().all(|(strings, score)| all[strings] == *score));
        let by_input = |relation: &crate::Relation| {
            collect(
                Semiring::Tropical,
                relation.iter().map(|((i, _), &score)| ((i.clone(), vec![]), score)),
            )
        };
        assert_eq!((by_input(&best), best.len()), (by_input(&all), by_input(&all).len()));

        match algo::determinize(&fsa, Semiring::Log, None) {
            Ok(summed) => {
                assert_same(&relation(&summed.fsa, Semiring::Log), &relation(&fsa, Semiring::Log))
            }
            Err(error) => {
                assert!(error.to_string().contains("not functional"));
                not_functional += 1;
            }
        }
    }
    assert!(not_functional > 10, "{not_functional}");
}

#[test]
fn determinization_makes_each_subset_once() {
    // The eighth label from the end is 1.
    let mut arcs = vec![(0, Arc::new(0, 0, 0)), (0, Arc::new(1, 1, 0)), (0, Arc::new(1, 1, 1))];
    arcs.extend(
        (1..8).flat_map(|state| [0, 1].map(|label| (state, Arc::new(label, label, state + 1)))),
    );
    let fsa = Fsa::new([[NOT_FINAL; 8].as_slice(), &[0.0]].concat(), arcs).unwrap();
    assert_eq!(algo::determinize(&fsa, Semiring::Tropical, None).unwrap().fsa.num_states(), 256);
    assert_eq!(algo::determinize_best_paths(&fsa, None, None).unwrap().fsa.num_states(), 256);
}

#[test]
fn determinization_stops_at_its_limit() {
    // Two loops read the same label with different scores.
    let arcs = [
        (0, 1, 1, 0.0),
        (0, 1, 2, 0.0),
        (1, 2, 1, -1.0),
        (2, 2, 2, -2.0),
        (1, 3, 3, 0.0),
        (2, 4, 3, 0.0),
    ];
    let arcs = arcs.map(|(source, label, next, score)| {
        (source, Arc::new(label, label, next).with_score(score))
    });
    let fsa = Fsa::new(vec![NOT_FINAL, NOT_FINAL, NOT_FINAL, 0.0], arcs).unwrap();
    for error in [
        algo::determinize(&fsa, Semiring::Tropical, Some(1000)).unwrap_err(),
        algo::determinize_best_paths(&fsa, None, Some(1000)).unwrap_err(),
    ] {
        let message = error.to_string();
        assert!(
            message.contains("size limit of 1000") && message.contains("two cycles"),
            "{message}"
        );
    }
}

#[test]
fn a_builder_is_validated_when_it_is_built() {
    for fsa in random_fsas(12, 20, Cycles::Any) {
        assert_eq!(FsaBuilder::from(&fsa).build().unwrap(), fsa);
    }
    let mut builder = FsaBuilder::from(&Fsa::linear(&[1, 2]).unwrap());
    builder.retain_arcs(|source, _| source == 0).set_final(1, 0.0).set_final(2, NOT_FINAL);
    assert_eq!(builder.clone().build().unwrap().connect().unwrap(), Fsa::linear(&[1]).unwrap());
    builder.set_final(3, 0.0);
    assert_eq!(
        builder.build().unwrap_err().to_string(),
        "state 3 does not exist: the graph has 3 states"
    );
}

#[test]
fn reversal_turns_each_path() {
    let mut strings = 0;
    for fsa in random_fsas(22, 1000, Cycles::None) {
        let turned = algo::reverse(&fsa).unwrap();
        let mut expected = relation(&fsa, Semiring::Log);
        expected = expected
            .into_iter()
            .map(|((read, written), score)| ((backwards(read), backwards(written)), score))
            .collect();
        assert_same(&relation(&turned.fsa, Semiring::Log), &expected);
        for (arc, &origin) in
            turned.fsa.arcs().iter().zip(&turned.arc_map).filter(|(_, it)| **it != algo::NO_ARC)
        {
            assert_eq!(Arc { next: arc.next, ..fsa.arcs()[origin as usize] }, *arc);
        }
        strings += expected.len();
    }
    assert!(strings > 100, "{strings}");
}

fn backwards<T>(labels: Vec<T>) -> Vec<T> {
    labels.into_iter().rev().collect()
}

#[test]
fn epsilon_removal_gives_one_graph_with_or_without_its_arc_map() {
    for (fsa, semiring) in random_fsas(23, 500, Cycles::None).zip(SEMIRINGS.into_iter().cycle()) {
        assert_eq!(
            algo::without_epsilon(&fsa, semiring).unwrap(),
            algo::remove_epsilon(&fsa, semiring).unwrap().fsa
        );
    }
}
