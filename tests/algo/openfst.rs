//! Against OpenFst's own programs.

use ctcgraph::algo::{self, Direction, Epsilons, Semiring};
use ctcgraph::formats::{Format, GraphFormat, Numbering};
use ctcgraph::{Fsa, Side};

use crate::common::{Scratch, Unmapped};
use crate::{
    Cycles, SEMIRINGS, assert_close, assert_same, paths, random_fsas, relation, without_epsilon,
};

struct OpenFst(Scratch, Semiring);

impl OpenFst {
    fn put(&self, name: &str, fsa: &Fsa) {
        let mut text = Vec::new();
        GraphFormat::new(Format::OpenFst).labels(Numbering::Shifted).write(fsa, &mut text).unwrap();
        self.0.write("text", text);
        let arc_type = if self.1 == Semiring::Log { "log" } else { "standard" };
        self.0
            .run("fstcompile", &format!("--keep_state_numbering --arc_type={arc_type} text {name}"))
            .clean();
    }

    #[track_caller]
    fn get(&self, program: &str, args: &str) -> Fsa {
        self.0.run(program, &format!("{args} out")).clean();
        GraphFormat::new(Format::Fst).read(self.0.path("out")).unwrap()
    }

    #[track_caller]
    fn agrees(&self, ours: &Fsa, program: &str, args: &str) {
        assert_same(&relation(ours, self.1), &relation(&self.get(program, args), self.1));
    }
}

/// Graphs with some paths, in each semiring by turns.
fn cases(seed: u64, cycles: Cycles) -> impl Iterator<Item = (OpenFst, Fsa)> {
    let fsas = random_fsas(seed, 1000, cycles).filter(|fsa| fsa.connect().unwrap().num_arcs() > 4);
    fsas.take(10)
        .zip(SEMIRINGS.into_iter().cycle())
        .map(|(fsa, semiring)| (OpenFst(Scratch::new(), semiring), fsa))
}

#[test]
fn rational_operations_and_composition() {
    for ((peer, a), (_, b)) in cases(1, Cycles::WithLabels).zip(cases(2, Cycles::WithLabels)) {
        let (a, b) = (a.arc_sort(Side::Output).unwrap(), b.arc_sort(Side::Input).unwrap());
        peer.put("a", &a);
        peer.put("b", &b);
        let composed = algo::compose(&a, &b, Epsilons::Filter).unwrap().fsa;
        let theirs = peer.get("fstcompose", "a b");
        assert_eq!(
            (composed.num_states(), composed.num_arcs()),
            (theirs.num_states(), theirs.num_arcs())
        );
        assert_same(&relation(&composed, peer.1), &relation(&theirs, peer.1));
        let ordinary = algo::compose(&a, &b, Epsilons::Ordinary).unwrap().fsa;
        peer.agrees(&ordinary, "fstcompose", "--compose_filter=null a b");
        assert_eq!(algo::connect(&a).unwrap().fsa, peer.get("fstconnect", "a"));
        assert_eq!(algo::invert(&a).fsa, peer.get("fstinvert", "a"));
        assert_eq!(algo::project(&a, Side::Input).fsa, peer.get("fstproject", "a"));
        if paths(&a, 0).is_empty() {
            peer.agrees(&algo::closure(&a).unwrap().fsa, "fstclosure", "a");
        }
        let both = [a, b];
        peer.agrees(&algo::union(&both).unwrap().fsa, "fstunion", "a b");
        peer.agrees(&algo::concatenate(&both).unwrap().fsa, "fstconcat", "a b");
    }
}

#[test]
fn graphs_with_any_cycles() {
    for (peer, fsa) in cases(3, Cycles::Any) {
        let fsa = algo::project(&fsa.connect().unwrap(), Side::Input).fsa;
        peer.put("a", &fsa);
        peer.agrees(
            &algo::remove_epsilon(&fsa, peer.1).unwrap().fsa,
            "fstrmepsilon",
            "--delta=1e-8 a",
        );
        for (direction, flag) in [(Direction::Forward, ""), (Direction::Backward, "--reverse")] {
            let printed =
                peer.0.run("fstshortestdistance", &format!("--delta=1e-8 {flag} a")).clean();
            let score = |line: &str| -line.split('\t').nth(1).unwrap().parse::<f64>().unwrap();
            let ours = algo::shortest_distance(&fsa, peer.1, direction).unwrap();
            assert_close(ours.values(), &Vec::from_iter(printed.lines().map(score)));
        }
        if peer.1 == Semiring::Tropical {
            let scores =
                |best: Fsa| Vec::from_iter(paths(&best, usize::MAX).iter().map(|path| path.score));
            assert_close(
                &scores(algo::shortest_path(&fsa).unwrap().fsa),
                &scores(peer.get("fstshortestpath", "a")),
            );
            let pruned = algo::prune(&fsa, peer.1, 5.1).unwrap().fsa;
            assert_eq!(pruned, peer.get("fstprune", "--weight=5.1 a").connect().unwrap());
        }
    }
}

#[test]
fn determinization() {
    for (peer, fsa) in cases(4, Cycles::None) {
        let fsa = without_epsilon(&fsa).connect().unwrap();
        peer.put("a", &fsa);
        let ours = algo::determinize(&fsa, peer.1, None).unwrap().fsa;
        let theirs = peer.get("fstdeterminize", "--delta=1e-5 a");
        assert_eq!((ours.num_states(), ours.num_arcs()), (theirs.num_states(), theirs.num_arcs()));
        assert_same(&relation(&ours, peer.1), &relation(&theirs, peer.1));
    }
}

#[test]
fn minimization() {
    for (peer, fsa) in cases(5, Cycles::None) {
        let fsa = algo::determinize(&without_epsilon(&fsa), peer.1, None).unwrap().fsa;
        let peer = OpenFst(peer.0, Semiring::Tropical);
        peer.put("a", &fsa.connect().unwrap());
        let (ours, theirs) = (algo::minimize(&fsa).unwrap(), peer.get("fstminimize", "a"));
        assert_eq!((ours.num_states(), ours.num_arcs()), (theirs.num_states(), theirs.num_arcs()));
        assert_same(&relation(&ours, peer.1), &relation(&theirs, peer.1));
    }
}
