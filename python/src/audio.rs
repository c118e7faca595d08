//! The networks of `ctcgraph.audio`, as the library's acoustic models.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctcgraph::cli::ModelHub;
use ctcgraph::corpus::{CorpusError, Matrix};
use ctcgraph::pipeline::{AcousticModel, PipelineError, Samples, TransducerModel};
use ctcgraph::{Device, Error, Result, TransducerNetwork, TransducerSteps};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyImportError, PyOSError};
use pyo3::prelude::*;

use crate::corpus::{to_array, to_matrix};
use crate::error::raised;
use crate::search::transducer;
use crate::work::work;

const NETWORKS: &str = "ctcgraph.audio._network";

/// A `Network` of that module.
struct Network {
    object: Py<PyAny>,
    sample_rate: u32,
    batch_seconds: f64,
    can_pad: bool,
    transducer: Option<Arc<dyn TransducerModel>>,
}

/// A `Transducer` of that module.
struct Transducer {
    object: Py<PyAny>,
    steps: TransducerSteps,
}

impl Transducer {
    fn shared(object: Bound<'_, PyAny>) -> PyResult<Arc<dyn TransducerModel>> {
        let durations = Some(object.getattr("durations")?).filter(|it| !it.is_none());
        let steps = transducer::steps(durations.as_ref(), &object.getattr("max_symbols")?)?;
        Ok(Arc::new(Self { object: object.unbind(), steps }))
    }
}

impl TransducerModel for Transducer {
    fn steps(&self) -> TransducerSteps {
        self.steps
    }

    fn network(&self, encoded: &[Matrix<f32>]) -> Result<Box<dyn TransducerNetwork>> {
        let start = |py: Python<'_>| {
            let arrays =
                encoded.iter().map(|it| to_array(py, it.clone())).collect::<PyResult<Vec<_>>>()?;
            self.object.call_method1(py, "network", (arrays,))
        };
        Ok(Box::new(transducer::Network::new(Python::attach(start).map_err(raised)?)))
    }
}

impl Network {
    fn new(object: Bound<'_, PyAny>) -> PyResult<Box<Self>> {
        let transducer = Some(object.getattr("transducer")?).filter(|it| !it.is_none());
        Ok(Box::new(Self {
            transducer: transducer.map(Transducer::shared).transpose()?,
            sample_rate: object.getattr("sample_rate")?.extract()?,
            batch_seconds: object.getattr("batch_seconds")?.extract()?,
            can_pad: object.getattr("can_pad")?.extract()?,
            object: object.unbind(),
        }))
    }
}

fn unreadable(py: Python<'_>, exception: &PyErr) -> Error {
    let value = exception.value(py);
    let cause = value.getattr("strerror").and_then(|it| it.extract::<String>());
    match value.getattr("errno").and_then(|it| it.extract()) {
        Ok(code) if exception.is_instance_of::<PyOSError>(py) => {
            io::Error::from_raw_os_error(code).into()
        }
        _ => CorpusError::BadAudio(format!(
            "this cannot be read as audio: {}",
            cause.unwrap_or(value.to_string())
        ))
        .into(),
    }
}

impl AcousticModel for Network {
    fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    fn batch_seconds(&self) -> f64 {
        self.batch_seconds
    }

    fn can_pad(&self) -> bool {
        self.can_pad
    }

    fn transducer(&self) -> Option<Arc<dyn TransducerModel>> {
        self.transducer.clone()
    }

    fn scores(&self, clips: &[&[f32]]) -> Result<Vec<Matrix<f32>>> {
        let run = |py: Python<'_>| {
            let clips: Vec<_> = clips.iter().map(|clip| PyArray1::from_slice(py, clip)).collect();
            let scores: Vec<PyReadonlyArray2<'_, f32>> =
                self.object.bind(py).call_method1("scores", (clips,))?.extract()?;
            scores.iter().map(to_matrix).collect::<PyResult<_>>()
        };
        Python::attach(run).map_err(raised)
    }

    fn read(&self, path: &Path, start: f64) -> Result<(Samples<'_>, Option<f64>)> {
        let (chunks, seconds): (Py<PyAny>, _) = Python::attach(|py| {
            let opened = self.object.bind(py).call_method1("read", (path, start));
            opened.and_then(|it| it.extract()).map_err(|it| unreadable(py, &it))
        })?;
        let next = move |py: Python<'_>| {
            let chunk = chunks.bind(py).try_iter().map(|mut it| it.next()).transpose()?.flatten();
            let samples = chunk
                .and_then(|it| Ok(it.extract::<PyReadonlyArray1<'_, f32>>()?.as_array().to_vec()));
            Some(samples.map_err(|it| unreadable(py, &it)))
        };
        Ok((Box::new(std::iter::from_fn(move || Python::attach(&next))), seconds))
    }
}

/// Transformers, for the command line.
pub(crate) struct Transformers;

impl Transformers {
    fn call<T>(name: &str, call: impl FnOnce(Bound<'_, PyModule>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| {
            let module = py.import(NETWORKS).map_err(|cause| {
                match cause.is_instance_of::<PyImportError>(py) {
                    true => PipelineError::NoAudioSupport.into(),
                    false => raised(cause),
                }
            })?;
            module.call_method0("be_quiet").and_then(|_| call(module)).map_err(|cause| {
                let message = cause.value(py).to_string();
                let words: Vec<_> = message.split_whitespace().collect();
                io::Error::other(format!("{name}: the model cannot be loaded: {}", words.join(" ")))
                    .into()
            })
        })
    }
}

impl ModelHub for Transformers {
    fn folder(&self, name: &str) -> Result<PathBuf> {
        Self::call(name, |module| module.call_method1("folder_of", (name,))?.extract())
    }

    fn load(
        &self,
        name: &str,
        device: Device,
        language: Option<&str>,
    ) -> Result<Box<dyn AcousticModel>> {
        let load = |module: Bound<'_, PyModule>| {
            Network::new(module.call_method1("Network", (name, device.to_string(), language))?)
        };
        Ok(Self::call(name, load)?)
    }
}

/// Runs a network on audio of any length.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct AudioScorer(ctcgraph::pipeline::AudioScorer);

#[pymethods]
impl AudioScorer {
    #[new]
    fn new(network: Bound<'_, PyAny>, frame_shift: Option<f64>) -> PyResult<Self> {
        let (py, network) = (network.py(), Network::new(network)?);
        work(py, || ctcgraph::pipeline::AudioScorer::new(network, frame_shift)).map(Self)
    }

    #[getter]
    fn frame_shift(&self) -> f64 {
        self.0.frame_shift()
    }

    fn of_file<'py>(&self, py: Python<'py>, path: PathBuf) -> PyResult<Bound<'py, PyAny>> {
        to_array(py, work(py, || self.0.of_file(path))?)
    }

    fn of_samples<'py>(&self, samples: PyReadonlyArray1<'py, f32>) -> PyResult<Bound<'py, PyAny>> {
        let (py, samples) = (samples.py(), samples.as_slice()?);
        to_array(py, work(py, || self.0.of_samples(samples))?)
    }
}
