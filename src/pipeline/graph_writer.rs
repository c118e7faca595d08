//! Writing the graphs of a corpus, batch by batch.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use serde_json::json;

use super::{Job, OutputDir, OutputFile, PipelineError};
use crate::corpus::CorpusError;
use crate::formats::{Format, FormatError, GraphFormat};
use crate::{ErrorKind, Fsa, FsaVec, Result};

/// Graphs are formatted on threads in runs of this many, each into one buffer.
const RUN: usize = 32;

/// Writes keyed graphs to standard output, or a file each into a directory.
#[derive(Debug)]
#[must_use]
pub(crate) struct GraphWriter<'a> {
    format: GraphFormat<'a>,
    stdout: OutputFile,
    directory: Option<OutputDir>,
    json: bool,
    ambiguous: bool,
}

impl<'a> GraphWriter<'a> {
    /// Without a `directory`, each graph is printed as its key on a line, its text, and an empty
    /// line, which [`GraphFormat::read_keyed`] reads.
    ///
    /// # Errors
    /// Fails if the format is binary and there is no `directory`, or as [`Job::directory`] does.
    pub(crate) fn new(
        job: &Job,
        format: GraphFormat<'a>,
        directory: Option<&Path>,
    ) -> Result<Self> {
        if format.format() == Format::Fst && directory.is_none() {
            return Err(FormatError::KeyedBinary.into());
        }
        let directory = directory.map(|path| job.directory(path)).transpose()?;
        let stdout = job.file("-")?;
        Ok(Self { format, stdout, directory, json: false, ambiguous: false })
    }

    /// Prints a JSON object for each graph: `key`, `states`, `arcs`, and the `graph` or its `file`,
    /// which appears at the commit.
    pub(crate) fn json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    /// Writes a batch, with a key for each graph.
    ///
    /// # Errors
    /// Fails if the numbers of keys and graphs differ, a key or a graph cannot be represented in
    /// the format, the graphs cannot be copied from the GPU, or writing fails.
    pub(crate) fn write(&mut self, keys: &[String], graphs: &FsaVec) -> Result<()> {
        if keys.len() != graphs.len() {
            return Err(PipelineError::KeyCount { keys: keys.len(), graphs: graphs.len() }.into());
        }
        let fsas = graphs.to_fsas()?;
        self.ambiguous = self.ambiguous || fsas.iter().any(|fsa| self.format.is_ambiguous(fsa));
        let (format, directory, json) = (self.format, self.directory.as_ref(), self.json);
        let print_run = |(keys, fsas): (&[String], &[Fsa])| {
            let mut text = Vec::new();
            for (key, fsa) in keys.iter().zip(fsas) {
                write_graph(format, directory, json, key, fsa, &mut text)?;
            }
            Ok(text)
        };
        let runs = keys.par_chunks(RUN).zip(fsas.par_chunks(RUN));
        for text in runs.map(print_run).collect::<Vec<Result<_>>>() {
            let text = text?;
            ignore_broken_pipe(
                self.stdout.write_with(|out| out.write_all(&text)),
                directory.is_some(),
            )?;
        }
        Ok(())
    }

    /// Whether any graph so far was [ambiguous](GraphFormat::is_ambiguous).
    pub(crate) fn was_ambiguous(&self) -> bool {
        self.ambiguous
    }

    /// Hands the files to the job, and flushes standard output.
    ///
    /// # Errors
    /// Fails on an I/O error.
    pub(crate) fn close(self) -> Result<()> {
        let has_files = self.directory.map(OutputDir::close).is_some();
        ignore_broken_pipe(self.stdout.close(), has_files)
    }
}

/// Ignores a broken pipe on standard output if the real output is the files.
fn ignore_broken_pipe(printed: Result<()>, has_files: bool) -> Result<()> {
    printed.or_else(|error| match error.kind() {
        ErrorKind::Io(cause) if has_files && cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

/// Writes the graph's file if it gets one, and adds what is to be printed to `text`.
fn write_graph(
    format: GraphFormat<'_>,
    directory: Option<&OutputDir>,
    json: bool,
    key: &str,
    fsa: &Fsa,
    text: &mut Vec<u8>,
) -> Result<()> {
    let extension = format.format().extension();
    let file = directory.map(|dir| dir.write_with(key, extension, |out| format.write(fsa, out)));
    let (field, value) = match (file.transpose()?, json) {
        (Some(_), false) => return Ok(()),
        (None, false) if key.contains(['\n', '\r']) || key.trim() != key => {
            return Err(CorpusError::KeyNeedsJson(key.into()).into());
        }
        (None, false) => {
            writeln!(text, "{key}")?;
            format.write(fsa, &mut *text)?;
            return Ok(writeln!(text)?);
        }
        (Some(path), true) => ("file", path.display().to_string()),
        (None, true) => {
            let mut graph = Vec::new();
            format.write(fsa, &mut graph)?;
            ("graph", String::from_utf8_lossy(&graph).into_owned())
        }
    };
    let row = json!({"key": key, "states": fsa.num_states(), "arcs": fsa.num_arcs(), field: value});
    Ok(writeln!(text, "{row}")?)
}
