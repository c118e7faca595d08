//! The lattices of a corpus, written to files.

use std::io::Write;
use std::path::Path;

use crate::formats::LatticeView;
use crate::pipeline::{Destination, Job, PipelineError};
use crate::{Lattice, Result};

/// A way to store lattices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum LatticeFormat {
    /// Kaldi's text archive, with an arc for each frame
    #[default]
    Kaldi,
    /// HTK's Standard Lattice Format, with a link for each word
    Slf,
    /// A picture of each utterance's word graph
    Svg,
    /// The same for Graphviz
    Dot,
}

/// Writes lattices as a part of a job.
#[derive(Debug)]
#[must_use]
pub struct LatticeWriter {
    format: LatticeFormat,
    sink: Destination,
    frame_shift: Option<f64>,
}

impl LatticeWriter {
    /// Creates the output. It is a directory with a file for each utterance if the format is a
    /// picture, or if `path` is a directory or ends in a slash. Otherwise it is one file. SLF needs
    /// the `frame_shift` in seconds.
    ///
    /// # Errors
    /// Fails if SLF has no frame shift, or the output cannot be created.
    pub fn new(
        job: &Job,
        format: LatticeFormat,
        path: &Path,
        frame_shift: Option<f64>,
    ) -> Result<Self> {
        if format == LatticeFormat::Slf && frame_shift.is_none() {
            return Err(PipelineError::NoFrameShift.into());
        }
        let is_picture = matches!(format, LatticeFormat::Svg | LatticeFormat::Dot);
        let ends_in_slash = path.to_string_lossy().ends_with(std::path::is_separator);
        let sink = Destination::create(job, path, is_picture || ends_in_slash || path.is_dir())?;
        Ok(Self { format, sink, frame_shift })
    }

    /// Writes the lattice of one utterance.
    ///
    /// # Errors
    /// Fails as the methods of [`LatticeView`] do, or if a directory has been given `key` before.
    pub fn write(&mut self, key: &str, lattice: &Lattice) -> Result<()> {
        let view = LatticeView::new(lattice);
        let write = |out: &mut dyn Write| match self.format {
            LatticeFormat::Kaldi => view.write_kaldi(key, out),
            LatticeFormat::Slf => view.write_slf(key, self.frame_shift.unwrap_or_default(), out),
            LatticeFormat::Svg => Ok(out.write_all(view.to_svg()?.as_bytes())?),
            LatticeFormat::Dot => Ok(out.write_all(view.to_dot()?.as_bytes())?),
        };
        let extension = match self.format {
            LatticeFormat::Kaldi => "ark",
            LatticeFormat::Slf => "lat",
            LatticeFormat::Svg => "svg",
            LatticeFormat::Dot => "dot",
        };
        self.sink.write_with(key, extension, write)
    }

    /// Hands the files to the job.
    ///
    /// # Errors
    /// Fails on an I/O error.
    pub fn close(self) -> Result<()> {
        self.sink.close()
    }
}
