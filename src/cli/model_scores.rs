use std::path::PathBuf;

use super::model::{ModelHub, ModelName, open_audio, report};
use super::{Console, Overwrite};
use crate::corpus::{ReadOptions, Spooled};
use crate::pipeline::{Job, PipelineError};
use crate::{Device, Result, TokenizerOptions};

/// Run a model on audio, and keep its log-probabilities for --emissions
///
/// It writes KEY.npy, of frames by classes, for each recording.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph scores --model facebook/wav2vec2-base-960h --audio clips -o scores"
)]
#[command(mut_arg("model", |arg| arg.required(true)))]
pub(super) struct Args {
    #[command(flatten)]
    model: ModelName,

    /// A file, a folder, a wav.scp or a manifest
    #[arg(long, value_name = "PATH")]
    audio: PathBuf,

    /// The directory to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Where the model runs: cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,

    /// The language of a model that has an adapter for each, such as MMS
    #[arg(long, value_name = "CODE")]
    language: Option<String>,

    #[command(flatten)]
    _overwrite: Overwrite,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let files = open_audio(&self.audio, &ReadOptions::default(), console)?;
        // This finds any key that is repeated.
        files.matrices(|_| Some(Spooled::default()))?;
        let options =
            self.language.iter().fold(TokenizerOptions::default(), TokenizerOptions::language);
        let ((scorer, _), directory) =
            (self.model.load(hub, self.device, &options)?, job.directory(&self.output)?);
        if scorer.transducer().is_some() {
            return Err(PipelineError::NeedsCtc("scores").into());
        }
        scorer.for_each(
            &files,
            &|_| true,
            &|progress| report(progress, console),
            &mut |at, scores| {
                directory
                    .write_with(&files.entries[at].key, "npy", |out| scores.write_npy(out))
                    .map(drop)
            },
        )?;
        directory.close();
        Ok(())
    }
}
