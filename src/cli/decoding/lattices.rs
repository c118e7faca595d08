//! The arguments of `decode --graph` that concern lattices.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::cli::Console;
use crate::cli::ngram_file::read_model;
use crate::pipeline::{Job, LatticeFormat, LatticeWriter};
use crate::{DecodeOptions, Result};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(conflicts_with = "units", requires = "graph", multiple = true, args = ["lattices", "lattice_format", "rescore_lm", "lm_scale"])]
pub(super) struct LatticeArgs {
    /// Write the lattices to this file, or to a file each if it is a directory or ends in /
    #[arg(long, value_name = "PATH")]
    lattices: Option<PathBuf>,

    /// The format of --lattices
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, requires = "lattices")]
    lattice_format: LatticeFormat,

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

    pub(super) fn has_times(&self) -> bool {
        self.lattices.is_some() && self.lattice_format == LatticeFormat::Slf
    }

    pub(super) fn writer(
        &self,
        job: &Job,
        frame_shift: Option<f64>,
    ) -> Result<Option<LatticeWriter>> {
        self.lattices
            .as_ref()
            .map(|path| LatticeWriter::new(job, self.lattice_format, path, frame_shift))
            .transpose()
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.lattices.as_deref()
    }
}
