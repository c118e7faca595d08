//! The compilers of training graphs.

mod vocabulary;

pub(crate) use vocabulary::{Vocabulary, table_options};

use ctcgraph::Label;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::convert::{self, choice, integers, whole};
use crate::fsa::batch::FsaVec;
use crate::fsa::single::Fsa;
use crate::lexicon::ids::TokenIds;
use crate::lexicon::names::Names;
use crate::lexicon::symbols::SymbolTable;
use crate::lexicon::tokenizer::Tokenizer;
use crate::lexicon::tokenizer::{encode, tokenizer_options};
use crate::work::{work, work_of_size};

/// Compiles the training graph of each target, on `device`.
///
/// `targets` are `TokenIds`, or lists of ids whose `blank` is 0 by default. The `topology` is
/// `standard`, `modified`, `compact` or `minimal`.
#[pyfunction]
#[pyo3(signature = (targets, topology = "standard", device = None, *, blank = None))]
pub(crate) fn ctc_graphs(
    py: Python<'_>,
    targets: &Bound<'_, PyAny>,
    topology: &str,
    device: Option<&Bound<'_, PyAny>>,
    #[pyo3(from_py_with = whole)] blank: Option<Label>,
) -> PyResult<FsaVec> {
    let (topology, device) = (choice("topology", topology)?, convert::device(device)?);
    let (ids, names) = match targets.cast::<TokenIds>() {
        Ok(targets) => (targets.get().inner.clone(), targets.get().names.clone()),
        Err(_) => (TokenIds::new(targets, blank.unwrap_or(0))?.inner, Names::default()),
    };
    if let Some(blank) = blank {
        check_blank(&ids, blank)?;
    }
    let inner = work_of_size(py, ids.flat().len() + ids.len(), || {
        ctcgraph::ctc_graphs(&ids, topology, device)
    })?;
    Ok(FsaVec { inner, names })
}

fn check_blank(targets: &ctcgraph::TokenIds, blank: Label) -> PyResult<()> {
    match targets.blank() {
        own if own == blank => Ok(()),
        own => Err(PyValueError::new_err(format!("the targets' blank is {own}, not {blank}"))),
    }
}

/// The CTC topology H: a WFST that reads a class for each frame and writes the collapsed token
/// sequence.
///
/// The compilers never need it. The standard one has `num_classes` squared arcs.
#[pyfunction]
#[pyo3(signature = (num_classes, topology = "standard", *, blank = 0))]
pub(crate) fn ctc_topo(
    py: Python<'_>,
    #[pyo3(from_py_with = whole)] num_classes: usize,
    topology: &str,
    #[pyo3(from_py_with = whole)] blank: Label,
) -> PyResult<Fsa> {
    let topology = choice("topology", topology)?;
    work(py, || ctcgraph::ctc_topo(topology, num_classes, blank)).map(Fsa::from)
}

/// Turns texts into targets, and targets into training graphs.
///
/// With a `Tokenizer`, a target is a sequence of tokens. With a `Vocabulary` it is a sequence of
/// words, whose graph has every pronunciation and any optional silence. Words are looked up with
/// the options `oov`, `on_oov`, `case`, `normalize`, `special_tokens`, `punctuation` and
/// `whitespace`.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct GraphCompiler {
    pub(crate) inner: ctcgraph::GraphCompiler,
    /// For pickling.
    arguments: (Py<PyAny>, String, String),
    keywords: Py<PyDict>,
}

/// A compiler, or the default one of a tokenizer or a vocabulary.
pub(crate) fn compiler(units: &Bound<'_, PyAny>) -> PyResult<ctcgraph::GraphCompiler> {
    match units.cast::<GraphCompiler>() {
        Ok(compiler) => Ok(compiler.get().inner.clone()),
        Err(_) => Ok(GraphCompiler::new(units, "standard", None, None)?.inner),
    }
}

pub(crate) fn names(compiler: &ctcgraph::GraphCompiler) -> Names {
    compiler.vocabulary().map_or_else(|| Names::of_tokens(compiler.tokenizer()), Names::of_words)
}

/// `TokenIds`, lists of ids, or texts.
pub(crate) fn ids(
    compiler: &ctcgraph::GraphCompiler,
    targets: &Bound<'_, PyAny>,
) -> PyResult<ctcgraph::TokenIds> {
    let tokenizer = compiler.tokenizer();
    if let Ok(targets) = targets.cast::<TokenIds>() {
        check_blank(&targets.get().inner, tokenizer.blank())?;
        return Ok(targets.get().inner.clone());
    } else if targets.is_instance_of::<PyString>() {
        return Ok(encode(tokenizer, targets, true)?.inner);
    }
    let listed = targets.py().get_type::<PyList>().call1((targets,))?;
    let ids = match listed.get_item(0) {
        Ok(first) if first.is_instance_of::<PyString>() => encode(tokenizer, &listed, true),
        _ => TokenIds::new(&listed, tokenizer.blank()),
    };
    Ok(ids?.inner)
}

#[pymethods]
impl GraphCompiler {
    #[new]
    #[pyo3(signature = (units, topology = "standard", device = None, **options))]
    fn new(
        units: &Bound<'_, PyAny>,
        topology: &str,
        device: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, device) = (units.py(), convert::device(device)?);
        let keywords = options.unwrap_or_else(|| PyDict::new(py));
        let inner = if let Ok(vocabulary) = units.cast::<Vocabulary>() {
            let misplaced =
                ["unit", "language", "blank", "blank_id", "delimiter", "delimiter_at", "word_mark"];
            let options = tokenizer_options(&keywords, &misplaced)?;
            let vocabulary = vocabulary.get().inner.clone();
            work(py, || ctcgraph::GraphCompiler::for_words(vocabulary, &options))?
        } else if let Some((name, _)) = keywords.iter().next() {
            return Err(PyTypeError::new_err(format!("{name} applies only to a Vocabulary")));
        } else {
            ctcgraph::GraphCompiler::new(units.cast::<Tokenizer>()?.get().inner(py)?.clone())
        };
        Ok(Self {
            inner: inner.topology(choice("topology", topology)?).device(device),
            arguments: (units.clone().unbind(), topology.into(), device.to_string()),
            keywords: keywords.unbind(),
        })
    }

    /// Turns texts into targets, as `Tokenizer.encode` does.
    #[pyo3(signature = (texts, *, warn = true))]
    fn encode(&self, texts: &Bound<'_, PyAny>, warn: bool) -> PyResult<TokenIds> {
        encode(self.inner.tokenizer(), texts, warn)
    }

    /// Compiles the graph of each target. They are texts, `TokenIds` or lists of ids.
    fn compile(&self, py: Python<'_>, targets: &Bound<'_, PyAny>) -> PyResult<FsaVec> {
        let ids = ids(&self.inner, targets)?;
        // A word can have any number of tokens.
        let size = self.inner.vocabulary().map_or(ids.flat().len() + ids.len(), |_| usize::MAX);
        Ok(FsaVec {
            inner: work_of_size(py, size, || self.inner.compile(&ids))?,
            names: names(&self.inner),
        })
    }

    /// The minimum number of frames on any path of the graph of these ids.
    fn min_frames(&self, target: &Bound<'_, PyAny>) -> PyResult<usize> {
        Ok(self.inner.min_frames(&integers("ids", target)?))
    }

    /// The classes of the model.
    #[getter]
    fn tokens(&self) -> SymbolTable {
        self.inner.tokens().into()
    }

    /// The id of the blank among the classes.
    #[getter]
    fn blank(&self) -> Label {
        self.inner.blank()
    }

    fn __getnewargs_ex__(&self) -> (&(Py<PyAny>, String, String), &Py<PyDict>) {
        (&self.arguments, &self.keywords)
    }
}
