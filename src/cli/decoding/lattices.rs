//! The arguments of `decode --graph` that concern lattices.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use super::lm::read_model;
use crate::cli::Console;
use crate::cli::align::parse_frame_shift;
use crate::pipeline::{LatticeFormat, LatticeWriter, PipelineError};
use crate::{DecodeOptions, Result};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(conflicts_with = "units")]
pub(super) struct LatticeArgs {
    /// Write the lattices to this file, or to a file each if it is a directory or ends in /
    #[arg(long, value_name = "PATH")]
    lattices: Option<PathBuf>,

    /// The format of --lattices
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, requires = "lattices")]
    lattice_format: LatticeFormat,

    /// The time from one frame to the next. Without it, the times in SLF count frames
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift, requires = "lattices")]
    frame_shift: Option<f64>,

    /// Replace the graph's n-gram scores with those of this ARPA file or KenLM binary
    #[arg(long, value_name = "FILE")]
    rescore_lm: Option<PathBuf>,

    /// The factor on the scores of --rescore-lm [default: the graph's --lm-scale]
    #[arg(long, value_name = "SCALE", requires = "rescore_lm", allow_negative_numbers = true)]
    lm_scale: Option<f32>,
}

impl LatticeArgs {
    /// `options` with the rescoring, and with a lattice if one is to be written.
    pub(super) fn options(
        &self,
        options: DecodeOptions,
        encoding: &'static Encoding,
        console: &Console,
    ) -> Result<DecodeOptions> {
        let options = if self.lattices.is_some() { options.with_lattice() } else { options };
        Ok(match &self.rescore_lm {
            Some(path) => options.rescore(&read_model(path, encoding, console)?, self.lm_scale),
            None => options,
        })
    }

    /// `results` is where the transcripts go.
    pub(super) fn writer(&self, results: &Path) -> Result<Option<LatticeWriter>> {
        let Some(path) = &self.lattices else { return Ok(None) };
        if std::path::absolute(path)? == std::path::absolute(results)? {
            return Err(PipelineError::LatticesOverResults.into());
        }
        let writer = LatticeWriter::new(self.lattice_format, path)?;
        Ok(Some(self.frame_shift.into_iter().fold(writer, LatticeWriter::frame_shift)))
    }
}
