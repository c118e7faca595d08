//! The arguments of `decode` that compare its results with references.

use std::path::{Path, PathBuf};

use crate::cli::Console;
use crate::corpus::{Matrices, ReadOptions};
use crate::metrics::References;
use crate::pipeline::{Job, OutputFile, Recognizer};
use crate::{Compare, ErrorRate, ErrorReport, ErrorUnit, Hypothesis, Lattice, NormalForm, Result};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(requires = "reference")]
pub(super) struct ReferenceArgs {
    /// Print the word error rate (WER) against these transcripts, on standard error
    #[arg(long, value_name = "TRANSCRIPTS")]
    reference: Option<PathBuf>,

    /// The terms in which a reference and a result are compared
    #[arg(long, value_enum, value_name = "TERMS", default_value_t)]
    compare: Compare,

    /// Count errors in words (WER) or in characters (CER) [default: word, unless the references or the
    /// model do not mark words]
    #[arg(long, value_enum, value_name = "UNIT")]
    error_unit: Option<ErrorUnit>,

    /// Write each reference aligned with its result, and the commonest errors
    #[arg(long, value_name = "FILE")]
    errors: Option<PathBuf>,
}

pub(super) struct Scoring {
    references: References,
    compare: Compare,
    unit: Option<ErrorUnit>,
    form: Option<NormalForm>,
    report: Option<(ErrorReport, OutputFile)>,
}

impl ReferenceArgs {
    pub(super) fn is_given(&self) -> bool {
        self.reference.is_some()
    }

    pub(super) fn errors_path(&self) -> Option<&Path> {
        self.errors.as_deref()
    }

    pub(super) fn open(
        &self,
        job: &Job,
        matrices: &Matrices,
        options: &ReadOptions,
        form: Option<NormalForm>,
    ) -> Result<Option<Scoring>> {
        let Some(path) = &self.reference else { return Ok(None) };
        let references = References::open(path, matrices, options)?;
        let file = self.errors.as_ref().map(|path| job.file(path)).transpose()?;
        let report = file.map(|file| (ErrorReport::default(), file));
        Ok(Some(Scoring { references, compare: self.compare, unit: self.error_unit, form, report }))
    }
}

impl Scoring {
    /// Starts to count the errors of `recognizer`.
    pub(super) fn start(&mut self, recognizer: &Recognizer) {
        let unit = self.unit.unwrap_or_else(|| recognizer.error_unit(self.references.texts()));
        let style = self.compare.style(|| recognizer.text_style());
        self.references.count_by(ErrorRate::new(unit, self.form).style(style));
    }

    pub(super) fn add(
        &mut self,
        key: &str,
        found: &Hypothesis,
        lattice: Option<&Lattice>,
    ) -> Result<()> {
        self.references.add(key, found, lattice);
        let Some(((report, file), said)) = self.report.as_mut().zip(self.references.text(key))
        else {
            return Ok(());
        };
        file.write_with(|out| {
            report.write_utterance(key, [said, &found.text()], self.references.rate(), out)
        })
    }

    pub(super) fn rate(&self) -> &ErrorRate {
        self.references.rate()
    }

    pub(super) fn warn(&self, console: &Console) {
        self.references.warnings().iter().for_each(|warning| console.warn(warning));
        self.rate().warning().into_iter().for_each(|warning| console.warn(warning));
    }

    pub(super) fn finish(mut self, console: &Console) -> Result<()> {
        if let Some((report, mut file)) = self.report.take() {
            file.write_with(|out| report.write_summary(self.rate(), out))?;
            file.close()?;
        }
        self.warn(console);
        console.summary(self.rate());
        self.references
            .oracle()
            .iter()
            .for_each(|rate| console.summary(format_args!("oracle {rate}")));
        Ok(())
    }
}
