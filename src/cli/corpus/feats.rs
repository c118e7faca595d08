use std::path::PathBuf;

use super::Console;
use crate::cli::{Overwrite, refused};
use crate::corpus::{FeatureConfig, Matrices, ReadOptions, Real, Splice};
use crate::pipeline::{Converter, Job, MatrixFormat, MatrixWriter};
use crate::{Device, Result};

/// Show or convert features: the key, frames, dim and kind of each utterance
#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  ctcgraph feats a.mfc --rows
  ctcgraph feats train.scp --config deltas.conf --context 5 -o feats.ark
  ctcgraph feats feats.scp --format htk --compress -o htk",
    mut_arg("level", |arg| refused(arg, "features have no labels"))
)]
pub(in crate::cli) struct Args {
    /// An HTK or .npy file, a Kaldi archive, a script of either kind, or a folder of .npy files
    features: PathBuf,

    /// Apply this HTK configuration: target kind, deltas, and mean and variance normalization
    /// (CMVN)
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Splice each frame with N frames on each side; the edge frames are repeated
    #[arg(long, value_name = "N", default_value_t)]
    context: usize,

    /// Group a spliced frame by feature dimension instead of by time
    #[arg(long)]
    rearrange: bool,

    /// Drop N frames from each end
    #[arg(long, value_name = "N", default_value_t)]
    trim: usize,

    /// Where splicing runs: cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,

    /// Work in 64-bit floats, not 32
    #[arg(long)]
    double: bool,

    /// Print the values too
    #[arg(long)]
    rows: bool,

    /// Print a JSON object for each utterance: key, frames, dim, kind, and with --rows the values
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: ReadOptions,

    /// Store the features: in a .npy, .ark, .txt or HTK file, or in a folder with a file for each
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    output: Option<PathBuf>,

    /// The output format [default: from the extension; npy for a folder]
    #[arg(long, value_enum, requires = "output", help_heading = "Output")]
    format: Option<MatrixFormat>,

    /// Compress HTK files to 16 bits a value
    #[arg(long, requires = "output", help_heading = "Output")]
    compress: bool,

    /// Give HTK files a checksum
    #[arg(long, requires = "output", help_heading = "Output")]
    checksum: bool,

    /// Write HTK files in little-endian order
    #[arg(long, requires = "output", help_heading = "Output")]
    little_endian: bool,

    #[command(flatten, next_help_heading = "Output")]
    _overwrite: Overwrite,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        if self.double {
            self.run_in::<f64>(job, console)
        } else {
            self.run_in::<f32>(job, console)
        }
    }

    fn run_in<T: Real>(self, job: &Job, console: &Console) -> Result<()> {
        let config = self.config.map(FeatureConfig::read).transpose()?.unwrap_or_default();
        config.warnings().iter().for_each(|warning| console.warn(warning));
        let splice = Splice::default()
            .expand(self.context, self.context)
            .rearrange(self.rearrange)
            .trim(self.trim);
        let converter = Converter::default().config(config).splice(splice, self.device);
        let matrices = Matrices::open(&self.features, &self.options)?;
        let create = |path| {
            MatrixWriter::create(job, path, self.format, matrices.len())?.htk_storage(
                self.compress,
                self.checksum,
                self.little_endian,
            )
        };
        let mut writer = self.output.as_ref().map(create).transpose()?;
        let describes = self
            .output
            .as_ref()
            .is_none_or(|path| (self.json || self.rows) && path.as_os_str() != "-");
        let mut listing = job.file("-")?;
        for (done, entry) in matrices.entries().iter().enumerate() {
            let features = converter.convert::<T>(entry)?;
            writer.iter_mut().try_for_each(|writer| writer.write(&features))?;
            if describes {
                listing.write_with(|out| features.describe(self.json, self.rows, out))?;
            }
            let fraction = done as f64 / matrices.len() as f64;
            console.progress(format_args!("{done} utterances"), Some(fraction), describes);
        }
        writer.map(MatrixWriter::close).transpose()?;
        listing.close()
    }
}
