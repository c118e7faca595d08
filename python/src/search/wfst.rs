//! Decoding graphs, and the decoder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use ctcgraph::pipeline::{HlgRecipe, Job};
use ctcgraph::{HlgOptions, TextError, WordList};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::options::graph_options;
use super::stream::Stream;
use crate::convert::{as_path, choice, is_mapping, texts, whole};
use crate::error::warn;
use crate::fsa::single::Fsa;
use crate::graph::compiler;
use crate::lexicon::names::Names;
use crate::lexicon::symbols::SymbolTable;
use crate::lexicon::symbols::table;
use crate::lm::{NgramLm, listable};
use crate::pickle::{Reduced, made_from, restored_from};
use crate::work::work;

/// A decoding graph (HLG), which is a WFST from frame labels to words, with its word table. `hlg`
/// builds one.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct DecodingGraph(ctcgraph::pipeline::DecodingGraph);

#[pymethods]
impl DecodingGraph {
    /// Reads a directory with `HLG.fst`, or such a file, whose input labels are classes plus one.
    /// The word table is the `words.txt` beside it, unless `words` names another.
    #[staticmethod]
    #[pyo3(signature = (path, words = None))]
    fn read(py: Python<'_>, path: PathBuf, words: Option<PathBuf>) -> PyResult<Self> {
        work(py, || ctcgraph::pipeline::DecodingGraph::read(path, words.as_deref())).map(Self)
    }

    /// Writes `HLG.fst`, `words.txt`, `HLG.json`, and a `tokens.txt` unless you have put one there.
    /// Only with `overwrite` does it replace a file that was not written with a graph.
    #[pyo3(signature = (directory, *, overwrite = false))]
    fn write(&self, py: Python<'_>, directory: PathBuf, overwrite: bool) -> PyResult<()> {
        warn(py, self.0.tokens_warning(&directory))?;
        work(py, || self.write_to(&directory, overwrite))
    }

    /// The seconds from one frame to the next, or None if the files of its model did not tell.
    #[getter]
    fn frame_shift(&self) -> Option<f64> {
        self.0.frame_shift()
    }

    /// The graph.
    #[getter]
    fn fsa(&self) -> Fsa {
        Fsa::named(
            self.0.fsa().clone(),
            Names {
                tokens: None,
                words: Some(self.0.words().clone()),
                frame_shift: self.0.frame_shift(),
            },
        )
    }

    /// The names of its output labels.
    #[getter]
    fn words(&self) -> SymbolTable {
        self.0.words().into()
    }

    fn __repr__(&self) -> String {
        let fsa = self.0.fsa();
        format!("<DecodingGraph of {} states, {} arcs>", fsa.num_states(), fsa.num_arcs())
    }

    /// A pickle holds the files of the directory, which is the graph's only storage format.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        let files = work(py, || {
            let (directory, mut files) = (tempfile::tempdir()?, BTreeMap::new());
            self.write_to(directory.path(), false)?;
            for file in fs::read_dir(&directory)? {
                let file = file?;
                files.insert(file.file_name(), fs::read(file.path())?);
            }
            files.retain(|name, _| !name.as_encoded_bytes().starts_with(b"."));
            Ok(files)
        })?;
        restored_from::<Self>(py, (files,))
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, files: BTreeMap<OsString, Vec<u8>>) -> PyResult<Self> {
        let directory = tempfile::tempdir()?;
        for (name, bytes) in files {
            fs::write(directory.path().join(name), bytes)?;
        }
        Self::read(py, directory.path().into(), None)
    }
}

impl DecodingGraph {
    fn write_to(&self, directory: &Path, overwrite: bool) -> ctcgraph::Result<()> {
        let job = Job::new("hlg").overwrite(overwrite);
        self.0.write(job.directory(directory)?).and_then(|()| job.commit())
    }
}

/// Builds a decoding graph, as the command `hlg` does.
///
/// The language model is `arpa` (an ARPA file, a KenLM trie or an `NgramLm`), truncated to `max_order`,
/// or a word `grammar` in OpenFst's text or binary form. With neither, any word may follow any. `words` is a list, a table whose ids
/// are kept, or the path of either, and other words are left out. If `units` is a `Tokenizer`, the
/// words are spelled in its tokens.
#[pyfunction]
#[pyo3(signature = (
    units, *, arpa = None, max_order = None, grammar = None, words = None, topology = "standard",
    lm_scale = 1.0, word_penalty = 0.0
))]
pub(crate) fn hlg(
    units: &Bound<'_, PyAny>,
    arpa: Option<&Bound<'_, PyAny>>,
    #[pyo3(from_py_with = whole)] max_order: Option<NonZeroUsize>,
    grammar: Option<PathBuf>,
    words: Option<&Bound<'_, PyAny>>,
    topology: &str,
    lm_scale: f32,
    word_penalty: f32,
) -> PyResult<DecodingGraph> {
    let options = HlgOptions::default().topology(choice("topology", topology)?);
    let recipe =
        HlgRecipe::default().options(options.lm_scale(lm_scale).word_penalty(word_penalty));
    let recipe = words.into_iter().try_fold(recipe, with_words)?;
    let recipe = match (arpa, max_order, grammar) {
        (Some(lm), _, None) if lm.is_instance_of::<NgramLm>() => {
            recipe.lm(&listable(lm)?, max_order)
        }
        (Some(path), _, None) => recipe.arpa(path.extract::<PathBuf>()?, max_order),
        (None, None, Some(grammar)) => recipe.grammar(grammar),
        (None, None, None) => recipe,
        _ => return Err(PyTypeError::new_err("max_order needs arpa, and arpa excludes grammar")),
    };
    let (py, units, mut warnings) = (units.py(), compiler(units)?, Vec::new());
    warn(py, units.tokenizer().warning())?;
    let graph =
        work(py, || recipe.build(&units, |_, _| (), |line| warnings.push(line.to_string())));
    warn(py, warnings)?;
    graph.map(DecodingGraph)
}

fn with_words(recipe: HlgRecipe, words: &Bound<'_, PyAny>) -> PyResult<HlgRecipe> {
    if let Some(path) = as_path(words)? {
        return Ok(recipe.words(path));
    } else if words.is_instance_of::<SymbolTable>() || is_mapping(words)? {
        return Ok(recipe.word_table(table(words)?));
    }
    let (py, words) = (words.py(), texts(words)?);
    work(py, || {
        let mut list = WordList::default();
        for word in &words {
            if word.split_whitespace().count() != 1 {
                return Err(TextError::syntax("one word", word).into());
            }
            list.add(word)?;
        }
        recipe.word_list(&list)
    })
}

/// A graph that is prepared for beam search with `decode`. Threads can share it.
///
/// It is a `DecodingGraph`, or any `Fsa` that reads a class for each frame, whose output labels
/// `words` may name.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Decoder {
    pub(crate) inner: ctcgraph::Decoder,
    /// For pickling.
    arguments: (Py<PyAny>, Option<Py<SymbolTable>>),
}

#[pymethods]
impl Decoder {
    #[new]
    #[pyo3(signature = (graph, words = None))]
    fn new(graph: &Bound<'_, PyAny>, words: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let (py, words) = (graph.py(), words.map(table).transpose()?);
        let kept = words.as_ref().map(|words| Py::new(py, SymbolTable::from(words))).transpose()?;
        let inner = match graph.cast::<DecodingGraph>().map(Bound::get) {
            Ok(_) if words.is_some() => Err(PyTypeError::new_err("this graph has its own words")),
            Ok(graph) => work(py, || graph.0.decoder()),
            Err(_) => {
                let fsa = graph.cast::<Fsa>()?.get().inner.clone();
                work(py, || ctcgraph::Decoder::new(fsa, words))
            }
        }?;
        Ok(Self { inner, arguments: (graph.clone().unbind(), kept) })
    }

    /// The graph.
    #[getter]
    fn graph(&self) -> Fsa {
        self.inner.graph().clone().into()
    }

    /// The names of its output labels, or None.
    #[getter]
    fn words(&self) -> Option<SymbolTable> {
        self.inner.words().map(Into::into)
    }

    /// Starts to decode one utterance whose frames come in chunks. It takes the keywords of `decode`.
    #[pyo3(signature = (**options))]
    fn stream(&self, py: Python<'_>, options: Option<Bound<'_, PyDict>>) -> PyResult<Stream> {
        Stream::with_graph(
            py,
            &self.inner,
            &graph_options(&options.unwrap_or_else(|| PyDict::new(py)))?,
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        made_from::<Self>(py, &self.arguments)
    }
}
