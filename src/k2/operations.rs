//! k2's operations: those of [`algo`], on graphs in k2's layout, with k2's arc maps.
//!
//! A map has positions in the whole batch, and -1 for a row that came from none.

use super::arcs::{
    Batch, Ends, FINAL, NO_FRAME, Row, Table, decode_label, edit_transducer, encode_label,
};
use crate::algo::batch::{
    Lists, broadcast, first_arcs, for_each, in_batch, join_lists, join_pairs, signed, unzip,
};
use crate::algo::{self, ArcId, ArcPaths, Epsilons, Mapped, NO_ARC, Semiring};
use crate::{Arc, EPSILON, Fsa, FsaVec, Label, Ragged, Result, Side};

/// Graphs, with an integer for each row.
pub type WithMap = (Table, Vec<i32>);

/// For each arc, its place on the left and on the right.
type ArcMaps = (Vec<i32>, Vec<i32>);

impl Table {
    /// The rows of our graphs, and their output labels.
    pub fn of_graphs(graphs: &FsaVec) -> Result<WithMap> {
        with_outputs(&graphs.to_fsas()?, NO_FRAME)
    }

    /// The linear acceptor of each list of labels.
    pub fn linear(lists: &Ragged<Label>) -> Result<Self> {
        Self::of_classes(&lists.iter().map(Fsa::linear).collect::<Result<Vec<_>>>()?, Ends::Scores)
    }

    /// The edit transducer of each list of labels, and its output labels.
    pub fn levenshtein(lists: &Ragged<Label>, stay_score: f32) -> Result<WithMap> {
        let fsas = lists.iter().map(|list| edit_transducer(list, stay_score));
        with_outputs(&fsas.collect::<Result<Vec<_>>>()?, 0)
    }
}

impl Batch<'_> {
    /// Our graphs, for a loss.
    pub fn to_graphs(self) -> Result<FsaVec> {
        let plus = |a: f32, b: f32| Semiring::Log.plus(a.into(), b.into()) as f32;
        let graphs = self.to_scored_graphs(plus)?.into_iter();
        FsaVec::from_fsas(&graphs.map(|graph| graph.fsa).collect::<Vec<_>>())
    }

    /// Whether each state's labels rise strictly, with -1 last.
    pub fn is_sorted_and_deterministic(self) -> bool {
        let rise = |a: &Row, b: &Row| a[2].cast_unsigned() < b[2].cast_unsigned();
        let of_state = |ends: &[i32]| self.rows.get(ends[0] as usize..ends[1] as usize);
        self.arc_splits.windows(2).flat_map(of_state).all(|rows| rows.is_sorted_by(rise))
    }

    /// An operation that gives each graph's arcs back, in any order and number.
    pub fn map(self, operation: impl Fn(&Fsa) -> Result<Mapped> + Sync) -> Result<WithMap> {
        map_each(self.acceptors()?, Ends::Arcs, operation)
    }

    pub fn closure(self) -> Result<WithMap> {
        map_each(self.acceptors()?, Ends::Scores, algo::closure)
    }

    /// The arcs that ended a path now start one, with the label 0.
    pub fn reverse(self) -> Result<WithMap> {
        let fsas = self.relabelled(|own| encode_label(if own == FINAL { 0 } else { own }))?;
        map_each(fsas, Ends::Scores, algo::reverse)
    }

    /// One graph for the whole batch.
    pub fn union(self) -> Result<WithMap> {
        tabulate(vec![algo::union(&self.acceptors()?)?], &[0], Ends::Arcs)
    }

    /// The first path of each graph, and the rows of each path.
    pub fn sample_paths(self, count: usize) -> Result<(Vec<i32>, Lists)> {
        let fsas = self.acceptors()?;
        let paths = for_each(&fsas, |fsa| algo::sample_paths(fsa, count))?;
        let mut counts = Ragged::default();
        paths.iter().try_for_each(|paths| counts.push(vec![(); paths.len()]))?;
        Ok((signed(counts.into_parts().0), join_lists(&paths, &first_arcs(&fsas))?))
    }

    /// Makes each arc a chain with a link for each element of its row of `links`. The map has
    /// the element of each arc, and only the first link of a chain has a label and a score.
    pub fn expand(self, links: &Ragged<()>) -> Result<WithMap> {
        let (fsas, mut expanded, mut elements) = (self.acceptors()?, Vec::new(), Vec::new());
        for (fsa, first) in fsas.iter().zip(first_arcs(&fsas)) {
            let rows: Vec<u32> = (first..).take(fsa.num_arcs()).collect();
            expanded.push(
                algo::expand_outputs(fsa, &Ragged::positions_of(links.starts(), &rows)?)?.fsa,
            );
        }
        let table = Table::new(&expanded, Ends::Arcs, |_, arc| {
            elements.extend(arc.map(|(_, arc)| arc.output.cast_signed()));
            input_label(arc)
        })?;
        Ok((table, elements))
    }

    pub fn remove_epsilon(self) -> Result<(Table, Lists)> {
        let fsas = self.relabelled(|own| encode_label(if own == NO_FRAME { 0 } else { own }))?;
        map_to_paths(&fsas, |fsa| algo::remove_epsilon(fsa, Semiring::Tropical))
    }

    pub fn determinize(
        self,
        weight_pushing: Option<Semiring>,
        size_limit: Option<usize>,
    ) -> Result<(Table, Lists)> {
        let determinize = |fsa: &_| algo::determinize_best_paths(fsa, weight_pushing, size_limit);
        map_to_paths(&self.acceptors()?, determinize)
    }

    /// Matches `outputs`, one for each of these rows, with the labels of `right`. `lefts` has the
    /// graph here for each graph there. Gives the rows, and their maps to each side.
    pub fn compose(
        self,
        outputs: &[i32],
        right: Batch<'_>,
        lefts: Option<Vec<usize>>,
        zero_is_epsilon: bool,
    ) -> Result<(Table, ArcMaps)> {
        let matched = |own, label: i32| match label {
            // The arcs that end the two graphs match each other.
            _ if own == FINAL => encode_label(own),
            0 if !zero_is_epsilon => 0,
            ..=0 => EPSILON,
            _ => label.cast_unsigned(),
        };
        let output = |at: usize| outputs.get(at).copied().unwrap_or(0);
        let left = self.to_fsas(|at, own| (encode_label(own), matched(own, output(at))))?;
        let right = right.to_fsas(|_, own| (matched(own, own), encode_label(own)))?;
        let pairs = match lefts {
            Some(lefts) => lefts.into_iter().zip(0..).collect(),
            None => broadcast(left.len(), right.len())?,
        };
        let firsts = (first_arcs(&left), first_arcs(&right));
        let (fsas, maps) = unzip(algo::compose_pairs(&left, &right, &pairs, Epsilons::Filter)?);
        drop((left, right));
        let table = Table::new(&fsas, Ends::Arcs, |graph, arc| {
            let side = |at| if maps[graph].left[at] == NO_ARC { Side::Output } else { Side::Input };
            arc.map_or(FINAL, |(at, arc): (usize, _)| decode_label(arc.label(side(at))))
        })?;
        Ok((table, join_pairs(maps, &pairs, (&firsts.0, &firsts.1))))
    }

    pub(super) fn acceptors(self) -> Result<Vec<Fsa>> {
        self.relabelled(encode_label)
    }

    pub(super) fn relabelled(self, label: impl Fn(i32) -> Label) -> Result<Vec<Fsa>> {
        self.to_fsas(|_, own| (label(own), label(own)))
    }
}

fn input_label(arc: Option<(usize, &Arc)>) -> i32 {
    arc.map_or(FINAL, |(_, arc)| decode_label(arc.input))
}

/// The rows of `fsas`, with the label `epsilon` where they read ε, and their output labels.
pub(super) fn with_outputs(fsas: &[Fsa], epsilon: i32) -> Result<WithMap> {
    let mut outputs = Vec::new();
    let table = Table::new(fsas, Ends::Scores, |_, arc| {
        outputs.push(arc.map_or(FINAL, |(_, arc)| arc.output.cast_signed().max(0)));
        let input = arc.map(|(_, arc)| arc.input).filter(|&input| input != EPSILON);
        input.map_or(epsilon, Label::cast_signed)
    })?;
    Ok((table, outputs))
}

fn map_each(
    fsas: Vec<Fsa>,
    ends: Ends,
    operation: impl Fn(&Fsa) -> Result<Mapped> + Sync,
) -> Result<WithMap> {
    let (results, firsts) = (for_each(&fsas, operation)?, first_arcs(&fsas));
    drop(fsas);
    tabulate(results, &firsts, ends)
}

fn tabulate(results: Vec<Mapped>, first_arcs: &[ArcId], ends: Ends) -> Result<WithMap> {
    let (fsas, maps) = unzip(results);
    let mut arc_map = Vec::with_capacity(maps.iter().map(Vec::len).sum());
    let table = Table::new(&fsas, ends, |graph, arc| {
        arc_map.push(arc.map_or(-1, |(at, _)| in_batch(maps[graph][at], first_arcs[graph])));
        input_label(arc)
    })?;
    Ok((table, arc_map))
}

fn map_to_paths(
    inputs: &[Fsa],
    operation: impl Fn(&Fsa) -> Result<Mapped<ArcPaths>> + Sync,
) -> Result<(Table, Lists)> {
    let (fsas, maps) = unzip(for_each(inputs, operation)?);
    let maps: Vec<Ragged<ArcId>> = maps.into_iter().map(|map| map.arcs).collect();
    let table = Table::new(&fsas, Ends::Arcs, |_, arc| input_label(arc))?;
    Ok((table, join_lists(&maps, &first_arcs(inputs))?))
}
