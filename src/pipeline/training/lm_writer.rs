//! CNTK's LMSequenceWriter.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::corpus::{CorpusError, Matrix, Real};
use crate::error::InFile;
use crate::formats::ClassVocabulary;
use crate::pipeline::{Job, OutputFile, PipelineError, PipelineWarning};
use crate::{Excerpt, Result};

/// Writes the best words of a language model's scores to several named outputs. The files appear at
/// [`commit`](Self::commit).
#[derive(Debug, Default)]
pub struct LmSequenceWriter {
    job: Job,
    outputs: Vec<Output>,
    files: IndexMap<PathBuf, OutputFile>,
}

#[derive(Debug)]
struct Output {
    name: String,
    file: usize,
    vocabulary: ClassVocabulary,
    nbest: NonZeroUsize,
}

impl LmSequenceWriter {
    /// Adds the output `name`, and makes the directories of its file. Outputs may share a file.
    ///
    /// # Errors
    /// Fails if `name` is already used, or the file or its directory cannot be created.
    pub fn add_output(
        &mut self,
        name: &str,
        file: impl AsRef<Path>,
        vocabulary: ClassVocabulary,
        nbest: NonZeroUsize,
    ) -> Result<()> {
        if self.position(name).is_ok() {
            return Err(CorpusError::Config(format!(
                "the output {} is named twice",
                Excerpt(name)
            ))
            .into());
        }
        let file = file.as_ref();
        let directory = file.parent().filter(|parent| !parent.as_os_str().is_empty());
        let directory = directory.unwrap_or(".".as_ref());
        fs::create_dir_all(directory).in_file(directory)?;
        let identity =
            directory.canonicalize().in_file(directory)?.join(file.file_name().unwrap_or_default());
        let file = match self.files.get_index_of(&identity) {
            Some(shared) => shared,
            None => self.files.insert_full(identity, self.job.file(file)?).0,
        };
        self.outputs.push(Output { name: name.into(), file, vocabulary, nbest });
        self.outputs.sort_by_key(|output| output.name.to_lowercase());
        Ok(())
    }

    /// A warning for each output whose vocabulary lacks the word `unk`, which CNTK warns of.
    pub fn warnings<'a>(&'a self, unk: &'a str) -> impl Iterator<Item = PipelineWarning> + 'a {
        let lacking = self.outputs.iter().filter(|output| output.vocabulary.id(unk).is_none());
        lacking.map(move |output| PipelineWarning::NoOovWord {
            output: output.name.clone(),
            word: unk.into(),
        })
    }

    /// Writes a line for each named matrix, which has a row for each step. As in CNTK, names ignore
    /// case, and are written in their alphabetical order.
    ///
    /// # Errors
    /// Fails if a name is not that of an output, a score is NaN, or writing fails.
    pub fn write<T: Real>(&mut self, scores: &[(&str, &Matrix<T>)]) -> Result<()> {
        let positions = scores.iter().map(|&(name, matrix)| Ok((self.position(name)?, matrix)));
        let mut scores = positions.collect::<Result<Vec<_>>>()?;
        scores.sort_by_key(|&(position, _)| position);
        scores.into_iter().try_for_each(|(position, matrix)| {
            let Output { file, vocabulary, nbest, .. } = &self.outputs[position];
            let mut line = Vec::new();
            vocabulary.write_best(matrix.iter_rows(), *nbest, &mut line)?;
            self.files[*file].write_with(|out| out.write_all(&line))
        })
    }

    /// Moves the files into place.
    ///
    /// # Errors
    /// Fails as [`Job::commit`] does.
    pub fn commit(self) -> Result<()> {
        self.files.into_values().try_for_each(OutputFile::close)?;
        self.job.commit()
    }

    fn position(&self, name: &str) -> Result<usize> {
        let found = self
            .outputs
            .iter()
            .position(|output| output.name.to_lowercase() == name.to_lowercase());
        found.ok_or_else(|| PipelineError::NoSuchOutput(name.into()).into())
    }
}
