//! Pairing each text with the scores of its recording.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::SegmentWriter;
use crate::corpus::{Matrices, MatrixEntry, ReadOptions, text_files};
use crate::pipeline::{PipelineError, PipelineWarning};
use crate::search::segment_with_progress;
use crate::{
    Emissions, Encoding, Error, Place, Prose, Readings, Result, SegmentOptions, Split, Tokenizer,
    Unknowns,
};

/// Recordings to [`segment`](crate::segment): for each its scores, and its [text](Prose).
#[derive(Debug)]
pub struct Recordings {
    pairs: Vec<(MatrixEntry, PathBuf)>,
    is_one_pair: bool,
    encoding: &'static Encoding,
    split: Split,
    readings: Readings,
    warnings: Vec<PipelineWarning>,
}

impl Recordings {
    /// `texts` is a file, or a folder of `KEY.txt`. `emissions` is whatever [`Matrices::open`] takes.
    /// They are joined by key, unless there is one file and one matrix.
    ///
    /// # Errors
    /// Fails if either cannot be listed, if two texts have the same key, or if no key matches.
    pub fn open(texts: &Path, emissions: &Path, encoding: &'static Encoding) -> Result<Self> {
        Self::of_matrices(texts, &Matrices::open(emissions, &ReadOptions::default())?, encoding)
    }

    pub(crate) fn of_matrices(
        texts: &Path,
        matrices: &Matrices,
        encoding: &'static Encoding,
    ) -> Result<Self> {
        let files = text_files(texts)?;
        let is_one_pair = !texts.is_dir() && matrices.len() == 1;
        let (mut paths, mut warnings) = (vec![None::<&PathBuf>; matrices.len()], Vec::new());
        for (key, path) in &files {
            let Some(position) = matrices
                .find(key)
                .or_else(|| matrices.find(&key.replace(' ', "_")))
                .or(is_one_pair.then_some(0))
            else {
                warnings
                    .push(PipelineWarning::Unpaired { place: Place::file(path), lacks: "scores" });
                continue;
            };
            if let Some(other) = paths[position].replace(path) {
                return Err(Error::at(Place::file(path), PipelineError::SecondText(other.clone())));
            }
        }
        let mut pairs = Vec::new();
        for (entry, path) in matrices.entries().iter().zip(paths) {
            match path {
                Some(path) => pairs.push((entry.clone(), path.clone())),
                // One file picks its own matrix, so the others are not left out by mistake.
                None if !texts.is_dir() => {}
                None => {
                    warnings.push(PipelineWarning::Unpaired { place: entry.place(), lacks: "text" })
                }
            }
        }
        if pairs.is_empty() {
            let (text, scores) = (files[0].0.clone(), matrices.entries()[0].key().into());
            return Err(Error::at(
                Place::file(texts),
                PipelineError::NoTextMatches { text, scores },
            ));
        }
        let (split, readings) = Default::default();
        Ok(Self { pairs, is_one_pair, encoding, split, readings, warnings })
    }

    /// Says how the texts are cut into sentences.
    #[must_use]
    pub fn split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// As [`Prose::readings`].
    #[must_use]
    pub fn readings(self, readings: Readings) -> Self {
        Self { readings, ..self }
    }

    /// The keys of the recordings, once their texts are known to be readable.
    pub(crate) fn checked_keys(&self) -> Result<HashSet<String>> {
        let key = |(entry, path): &(MatrixEntry, PathBuf)| {
            // A stream can be read only once.
            path.is_file().then(|| Prose::read(path, self.encoding, self.split)).transpose()?;
            Ok(entry.key().into())
        };
        self.pairs.iter().map(key).collect()
    }

    /// Takes the scores of each key from `matrices`, and drops the recordings that have none there.
    pub(crate) fn with_scores(mut self, matrices: &Matrices) -> Self {
        let scored =
            |(entry, path): (MatrixEntry, _)| Some((matrices.get(entry.key())?.clone(), path));
        self.pairs = self.pairs.into_iter().filter_map(scored).collect();
        self
    }

    /// Segments each recording and writes it. `progress` is called with its key and the fraction of
    /// all the work that is done.
    ///
    /// # Errors
    /// Fails if a file cannot be read or a text is empty, or as [`segment`](crate::segment) and
    /// [`SegmentWriter::write`] do.
    pub fn segment(
        &self,
        tokenizer: &Tokenizer,
        options: SegmentOptions,
        writer: &mut SegmentWriter,
        mut warn: impl FnMut(String),
        mut progress: impl FnMut(&str, f64),
    ) -> Result<()> {
        self.warnings.iter().for_each(|warning| warn(warning.to_string()));
        let mut unknowns = Unknowns::default();
        for (done, (entry, path)) in self.pairs.iter().enumerate() {
            // The key of a lone file has its folders, which do not name the recording.
            let name = entry.key().rsplit('/').next().filter(|_| self.is_one_pair);
            let key = name.unwrap_or(entry.key());
            let mut progress = |it| progress(key, (done as f64 + it) / self.pairs.len() as f64);
            progress(0.0);
            let text =
                Prose::read(path, self.encoding, self.split)?.readings(self.readings.clone());
            let locate = |place| text.locate(place);
            let scores = entry.read::<f32>()?;
            let segmentation = Emissions::from_matrices([scores.data()], scores.cols().max(1))
                .and_then(|it| segment_with_progress(tokenizer, &text, &it, options, progress))
                .map_err(|error| error.map_place(|place| place.map_or(entry.place(), locate)))?;
            segmentation.warnings.iter().for_each(|it| warn(format!("{}: {it}", entry.place())));
            writer.write(key, &segmentation)?;
            segmentation.unknowns.into_iter().for_each(|own| unknowns.merge(own, locate));
        }
        if !unknowns.is_empty() {
            warn(unknowns.to_string());
        }
        Ok(())
    }
}
