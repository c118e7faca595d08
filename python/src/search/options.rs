//! The keywords of `decode` and `stream`. None means the decoder's own value.

use ctcgraph::{DecodeOptions, Hotword, LmOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::convert::{as_dict, as_path, texts, whole};
use crate::error::none_on;
use crate::lm::model;
use crate::work::work;

pub(crate) fn graph_options(keywords: &Bound<'_, PyDict>) -> PyResult<DecodeOptions> {
    let given = |name| PyResult::Ok(keywords.get_item(name)?.filter(|value| !value.is_none()));
    fold_keywords(DecodeOptions::default(), keywords, "a Decoder", |options, name, value| {
        Ok(Some(match name {
            "beam" => options.beam(value.extract()?),
            "min_active" => options.min_active(whole(value)?),
            "max_active" => options.max_active(whole(value)?),
            "prefer_complete" => options.prefer_complete(value.extract()?),
            "logits" => options.logits(value.extract::<bool>()?),
            "nbest" => options.nbest(whole(value)?),
            "lattice_beam" => options.lattice_beam(value.extract()?),
            "max_lattice_arcs" => options.max_lattice_arcs(whole(value)?),
            "rescore_lm" => {
                let lm_scale = given("lm_scale")?.map(|scale| scale.extract()).transpose()?;
                options.rescore(&model(value)?, lm_scale)
            }
            "lm_scale" if given("rescore_lm")?.is_some() => options,
            "lm_scale" => {
                return Err(PyTypeError::new_err(
                    "it needs rescore_lm; a graph's own is set by hlg",
                ));
            }
            _ => return Ok(None),
        }))
    })
}

pub(crate) fn lm_options(defaults: LmOptions, keywords: &Bound<'_, PyDict>) -> PyResult<LmOptions> {
    fold_keywords(
        defaults,
        keywords,
        "an LmDecoder or a TransducerDecoder",
        |options, name, value| {
            Ok(Some(match name {
                "alpha" => options.alpha(value.extract()?),
                "beta" => options.beta(value.extract()?),
                "unknown_score" => options.unknown_score(value.extract()?),
                "closed_vocabulary" => options.closed_vocabulary(value.extract()?),
                "hotwords" => options.hotwords(hotwords(value)?),
                "hotword_weight" => options.hotword_weight(value.extract()?),
                "context" => options.context(texts(value)?.iter().map(|word| &**word)),
                "ends_sentence" => options.ends_sentence(value.extract()?),
                "beam" => options.beam(value.extract()?),
                "max_active" => options.max_active(whole(value)?),
                "min_token_score" => options.min_token_score(value.extract()?),
                "nbest" => options.nbest(whole(value)?),
                "logits" => options.logits(value.extract::<bool>()?),
                _ => return Ok(None),
            }))
        },
    )
}

/// Replaces each collection with a copy, which pickles and which its owner cannot change.
pub(crate) fn copy_collections(keywords: &Bound<'_, PyDict>) -> PyResult<()> {
    let py = keywords.py();
    for (name, value) in keywords.copy()? {
        if let Some(copy) = as_dict(&value)? {
            keywords.set_item(name, copy)?;
        } else if !value.is_instance_of::<PyString>()
            && let Some(items) = none_on::<PyTypeError, _>(py, value.try_iter())?
        {
            keywords.set_item(name, items.collect::<PyResult<Vec<_>>>()?)?;
        }
    }
    Ok(())
}

/// `set` gives `None` for a keyword that it does not know.
fn fold_keywords<T>(
    defaults: T,
    keywords: &Bound<'_, PyDict>,
    decoder: &str,
    set: impl Fn(T, &str, &Bound<'_, PyAny>) -> PyResult<Option<T>>,
) -> PyResult<T> {
    let py = keywords.py();
    keywords.iter().filter(|(_, value)| !value.is_none()).try_fold(
        defaults,
        |options, (name, value)| {
            let name = name.cast::<PyString>()?.to_cow()?;
            match set(options, &name, &value) {
                Ok(Some(options)) => Ok(options),
                Ok(None) => {
                    Err(PyTypeError::new_err(format!("{name} is not an option of {decoder}")))
                }
                Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                    Err(PyTypeError::new_err(format!("{name}: {}", error.value(py))))
                }
                Err(error) => Err(error),
            }
        },
    )
}

/// Phrases, a mapping from phrases to weights, or a `Path`. A string could be a phrase or a path, so
/// it is refused.
fn hotwords(value: &Bound<'_, PyAny>) -> PyResult<Vec<Hotword>> {
    if value.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(
            "give a list or a dict of phrases, or a pathlib.Path, not one string",
        ));
    } else if let Some(path) = as_path(value)? {
        return work(value.py(), || Hotword::read_list(path));
    }
    let Some(weights) = as_dict(value)? else {
        return Ok(texts(value)?.iter().map(|phrase| Hotword::new(&**phrase)).collect());
    };
    let weighted: Vec<(String, f32)> = weights.items().extract()?;
    Ok(weighted.into_iter().map(|(phrase, weight)| Hotword::new(phrase).weight(weight)).collect())
}
