use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Console;
use crate::cli::align::parse_frame_shift;
use crate::cli::units::{self, Units};
use crate::corpus::ReadOptions;
use crate::pipeline::{Check, Job, Subsampling};
use crate::{Result, Topology};

/// Find every problem in a corpus before training on it
///
/// Each is printed as `key: problem: detail`. The exit status is 1 if there is any.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph check --tokens tokens.txt words.mlf --scp train.scp --subsampling 4"
)]
pub(in crate::cli) struct Args {
    /// Kaldi `text`, an HTK MLF, a JSON manifest, or a folder of .lab files
    transcripts: PathBuf,

    /// Read these features too: an HTK or Kaldi script, a Kaldi archive, or a folder of .npy files
    #[arg(long, value_name = "FILE")]
    scp: Option<PathBuf>,

    /// The network's subsampling factor; the number of output frames is rounded down
    #[arg(long, value_name = "N", default_value = "1")]
    subsampling: NonZeroUsize,

    /// The frames lost at the edges before subsampling; a Conformer's convolutions lose 3
    #[arg(long, value_name = "N", default_value_t)]
    lost_frames: usize,

    /// The frame shift before subsampling, to convert a manifest's durations to frame counts
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift)]
    frame_shift: Option<f64>,

    /// The CTC topology
    #[arg(long, value_enum, default_value_t)]
    topology: Topology,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each problem: key, problem, detail
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: ReadOptions,

    #[command(flatten)]
    units: Units,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let compiler = units::compiler(&self.units, console)?.topology(self.topology);
        let mut output = job.file(&self.output)?;
        let check = Check::new(&self.transcripts, &self.options)
            .features(self.scp.as_deref())
            .subsampling(Subsampling::by(self.subsampling).losing(self.lost_frames));
        let checked = (self.frame_shift.into_iter().try_fold(check, Check::frame_shift)?)
            .run(&compiler, |fraction| console.progress("checking", fraction, false))?;
        checked.warnings.iter().for_each(|warning| console.warn(warning));
        let written = output.write_with(|out| {
            checked.problems.iter().try_for_each(|problem| problem.write(self.json, &mut *out))?;
            if !self.json {
                writeln!(out, "{checked}")?;
            }
            Result::<()>::Ok(())
        });
        // The report lands though the command fails. A closed pipe, as with `head`, must not hide the exit status.
        let written = written.and_then(|()| output.commit());
        checked.verdict().and(written)
    }
}
