//! The native part of the Python package. It converts arguments and results, and holds no logic.
//!
//! Doc comments on exported items are their Python docstrings.

// Python's keyword arguments are many.
#![allow(clippy::too_many_arguments)]

mod audio;
mod convert;
mod corpus;
mod error;
mod file_stamp;
mod files;
mod fsa;
mod graph;
mod k2;
mod lexicon;
mod lm;
mod metrics;
mod mmi;
mod pickle;
mod score;
mod search;
mod threads;
mod work;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: ctcgraph::memory::HugePages = ctcgraph::memory::HugePages;

// Lists are read in ways that rely on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        audio::AudioScorer,
        corpus::batches::{Batches, Corpus, check, oov},
        corpus::features::{Features, splice, write_htk, write_kaldi},
        corpus::labels::{MlfIndex, MlfReader, read_transcripts, write_mlf},
        corpus::nbest::ClassVocabulary,
        corpus::readers::{CntkReader, Sweep, TNetReader},
        files::{write_bytes, write_directories},
        fsa::{batch::FsaVec, single::Fsa},
        graph::{GraphCompiler, Vocabulary, ctc_graphs, ctc_topo},
        k2::arcs::{K2Arcs, k2_digest},
        k2::distances::Distances,
        k2::row_splits::{RowSplits, k2_take_rows},
        k2::search::K2Searcher,
        k2::text::{k2_parse, k2_picture, k2_splits, k2_text},
        k2::transducer::{RnntStream, RnntStreams},
        lexicon::{dictionary::Lexicon, ids::TokenIds, pieces::SentencePiece},
        lexicon::{symbols::SymbolTable, tokenizer::Tokenizer},
        lm::NgramLm,
        metrics::word_errors,
        mmi::MmiCompiler,
        score::cuda::{CudaScores, CudaStep},
        score::kernels::{pick_rows, swoosh, transducer::Transducer, upload},
        score::scores::{Loss, Scores},
        score::{alignment::Alignment, criterion::Criterion},
        score::{gradient::empty_cache, gradient::spare_floats, rnnt_loss::rnnt_loss},
        search::segments::hypothesis_segments,
        search::transducer::{TransducerSearch, TransducerSearchStream},
        search::wfst::{Decoder, DecodingGraph, hlg},
        search::{lattice::Lattice, ngram::LmDecoder, segments::write_segments, stream::Stream},
        threads::{get_num_threads, set_num_threads},
    };

    /// Runs the `ctcgraph` command and gives its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| ctcgraph::cli::run_with(arguments, &crate::audio::Transformers))
    }

    /// Lets signals end the process, in place of Python's handler.
    #[pyfunction]
    fn exit_on_signals() {
        ctcgraph::cli::exit_on_signals();
    }

    /// The names of the usable devices: `cpu`, then any GPUs.
    #[pyfunction]
    fn devices(py: Python<'_>) -> Vec<String> {
        let gpus = py.detach(ctcgraph::gpus).unwrap_or_default();
        let devices = [ctcgraph::Device::Cpu].into_iter().chain(gpus.iter().map(|gpu| gpu.device));
        devices.map(|device| device.to_string()).collect()
    }

    /// How often our own driver calls have made the host wait for a GPU.
    #[pyfunction]
    fn cuda_waits() -> u64 {
        ctcgraph::kernels::waits()
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("BOUNDARY_WORDS", crate::score::kernels::BOUNDARY_WORDS)?;
        module.add("EPSILON", ctcgraph::EPSILON.cast_signed())?;
        module.add("MAX_UNPACK_RATIO", ctcgraph::MAX_UNPACK_RATIO)?;
        module.add("SPARE_UNPACK_BYTES", ctcgraph::SPARE_UNPACK_BYTES)?;
        module.add("WILDCARD", ctcgraph::WILDCARD)
    }
}
