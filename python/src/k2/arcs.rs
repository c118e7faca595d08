//! The library's operations, on graphs in k2's layout.

use ctcgraph::algo::{self, ArcId, ArcPaths, Epsilons, Mapped, NO_ARC, Semiring};
use ctcgraph::k2::arcs::{
    Batch, Ends, FINAL, NO_FRAME, Table, decode_label, edit_transducer, encode_label,
};
use ctcgraph::{Arc, EPSILON, Fsa, Label, Ragged, Result, Side};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::distances::Distances;
use super::row_splits::{RowSplits, ragged};
use crate::convert::{Array, choice, integers};
use crate::fsa::arc_maps::{
    broadcast, first_arcs, for_each, in_batch, join_lists, join_pairs, signed, unzip,
};
use crate::fsa::batch::FsaVec;
use crate::score::scores::Scores;
use crate::work::work;

pub(super) type Ints<'py> = Array<'py, i32>;
/// The state splits, the arc splits and the flat rows.
pub(super) type Arrays<'py> = (Ints<'py>, Ints<'py>, Ints<'py>);
type WithMap<'py> = PyResult<(Arrays<'py>, Ints<'py>)>;
type WithLists<'py> = PyResult<(Arrays<'py>, (Ints<'py>, Ints<'py>))>;

/// A view of the first state of each graph, the first arc of each state, and the flat rows.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct K2Arcs([Py<PyArray1<i32>>; 3]);

#[pymethods]
impl K2Arcs {
    #[new]
    fn new(state_splits: Ints<'_>, arc_splits: Ints<'_>, rows: Ints<'_>) -> Self {
        Self([state_splits, arc_splits, rows].map(Bound::unbind))
    }

    /// The arcs of our graphs, and their output labels.
    #[staticmethod]
    fn of_graphs<'py>(py: Python<'py>, graphs: &FsaVec) -> WithMap<'py> {
        with_outputs(py, &work(py, || graphs.inner.to_fsas())?, NO_FRAME)
    }

    /// The linear acceptor of each list of labels.
    #[staticmethod]
    fn linear<'py>(splits: Ints<'py>, labels: Ints<'py>) -> PyResult<Arrays<'py>> {
        let (py, lists) = (splits.py(), ragged(&splits, integers::<Label>("labels", &labels)?)?);
        let table = work(py, || {
            let fsas = lists.iter().map(Fsa::linear).collect::<Result<Vec<_>>>()?;
            Table::new(&fsas, Ends::Scores, |_, arc| {
                arc.map_or(FINAL, |(_, arc)| arc.input.cast_signed())
            })
        })?;
        Ok(arrays(py, table))
    }

    /// The edit transducer of each list of labels, and its output labels.
    #[staticmethod]
    fn levenshtein<'py>(splits: Ints<'py>, labels: Ints<'py>, stay_score: f32) -> WithMap<'py> {
        let (py, lists) = (splits.py(), ragged(&splits, integers::<Label>("labels", &labels)?)?);
        let fsas = work(py, || {
            lists.iter().map(|list| edit_transducer(list, stay_score)).collect::<Result<Vec<_>>>()
        })?;
        with_outputs(py, &fsas, 0)
    }

    /// Our graphs, for a loss.
    fn to_graphs(&self, py: Python<'_>) -> PyResult<FsaVec> {
        let plus = |a: f32, b: f32| Semiring::Log.plus(a.into(), b.into()) as f32;
        let graphs = self.work(py, |batch| {
            let fsas: Vec<_> =
                batch.to_scored_graphs(plus)?.into_iter().map(|graph| graph.fsa).collect();
            ctcgraph::FsaVec::from_fsas(&fsas)
        })?;
        Ok(graphs.into())
    }

    /// Whether each state's labels rise strictly, with -1 last.
    fn is_sorted_and_deterministic(&self, py: Python<'_>) -> PyResult<bool> {
        self.work(py, |batch| {
            let rise = |a: &[i32; 4], b: &[i32; 4]| a[2].cast_unsigned() < b[2].cast_unsigned();
            let of_state = |ends: &[i32]| batch.rows.get(ends[0] as usize..ends[1] as usize);
            Ok(batch.arc_splits.windows(2).flat_map(of_state).all(|rows| rows.is_sorted_by(rise)))
        })
    }

    fn connect<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Arcs, algo::connect)
    }

    fn arc_sort<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        let key = |arc: &Arc| (arc.input.wrapping_add(1), arc.next);
        self.map(py, Ends::Arcs, |fsa| algo::arc_sort_by_key(fsa, key))
    }

    fn top_sort<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Arcs, algo::top_sort)
    }

    fn add_epsilon_self_loops<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Arcs, algo::add_epsilon_self_loops)
    }

    fn remove_epsilon_self_loops<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Arcs, algo::remove_epsilon_self_loops)
    }

    fn shortest_path<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Arcs, algo::shortest_path)
    }

    /// Keeps the arcs whose log posterior is at least `-beam`.
    fn prune<'py>(&self, py: Python<'py>, beam: f64) -> WithMap<'py> {
        self.map(py, Ends::Arcs, |fsa| algo::prune(fsa, Semiring::Log, beam))
    }

    /// The first path of each graph, the first arc of each path, and the positions of those arcs.
    fn sample_paths<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Arrays<'py>> {
        let (counts, (starts, positions)) = self.work(py, |batch| {
            let fsas = acceptors(batch)?;
            let paths = for_each(&fsas, |fsa| algo::sample_paths(fsa, count))?;
            let mut counts = Ragged::default();
            paths.iter().try_for_each(|paths| counts.push(vec![(); paths.len()]))?;
            Ok((signed(counts.into_parts().0), join_lists(&paths, &first_arcs(&fsas))?))
        })?;
        Ok([counts, starts, positions].map(|values| PyArray1::from_vec(py, values)).into())
    }

    fn closure<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, Ends::Scores, algo::closure)
    }

    /// The arcs that ended a path now start one, with the label 0.
    fn reverse<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        let label = |own| encode_label(if own == FINAL { 0 } else { own });
        let (table, arc_map) = self.work(py, |batch| {
            let fsas = batch.to_fsas(|_, own| (label(own), label(own)))?;
            tabulate(for_each(&fsas, algo::reverse)?, &first_arcs(&fsas), Ends::Scores)
        })?;
        Ok((arrays(py, table), PyArray1::from_vec(py, arc_map)))
    }

    /// One graph for the whole batch.
    fn union<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        let (table, arc_map) = self.work(py, |batch| {
            let result = algo::union(&acceptors(batch)?)?;
            tabulate(vec![result], &[0], Ends::Arcs)
        })?;
        Ok((arrays(py, table), PyArray1::from_vec(py, arc_map)))
    }

    /// Makes each arc a chain with a link for each element of its row of `links`. The map has
    /// the element of each arc, and only the first link of a chain has a label and a score.
    fn expand<'py>(&self, py: Python<'py>, links: &RowSplits) -> WithMap<'py> {
        let mut elements = Vec::new();
        let table = self.work(py, |batch| {
            let (fsas, mut expanded) = (acceptors(batch)?, Vec::new());
            for (fsa, first) in fsas.iter().zip(first_arcs(&fsas)) {
                let rows: Vec<u32> = (first..).take(fsa.num_arcs()).collect();
                expanded.push(algo::expand_outputs(fsa, &links.0.positions_of(&rows)?)?.fsa);
            }
            Table::new(&expanded, Ends::Arcs, |_, arc| {
                elements.extend(arc.map(|(_, arc)| arc.output.cast_signed()));
                input_label(arc)
            })
        })?;
        Ok((arrays(py, table), PyArray1::from_vec(py, elements)))
    }

    fn remove_epsilon<'py>(&self, py: Python<'py>) -> WithLists<'py> {
        let label = |label| encode_label(if label == NO_FRAME { 0 } else { label });
        self.map_to_paths(py, label, |fsa| algo::remove_epsilon(fsa, Semiring::Tropical))
    }

    fn determinize<'py>(
        &self,
        py: Python<'py>,
        weight_pushing: Option<&str>,
        size_limit: Option<usize>,
    ) -> WithLists<'py> {
        let pushing = weight_pushing.map(|name| choice("weight_pushing", name)).transpose()?;
        self.map_to_paths(py, encode_label, |fsa| {
            algo::determinize_best_paths(fsa, pushing, size_limit)
        })
    }

    /// Matches `outputs`, one for each of these arcs, with the labels of `right`. `lefts` has the
    /// graph here for each graph there. Gives the arcs, and their maps to each side.
    fn compose<'py>(
        &self,
        outputs: PyReadonlyArray1<'py, i32>,
        right: &Self,
        lefts: Option<&Bound<'py, PyAny>>,
        zero_is_epsilon: bool,
    ) -> PyResult<(Arrays<'py>, Ints<'py>, Ints<'py>)> {
        let (py, outputs) = (outputs.py(), outputs.as_slice()?);
        let matched = |label: i32| match label {
            0 if !zero_is_epsilon => 0,
            ..=0 => EPSILON,
            _ => label.cast_unsigned(),
        };
        // The arcs that end the two graphs match each other.
        let matched = |own, label| if own == FINAL { encode_label(own) } else { matched(label) };
        let left_fsas = self.work(py, |batch| {
            let output = |at: usize| outputs.get(at).copied().unwrap_or(0);
            batch.to_fsas(|at, label| (encode_label(label), matched(label, output(at))))
        })?;
        let right_fsas = right.work(py, |batch| {
            batch.to_fsas(|_, label| (matched(label, label), encode_label(label)))
        })?;
        let pairs = match lefts.map(|lefts| integers("b_to_a_map", lefts)).transpose()? {
            None => broadcast(left_fsas.len(), right_fsas.len())?,
            Some(lefts) if lefts.len() == right_fsas.len() => lefts.into_iter().zip(0..).collect(),
            Some(lefts) => {
                let (found, graphs) = (lefts.len(), right_fsas.len());
                let message = format!("b_to_a_map has {found} entries for {graphs} graphs");
                return Err(PyValueError::new_err(message));
            }
        };
        let (table, (left_map, right_map)) = work(py, || {
            let firsts = (first_arcs(&left_fsas), first_arcs(&right_fsas));
            let results = algo::compose_pairs(&left_fsas, &right_fsas, &pairs, Epsilons::Filter)?;
            drop((left_fsas, right_fsas));
            let (fsas, maps) = unzip(results);
            let table = Table::new(&fsas, Ends::Arcs, |graph, arc| {
                let side = |at: usize| {
                    if maps[graph].left[at] == NO_ARC { Side::Output } else { Side::Input }
                };
                arc.map_or(FINAL, |(at, arc)| decode_label(arc.label(side(at))))
            })?;
            Ok((table, join_pairs(maps, &pairs, (&firsts.0, &firsts.1))))
        })?;
        Ok((arrays(py, table), PyArray1::from_vec(py, left_map), PyArray1::from_vec(py, right_map)))
    }

    /// The forward or backward score of each state, if the arcs had these scores.
    fn distances(
        &self,
        scores: PyReadonlyArray1<'_, f64>,
        semiring: &str,
        backward: bool,
    ) -> PyResult<Distances> {
        let (py, scores, semiring) =
            (scores.py(), scores.as_slice()?, choice("semiring", semiring)?);
        self.work(py, |batch| Distances::new(&acceptors(batch)?, scores, semiring, backward))
    }

    /// For each arc, its expected counts in the utterances of `scores`, times their `weights`. Each
    /// utterance has the graph that `graphs` names.
    fn arc_counts<'py>(
        &self,
        py: Python<'py>,
        scores: &Scores,
        graphs: Vec<usize>,
        weights: Vec<f64>,
    ) -> PyResult<Array<'py, f64>> {
        // The arcs that end a graph take no frame, so each row has a count of its own.
        let class = |label: i32| if label < 0 { EPSILON } else { label.cast_unsigned() };
        let (batch, firsts, arcs) = self.work(py, |batch| {
            let fsas = batch.to_fsas(|_, label| (class(label), class(label)))?;
            let all = ctcgraph::FsaVec::from_fsas(&fsas)?;
            let selected = if fsas.len() == 1 { all } else { all.select(&graphs)? };
            Ok((selected, first_arcs(&fsas), batch.rows.len()))
        })?;
        let mut sums = vec![0.0; arcs];
        for ((counts, graph), weight) in
            scores.arc_counts(py, &batch)?.iter().zip(graphs).zip(weights)
        {
            let sums = sums.iter_mut().skip(firsts.get(graph).map_or(0, |&first| first as usize));
            let used = sums.zip(&counts.arcs).filter(|&(_, &count)| count != 0.0);
            used.for_each(|(sum, count)| *sum += weight * count);
        }
        Ok(PyArray1::from_vec(py, sums))
    }
}

impl K2Arcs {
    pub(super) fn work<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Batch<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let [states, arcs, rows] = self.0.each_ref().map(|array| array.bind(py).readonly());
        let (state_splits, arc_splits) = (states.as_slice()?, arcs.as_slice()?);
        let batch = Batch { state_splits, arc_splits, rows: rows.as_slice()?.as_chunks().0 };
        work(py, || job(batch))
    }

    fn map<'py>(
        &self,
        py: Python<'py>,
        ends: Ends,
        operation: impl Fn(&Fsa) -> Result<Mapped> + Sync,
    ) -> WithMap<'py> {
        let (table, arc_map) = self.work(py, |batch| {
            let fsas = acceptors(batch)?;
            let (results, firsts) = (for_each(&fsas, &operation)?, first_arcs(&fsas));
            drop(fsas);
            tabulate(results, &firsts, ends)
        })?;
        Ok((arrays(py, table), PyArray1::from_vec(py, arc_map)))
    }

    fn map_to_paths<'py>(
        &self,
        py: Python<'py>,
        label: fn(i32) -> Label,
        operation: impl Fn(&Fsa) -> Result<Mapped<ArcPaths>> + Sync,
    ) -> WithLists<'py> {
        let (table, (starts, positions)) = self.work(py, |batch| {
            let inputs = batch.to_fsas(|_, own| (label(own), label(own)))?;
            let (fsas, maps) = unzip(for_each(&inputs, &operation)?);
            let maps: Vec<Ragged<ArcId>> = maps.into_iter().map(|map| map.arcs).collect();
            let table = Table::new(&fsas, Ends::Arcs, |_, arc| input_label(arc))?;
            Ok((table, join_lists(&maps, &first_arcs(&inputs))?))
        })?;
        Ok((arrays(py, table), (PyArray1::from_vec(py, starts), PyArray1::from_vec(py, positions))))
    }
}

/// glibc keeps what each pool thread has freed for that thread. Over the steps that compile a decoding
/// graph, that adds a fifth to the peak memory.
fn release_scratch_memory(arcs: usize) {
    const MIN_ARCS: usize = 1 << 19;
    if arcs >= MIN_ARCS {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it only hands free pages back to the system.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

/// The arcs of `fsas`, with the label `epsilon` where they read ε, and their output labels.
fn with_outputs<'py>(py: Python<'py>, fsas: &[Fsa], epsilon: i32) -> WithMap<'py> {
    let mut outputs = Vec::new();
    let table = work(py, || {
        Table::new(fsas, Ends::Scores, |_, arc| {
            outputs.push(arc.map_or(FINAL, |(_, arc)| arc.output.cast_signed().max(0)));
            let input = arc.map(|(_, arc)| arc.input).filter(|&input| input != EPSILON);
            input.map_or(epsilon, Label::cast_signed)
        })
    })?;
    Ok((arrays(py, table), PyArray1::from_vec(py, outputs)))
}

fn acceptors(batch: Batch<'_>) -> Result<Vec<Fsa>> {
    batch.to_fsas(|_, label| (encode_label(label), encode_label(label)))
}

fn input_label(arc: Option<(usize, &Arc)>) -> i32 {
    arc.map_or(FINAL, |(_, arc)| decode_label(arc.input))
}

/// The rows of `results`, and their arc map.
fn tabulate(results: Vec<Mapped>, first_arcs: &[ArcId], ends: Ends) -> Result<(Table, Vec<i32>)> {
    let (fsas, maps) = unzip(results);
    let mut arc_map = Vec::with_capacity(maps.iter().map(Vec::len).sum());
    let table = Table::new(&fsas, ends, |graph, arc| {
        arc_map.push(arc.map_or(-1, |(at, _)| in_batch(maps[graph][at], first_arcs[graph])));
        input_label(arc)
    })?;
    Ok((table, arc_map))
}

pub(super) fn arrays(py: Python<'_>, table: Table) -> Arrays<'_> {
    release_scratch_memory(table.rows.len());
    let array = |values| PyArray1::from_vec(py, values);
    (array(table.state_splits), array(table.arc_splits), array(table.rows.into_flattened()))
}
