use std::path::PathBuf;

use clap::Arg;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::cli::model::{ModelHub, ModelName, or_model};
use crate::cli::units::{self, Units};
use crate::cli::{Console, Overwrite, refused};
use crate::pipeline::HlgRecipe;
use crate::pipeline::Job;
use crate::{OnOov, Result};

const NO_OOV: &str = "a decoding graph cannot map OOV words to another symbol; see --on-oov";

/// Build a decoding graph (the WFST HLG) from a lexicon and a language model
///
/// It writes HLG.fst, words.txt and tokens.txt, which sherpa-onnx, kaldi-decoder and WeNet load
/// directly. Without a lexicon, the language model's words are spelled in the units. Without a
/// language model, the graph is a word loop, in which any word may follow any other.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph hlg --tokens tokens.txt --lexicon lexicon.txt --arpa lm.arpa.gz -o graph
  ctcgraph hlg --bpe bpe.model --grammar commands.fst.txt -o graph")]
#[command(mut_arg("tokens", or_model), mut_arg("on_oov", skip_or_error), mut_arg("oov", |arg| refused(arg, NO_OOV)))]
pub(in crate::cli) struct Args {
    /// The directory for HLG.fst, words.txt, tokens.txt and HLG.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    _overwrite: Overwrite,

    #[command(flatten)]
    recipe: HlgRecipe,

    #[command(flatten)]
    units: Units,

    #[command(flatten, next_help_heading = "Units")]
    model: ModelName,
}

/// A decoding graph cannot map an OOV word to another symbol, so only two choices apply.
fn skip_or_error(on_oov: Arg) -> Arg {
    let choices = PossibleValuesParser::new(["skip", "error"]);
    on_oov
        .help("How to handle a language model word that has no pronunciation")
        .value_parser(choices.map(|name| if name == "skip" { OnOov::Skip } else { OnOov::Error }))
        .default_value("skip")
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let units = units::compiler(&self.units.of_model(self.model.folder(hub)?), console)?;
        let directory = job.directory(&self.output)?;
        let graph = self.recipe.build(
            &units,
            |step, fraction| console.progress(step, Some(fraction), false),
            |warning| console.warn(warning),
        )?;
        console.progress(format_args!("writing {} arcs", graph.fsa().num_arcs()), None, false);
        graph.tokens_warning(&self.output).into_iter().for_each(|warning| console.warn(warning));
        graph.write(directory)
    }
}
