//! The arguments of `decode --graph` that concern lattices.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::cli::align::parse_frame_shift;
use crate::cli::ngram_file::read_model;
use crate::cli::{Console, Overwrite};
use crate::pipeline::{Job, LatticeFormat, LatticeWriter, PipelineError};
use crate::{DecodeOptions, Result};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(conflicts_with = "units", multiple = true, args = ["lattices", "lattice_format", "frame_shift", "rescore_lm", "lm_scale"])]
#[command(mut_arg("overwrite", |arg| arg.requires("lattices").conflicts_with("units")))]
pub(super) struct LatticeArgs {
    /// Write the lattices to this file, or to a file each if it is a directory or ends in /
    #[arg(long, value_name = "PATH")]
    lattices: Option<PathBuf>,

    /// The format of --lattices
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, requires = "lattices")]
    lattice_format: LatticeFormat,

    /// The time from one frame to the next. SLF needs it [default: that of the graph's model]
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift, requires = "lattices")]
    frame_shift: Option<f64>,

    /// Replace the graph's n-gram scores with those of this ARPA file or KenLM binary
    #[arg(long, value_name = "FILE")]
    rescore_lm: Option<PathBuf>,

    /// The factor on the scores of --rescore-lm [default: the graph's --lm-scale]
    #[arg(long, value_name = "SCALE", requires = "rescore_lm", allow_negative_numbers = true)]
    lm_scale: Option<f32>,

    #[command(flatten)]
    _overwrite: Overwrite,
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

    pub(super) fn writer(
        &self,
        job: &Job,
        model_frame_shift: Option<f64>,
    ) -> Result<Option<LatticeWriter>> {
        if self.frame_shift.is_some() && self.lattice_format != LatticeFormat::Slf {
            return Err(PipelineError::NeedlessFlag {
                flag: "--frame-shift",
                needs: "--lattice-format slf",
            }
            .into());
        }
        let frame_shift = self.frame_shift.or(model_frame_shift);
        self.lattices
            .as_ref()
            .map(|path| LatticeWriter::new(job, self.lattice_format, path, frame_shift))
            .transpose()
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.lattices.as_deref()
    }
}
