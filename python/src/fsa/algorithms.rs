//! The operations of `algo`, as methods of both `Fsa` and `FsaVec`.
//!
//! With `arc_map=True` a method also gives its arc map, whose positions count through a whole batch.

use ctcgraph::algo::{self, ArcId, ArcPaths, Direction, Epsilons, Mapped};
use ctcgraph::{Ragged, Result};
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::batch::FsaVec;
use super::single::{Fsa, side};
use crate::convert::{Array, choice, positions, whole};
use crate::error::OrRaise;
use crate::lexicon::names::Names;
use crate::work::work;
use ctcgraph::algo::batch::{broadcast, first_arcs, for_each, join, join_lists, join_pairs, unzip};

type Object = PyResult<Py<PyAny>>;
type Product = fn(
    &[ctcgraph::Fsa],
    &[ctcgraph::Fsa],
    &[(usize, usize)],
    Epsilons,
) -> Result<Vec<Mapped<algo::ArcPairs>>>;

/// The graphs of an `Fsa` or an `FsaVec`, and what a result inherits from it.
struct Operand {
    fsas: Vec<ctcgraph::Fsa>,
    /// A single graph has none.
    device: Option<ctcgraph::Device>,
    names: Names,
}

impl Fsa {
    fn operand(&self, _: Python<'_>) -> PyResult<Operand> {
        Ok(Operand { fsas: vec![self.inner.clone()], device: None, names: self.names.clone() })
    }
}

impl FsaVec {
    fn operand(&self, py: Python<'_>) -> PyResult<Operand> {
        let fsas = work(py, || self.inner.to_fsas())?;
        Ok(Operand { fsas, device: Some(self.inner.device()), names: self.names.clone() })
    }
}

impl Operand {
    fn of(graphs: &Bound<'_, PyAny>) -> PyResult<Self> {
        match (graphs.cast::<Fsa>(), graphs.cast::<FsaVec>()) {
            (Ok(fsa), _) => fsa.get().operand(graphs.py()),
            (_, Ok(batch)) => batch.get().operand(graphs.py()),
            _ => Err(PyTypeError::new_err(format!(
                "{} is not an Fsa or an FsaVec",
                graphs.get_type().name()?
            ))),
        }
    }

    /// For a result whose labels mean something else.
    fn unnamed(self) -> Self {
        Self { names: Names::default(), ..self }
    }

    /// `fsas` as an `Fsa` or an `FsaVec`, in a tuple with the arc map if there is one.
    fn result(
        self,
        py: Python<'_>,
        mut fsas: Vec<ctcgraph::Fsa>,
        arc_map: Option<Py<PyAny>>,
    ) -> Object {
        let graphs = match self.device {
            None => Fsa::named(fsas.swap_remove(0), self.names).into_py_any(py)?,
            Some(device) => {
                let inner = work(py, || ctcgraph::FsaVec::from_fsas(&fsas)?.to(device))?;
                FsaVec { inner, names: self.names }.into_py_any(py)?
            }
        };
        match arc_map {
            Some(arc_map) => (graphs, arc_map).into_py_any(py),
            None => Ok(graphs),
        }
    }

    fn map(
        self,
        py: Python<'_>,
        with_map: bool,
        operation: impl Fn(&ctcgraph::Fsa) -> Result<Mapped> + Sync,
    ) -> Object {
        let (fsas, maps) = unzip(work(py, || for_each(&self.fsas, &operation))?);
        let joined = || PyArray1::from_vec(py, join(maps.into_iter().zip(first_arcs(&self.fsas))));
        let arc_map = with_map.then(joined).map(|map| map.into_any().unbind());
        self.result(py, fsas, arc_map)
    }

    fn map_to_lists(
        self,
        py: Python<'_>,
        with_map: bool,
        operation: impl Fn(&ctcgraph::Fsa) -> Result<(ctcgraph::Fsa, Ragged<ArcId>)> + Sync,
    ) -> Object {
        let (fsas, maps): (_, Vec<_>) =
            work(py, || for_each(&self.fsas, &operation))?.into_iter().unzip();
        let joined = || array_pair(py, work(py, || join_lists(&maps, &first_arcs(&self.fsas)))?);
        let arc_map = with_map.then(joined).transpose()?;
        self.result(py, fsas, arc_map)
    }

    /// The arc map is two lists of paths: one for each arc, and one for each state's final score.
    fn map_to_paths(
        self,
        py: Python<'_>,
        with_map: bool,
        operation: impl Fn(&ctcgraph::Fsa) -> Result<Mapped<ArcPaths>> + Sync,
    ) -> Object {
        let (fsas, maps) = unzip(work(py, || for_each(&self.fsas, &operation))?);
        let (arcs, finals): (Vec<_>, Vec<_>) =
            maps.into_iter().map(|map| (map.arcs, map.finals)).unzip();
        let joined =
            |lists: &[_]| array_pair(py, work(py, || join_lists(lists, &first_arcs(&self.fsas)))?);
        let arc_map =
            with_map.then(|| (joined(&arcs)?, joined(&finals)?).into_py_any(py)).transpose()?;
        self.result(py, fsas, arc_map)
    }

    fn product(
        self,
        other: &Bound<'_, PyAny>,
        indices: Option<&Bound<'_, PyAny>>,
        epsilon_filter: bool,
        with_map: bool,
        operation: Product,
    ) -> Object {
        let (py, other) = (other.py(), Self::of(other)?);
        let pairs = match indices.map(|each| positions(each, other.fsas.len())).transpose()? {
            None => broadcast(self.fsas.len(), other.fsas.len()).or_raise(py)?,
            Some(indices) if indices.len() == self.fsas.len() => (0..).zip(indices).collect(),
            Some(indices) => {
                let (found, graphs) = (indices.len(), self.fsas.len());
                return Err(PyValueError::new_err(format!(
                    "there are {found} indices for {graphs} graphs"
                )));
            }
        };
        let epsilons = if epsilon_filter { Epsilons::Filter } else { Epsilons::Ordinary };
        let (fsas, maps) =
            unzip(work(py, || operation(&self.fsas, &other.fsas, &pairs, epsilons))?);
        let firsts = (first_arcs(&self.fsas), first_arcs(&other.fsas));
        let joined = || array_pair(py, join_pairs(maps, &pairs, (&firsts.0, &firsts.1)));
        let arc_map = with_map.then(joined).transpose()?;
        Self { device: self.device.or(other.device), ..self.unnamed() }.result(py, fsas, arc_map)
    }

    /// One graph of these and then `others`.
    fn combine(
        mut self,
        py: Python<'_>,
        others: Vec<Bound<'_, PyAny>>,
        with_map: bool,
        operation: fn(&[ctcgraph::Fsa]) -> Result<Mapped>,
    ) -> Object {
        for other in &others {
            let other = Self::of(other)?;
            self.fsas.extend(other.fsas);
            self.names = Names::shared(vec![self.names, other.names]);
        }
        let result = work(py, || operation(&self.fsas))?;
        let positions = || PyArray1::from_vec(py, join([(result.arc_map, 0)])).into_any().unbind();
        Self { device: None, ..self }.result(py, vec![result.fsa], with_map.then(positions))
    }

    fn values<'py>(
        self,
        py: Python<'py>,
        operation: impl Fn(&ctcgraph::Fsa) -> Result<Vec<f64>> + Sync,
    ) -> PyResult<Array<'py, f64>> {
        Ok(PyArray1::from_vec(py, work(py, || for_each(&self.fsas, &operation))?.concat()))
    }
}

fn array_pair(py: Python<'_>, (first, second): (Vec<i32>, Vec<i32>)) -> Object {
    (PyArray1::from_vec(py, first), PyArray1::from_vec(py, second)).into_py_any(py)
}

macro_rules! algorithms {
    ($class:ty) => {
        #[pymethods]
        impl $class {
            /// Composition: feeds this output to the input of `other`, and trims the result.
            ///
            /// Batches pair up graph by graph, or one graph serves all. Else `indices` names the graph
            /// of `other` for each graph here. Without `epsilon_filter`, ε is a label like any other.
            /// The arc map is an array for each side, with -1 where that side waits.
            #[pyo3(signature = (other, *, indices = None, epsilon_filter = true, arc_map = false))]
            fn compose(
                &self,
                other: &Bound<'_, PyAny>,
                indices: Option<&Bound<'_, PyAny>>,
                epsilon_filter: bool,
                arc_map: bool,
            ) -> Object {
                let left = self.operand(other.py())?;
                left.product(other, indices, epsilon_filter, arc_map, algo::compose_pairs)
            }

            /// Intersection: the acceptor of the strings that both read. The options are `compose`'s.
            #[pyo3(signature = (other, *, indices = None, epsilon_filter = true, arc_map = false))]
            fn intersect(
                &self,
                other: &Bound<'_, PyAny>,
                indices: Option<&Bound<'_, PyAny>>,
                epsilon_filter: bool,
                arc_map: bool,
            ) -> Object {
                let left = self.operand(other.py())?;
                left.product(other, indices, epsilon_filter, arc_map, algo::intersect_pairs)
            }

            /// Keeps only the states that lie on a path from the start to a final state.
            #[pyo3(signature = (*, arc_map = false))]
            fn connect(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::connect)
            }

            /// Orders the arcs of each state by their `input` or `output` labels, with ε first.
            #[pyo3(signature = (side = "input", *, arc_map = false))]
            fn arc_sort(&self, py: Python<'_>, side: &str, arc_map: bool) -> Object {
                let side = self::side(side)?;
                self.operand(py)?.map(py, arc_map, |fsa| algo::arc_sort(fsa, side))
            }

            /// Sorts the states topologically. Self-loops may stay.
            #[pyo3(signature = (*, arc_map = false))]
            fn top_sort(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::top_sort)
            }

            /// Swaps the input and the output label of every arc.
            #[pyo3(signature = (*, arc_map = false))]
            fn invert(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.unnamed().map(py, arc_map, |fsa| Ok(algo::invert(fsa)))
            }

            /// The acceptor of the `input` or the `output` labels.
            #[pyo3(signature = (side = "input", *, arc_map = false))]
            fn project(&self, py: Python<'_>, side: &str, arc_map: bool) -> Object {
                let side = self::side(side)?;
                self.operand(py)?.unnamed().map(py, arc_map, |fsa| Ok(algo::project(fsa, side)))
            }

            /// One graph with the paths of each graph here and in `others`. The arc map counts
            /// through all of their arcs.
            #[pyo3(signature = (*others, arc_map = false))]
            fn union(
                &self,
                py: Python<'_>,
                others: Vec<Bound<'_, PyAny>>,
                arc_map: bool,
            ) -> Object {
                self.operand(py)?.combine(py, others, arc_map, algo::union)
            }

            /// One graph whose paths go through each graph here and in `others` in turn.
            #[pyo3(signature = (*others, arc_map = false))]
            fn concatenate(
                &self,
                py: Python<'_>,
                others: Vec<Bound<'_, PyAny>>,
                arc_map: bool,
            ) -> Object {
                self.operand(py)?.combine(py, others, arc_map, algo::concatenate)
            }

            /// The Kleene closure, whose paths go through the graph any number of times.
            #[pyo3(signature = (*, arc_map = false))]
            fn closure(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::closure)
            }

            /// Gives each state an ε self-loop, before its other arcs.
            #[pyo3(signature = (*, arc_map = false))]
            fn add_epsilon_self_loops(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::add_epsilon_self_loops)
            }

            /// Removes the self-loops that have ε on both sides.
            #[pyo3(signature = (*, arc_map = false))]
            fn remove_epsilon_self_loops(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::remove_epsilon_self_loops)
            }

            /// ε-removal in the `tropical` or the `log` semiring. The arc map has a path for each
            /// arc, and then one for each state's final score, both as row starts and positions.
            #[pyo3(signature = (semiring = "tropical", *, arc_map = false))]
            fn remove_epsilon(&self, py: Python<'_>, semiring: &str, arc_map: bool) -> Object {
                let semiring = choice("semiring", semiring)?;
                let operand = self.operand(py)?;
                if arc_map {
                    return operand
                        .map_to_paths(py, true, |fsa| algo::remove_epsilon(fsa, semiring));
                }
                let remove = |fsa: &ctcgraph::Fsa| algo::without_epsilon(fsa, semiring);
                let fsas = work(py, || for_each(&operand.fsas, &remove))?;
                operand.result(py, fsas, None)
            }

            /// Has each path backwards, with the same score.
            #[pyo3(signature = (*, arc_map = false))]
            fn reverse(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::reverse)
            }

            /// The fewest states that have the same paths, for a deterministic graph. Scores are pushed
            /// toward the start. An arc's two labels count as one symbol, and there is no arc map.
            fn minimize(&self, py: Python<'_>) -> Object {
                let operand = self.operand(py)?;
                let fsas = work(py, || for_each(&operand.fsas, &algo::minimize))?;
                operand.result(py, fsas, None)
            }

            /// Determinization in the `tropical` or the `log` semiring, with ε as an ordinary label.
            ///
            /// A graph that has no deterministic equivalent raises a `GraphError` at `size_limit`. The
            /// arc map is a list for each arc, as row starts and positions: the arcs merged into it.
            #[pyo3(signature = (semiring = "tropical", *, size_limit = None, arc_map = false))]
            fn determinize(
                &self,
                py: Python<'_>,
                semiring: &str,
                #[pyo3(from_py_with = whole)] size_limit: Option<usize>,
                arc_map: bool,
            ) -> Object {
                let semiring = choice("semiring", semiring)?;
                self.operand(py)?.map_to_lists(py, arc_map, |fsa| {
                    algo::determinize(fsa, semiring, size_limit)
                        .map(|result| (result.fsa, result.arc_map))
                })
            }

            /// Determinization as k2 does it: an acceptor with the best path for each input string.
            ///
            /// `weight_pushing` is None or a semiring. The arc map is `remove_epsilon`'s, and the
            /// output labels along its paths are the list that each arc writes.
            #[pyo3(signature = (weight_pushing = None, *, size_limit = None, arc_map = false))]
            fn determinize_best_paths(
                &self,
                py: Python<'_>,
                weight_pushing: Option<&str>,
                #[pyo3(from_py_with = whole)] size_limit: Option<usize>,
                arc_map: bool,
            ) -> Object {
                let pushing = weight_pushing.map(|name| choice("weight_pushing", name));
                let pushing = pushing.transpose()?;
                self.operand(py)?.map_to_paths(py, arc_map, |fsa| {
                    algo::determinize_best_paths(fsa, pushing, size_limit)
                })
            }

            /// The best path, as a linear graph. It has no states if there is no path.
            #[pyo3(signature = (*, arc_map = false))]
            fn shortest_path(&self, py: Python<'_>, arc_map: bool) -> Object {
                self.operand(py)?.map(py, arc_map, algo::shortest_path)
            }

            /// Keeps the arcs whose log posterior is at least `-beam`. In the `tropical` semiring,
            /// those are the arcs of the paths within `beam` of the best.
            #[pyo3(signature = (beam, semiring = "tropical", *, arc_map = false))]
            fn prune(&self, py: Python<'_>, beam: f64, semiring: &str, arc_map: bool) -> Object {
                let semiring = choice("semiring", semiring)?;
                self.operand(py)?.map(py, arc_map, |fsa| algo::prune(fsa, semiring, beam))
            }

            /// For each state, the sum over the paths from the start to it or, if `backward`, from it
            /// to the end: its forward or backward score.
            #[pyo3(signature = (semiring = "tropical", *, backward = false))]
            fn shortest_distance<'py>(
                &self,
                py: Python<'py>,
                semiring: &str,
                backward: bool,
            ) -> PyResult<Array<'py, f64>> {
                let semiring = choice("semiring", semiring)?;
                let direction = if backward { Direction::Backward } else { Direction::Forward };
                self.operand(py)?.values(py, |fsa| {
                    Ok(algo::shortest_distance(fsa, semiring, direction)?.values().to_vec())
                })
            }

            /// The sum over all paths, or `-inf` if there are none. A batch gives an array.
            #[pyo3(signature = (semiring = "tropical"))]
            fn total_score(&self, py: Python<'_>, semiring: &str) -> Object {
                let (graphs, semiring) = (self.operand(py)?, choice("semiring", semiring)?);
                let totals =
                    work(py, || for_each(&graphs.fsas, |fsa| algo::total_score(fsa, semiring)))?;
                match graphs.device {
                    None => totals[0].into_py_any(py),
                    Some(_) => PyArray1::from_vec(py, totals).into_py_any(py),
                }
            }

            /// The log posterior of each arc, by the forward-backward algorithm.
            #[pyo3(signature = (semiring = "log"))]
            fn arc_posteriors<'py>(
                &self,
                py: Python<'py>,
                semiring: &str,
            ) -> PyResult<Array<'py, f64>> {
                let semiring = choice("semiring", semiring)?;
                self.operand(py)?.values(py, |fsa| algo::arc_posteriors(fsa, semiring))
            }
        }
    };
}

algorithms!(Fsa);
algorithms!(FsaVec);
