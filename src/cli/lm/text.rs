//! The arguments that say how a language model's text is read.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::model::{ModelHub, ModelName, or_model};
use crate::cli::units::{self, Units};
use crate::cli::{Console, NO_SCRIPT, refused};
use crate::corpus::ReadOptions;
use crate::pipeline::{PipelineError, TakeLine, TextFiles};
use crate::{LmText, Result, Split};

const NO_OOV: &str = "a word that cannot be spelled is left out, with its n-grams";
const NO_SILENCE: &str = "a text has no silence";

#[derive(clap::Args)]
#[group(skip)]
#[command(about = None, long_about = None, mut_args = adapt)]
pub(super) struct TextArgs {
    /// The text has keys: it is Kaldi `text`, an HTK MLF, a JSON manifest, or a folder of .lab files
    #[arg(long, help_heading = "Text")]
    transcripts: bool,

    /// With units: where sentences end [default: auto]
    #[arg(long, value_enum, value_name = "HOW", help_heading = "Text")]
    split: Option<Split>,

    /// With units: whether the model is over words, or over pieces, letters or phones [default: word,
    /// unless neither the units nor the text have spaces]
    #[arg(long = "lm-unit", value_name = "UNIT", help_heading = "Text")]
    #[arg(value_parser = PossibleValuesParser::new(["word", "token"]).map(|unit| unit == "token"))]
    counts_tokens: Option<bool>,

    #[command(flatten, next_help_heading = "Text")]
    pub(super) options: ReadOptions,

    #[command(flatten)]
    units: Units,

    #[command(flatten, next_help_heading = "Units")]
    model: ModelName,
}

fn adapt(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        // Each command has one of these, so the units are optional.
        "encoding" => arg
            .help("The encoding of the text and of any model that is read, such as gbk or latin1"),
        "tokens" => or_model(arg).required_unless_present_any(["output", "text"]),
        "oov" | "on_oov" => refused(arg, NO_OOV),
        "silence" | "silence_prob" => refused(arg, NO_SILENCE),
        "scp_dialect" => refused(arg, NO_SCRIPT),
        "keys" | "level" => arg.requires("transcripts"),
        _ => arg,
    }
}

impl TextArgs {
    pub(super) fn is_default(&self) -> bool {
        !self.transcripts
            && !self.needs_units()
            && self.units == Units::default()
            && !self.model.is_given()
    }

    fn needs_units(&self) -> bool {
        self.split.is_some() || self.counts_tokens.is_some()
    }

    pub(super) fn how(&self, console: &Console, hub: &dyn ModelHub) -> Result<LmText> {
        let units = self.units.clone().of_model(self.model.folder(hub)?);
        if units == Units::default() && self.needs_units() {
            let flag = if self.split.is_some() { "--split" } else { "--lm-unit" };
            return Err(
                PipelineError::NeedlessFlag { flag, needs: "units, such as --tokens" }.into()
            );
        } else if units == Units::default() {
            return Ok(LmText::default());
        }
        let how = LmText::written_by(units::compiler(&units, console)?.tokenizer());
        Ok(self
            .counts_tokens
            .into_iter()
            .fold(how, LmText::tokens)
            .split(self.split.unwrap_or_default()))
    }

    pub(super) fn read(
        &self,
        paths: &[PathBuf],
        console: &Console,
        take: &mut TakeLine<'_>,
    ) -> Result<()> {
        TextFiles { paths, are_transcripts: self.transcripts, options: &self.options }
            .for_each_line(
                take,
                |fraction| console.progress("reading the text", fraction, false),
                |warning| console.warn(warning),
            )
    }
}
