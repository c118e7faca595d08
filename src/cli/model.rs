//! The arguments that name scores: files of them, or a model and audio.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::units::Units;
use super::{CliWarning, Console};
use crate::corpus::{AudioFiles, Matrices, ReadOptions, Spooled};
use crate::pipeline::{AcousticModel, AudioScorer, PipelineError, Progress, TransducerModel};
use crate::{Device, ModelUnits, Result, TokenizerOptions, WordSample};

/// Finds and loads the neural networks of `--model`.
pub trait ModelHub {
    /// The folder with the configuration and the tokens of the model `name`.
    ///
    /// # Errors
    /// Fails if there is no such model.
    fn folder(&self, name: &str) -> Result<PathBuf>;

    /// Loads the network, with the adapter of `language` if it has one for each.
    ///
    /// # Errors
    /// Fails if there is no such model or device.
    fn load(
        &self,
        name: &str,
        device: Device,
        language: Option<&str>,
    ) -> Result<Box<dyn AcousticModel>>;
}

/// The Rust program runs no network.
pub(super) struct NoHub;

impl ModelHub for NoHub {
    fn folder(&self, _: &str) -> Result<PathBuf> {
        Err(PipelineError::NoAudioSupport.into())
    }

    fn load(&self, _: &str, _: Device, _: Option<&str>) -> Result<Box<dyn AcousticModel>> {
        Err(PipelineError::NoAudioSupport.into())
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ModelName {
    /// A Transformers model, by its name on the Hugging Face Hub or its folder, in place of --tokens
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
}

/// Lets `--model` stand for `--tokens`.
pub(super) fn or_model(tokens: clap::Arg) -> clap::Arg {
    tokens.required_unless_present("model").conflicts_with("model")
}

impl ModelName {
    pub(super) fn is_given(&self) -> bool {
        self.model.is_some()
    }

    pub(super) fn folder(&self, hub: &dyn ModelHub) -> Result<Option<PathBuf>> {
        let find =
            |name: &str| if Path::new(name).is_dir() { Ok(name.into()) } else { hub.folder(name) };
        self.model.as_deref().map(find).transpose()
    }

    pub(super) fn load(
        &self,
        hub: &dyn ModelHub,
        device: Device,
        options: &TokenizerOptions,
    ) -> Result<(AudioScorer, PathBuf)> {
        let name = self.model.as_deref().unwrap_or_default();
        let (model, folder) = (
            hub.load(name, device, options.named_language())?,
            self.folder(hub)?.unwrap_or_default(),
        );
        // The weights are inputs too.
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|file| ctcgraph_lexicon::opened::note(&file.path().into()));
        Ok((AudioScorer::new(model, ModelUnits::read(&folder, options)?.frame_shift())?, folder))
    }
}

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("model", |arg| arg.requires("audio")))]
pub(super) struct ScoreSource {
    /// The model's output [frames, classes]: an .npy file, a folder of KEY.npy, an .npz file, a Kaldi
    /// archive, or a Kaldi or HTK script
    #[arg(long, value_name = "PATH", required_unless_present_any = ["model", "audio"], conflicts_with_all = ["model", "audio"])]
    emissions: Option<PathBuf>,

    #[command(flatten)]
    model: ModelName,

    /// Run --model on this audio, in place of --emissions: a file, a folder, a wav.scp or a manifest
    #[arg(long, value_name = "PATH", requires = "model")]
    audio: Option<PathBuf>,

    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    #[arg(conflicts_with = "model")]
    #[arg(
        help = "Apply a log-softmax first; false takes the scores as they are [default: logits, \
        probabilities and padding are recognized]"
    )]
    pub(super) logits: Option<bool>,
}

/// Scores that may be yet to compute. That is slow, so a command first checks all else against the keys.
pub(super) struct Listed {
    pub(super) keys: Matrices,
    audio: Option<(AudioFiles, AudioScorer, PathBuf)>,
}

impl ScoreSource {
    pub(super) fn list(
        &self,
        options: &ReadOptions,
        hub: &dyn ModelHub,
        device: Device,
        units: &TokenizerOptions,
        keys_are_fields: bool,
        console: &Console,
    ) -> Result<Listed> {
        let Some(path) = &self.audio else {
            return Ok(Listed {
                keys: Matrices::open(self.emissions.clone().unwrap_or_default(), options)?,
                audio: None,
            });
        };
        let mut files = open_audio(path, options, console)?;
        if keys_are_fields {
            files.fit_keys_to_fields();
        }
        let keys = files.matrices(|_| Some(Spooled::default()))?;
        let (scorer, folder) = self.model.load(hub, device, units)?;
        Ok(Listed { keys, audio: Some((files, scorer, folder)) })
    }
}

impl Listed {
    pub(super) fn is_audio(&self) -> bool {
        self.audio.is_some()
    }

    pub(super) fn transducer(&self) -> Option<Arc<dyn TransducerModel>> {
        self.audio.as_ref()?.1.transducer()
    }

    /// Refuses a transducer, which `job` cannot use.
    pub(super) fn expect_ctc(&self, job: &'static str) -> Result<(), PipelineError> {
        self.transducer().map_or(Ok(()), |_| Err(PipelineError::NeedsCtc(job)))
    }

    /// That of the model, if one is run.
    pub(super) fn frame_shift(&self) -> Option<f64> {
        self.audio.as_ref().map(|(_, scorer, _)| scorer.frame_shift())
    }

    pub(super) fn units(&self, units: Units) -> Units {
        units
            .columns(self.keys.columns())
            .of_model(self.audio.as_ref().map(|(.., folder)| folder.clone()))
    }

    /// Runs any model on the audio whose keys are `wanted`, and frees it.
    pub(super) fn score(
        self,
        wanted: &dyn Fn(&str) -> bool,
        console: &Console,
    ) -> Result<Matrices> {
        match self.audio {
            Some((files, scorer, _)) => {
                scorer.spool(&files, wanted, &|progress| report(progress, console))
            }
            None => Ok(self.keys),
        }
    }
}

pub(super) fn open_audio(
    path: &Path,
    options: &ReadOptions,
    console: &Console,
) -> Result<AudioFiles> {
    let files = AudioFiles::open(path, options)?;
    let passed_over = WordSample::of(files.passed_over.iter().map(String::as_str));
    passed_over.into_iter().for_each(|names| console.warn(CliWarning::NotAudio(names)));
    Ok(files)
}

pub(super) fn report(progress: Progress, console: &Console) {
    match progress {
        Progress::Done(fraction) => console.progress("running the model", Some(fraction), false),
        Progress::Skipped(error) => console.skip(error),
    }
}
