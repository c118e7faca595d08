use std::path::PathBuf;

use crate::Result;
use crate::cli::Console;
use crate::cli::units::Units;
use crate::pipeline::{HlgRecipe, OutputDir};

/// Build a decoding graph from a lexicon and a language model
///
/// It writes HLG.fst and words.txt, which sherpa-onnx, kaldi-decoder and WeNet load as they are.
/// With no lexicon, the model's words are spelled in the units. With no model, any word may follow
/// any.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph hlg --tokens tokens.txt --lexicon lexicon.txt --arpa lm.arpa.gz -o graph
  ctcgraph hlg --bpe bpe.model --grammar commands.fst.txt -o graph")]
pub(in crate::cli) struct Args {
    /// The directory for HLG.fst, words.txt and HLG.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    recipe: HlgRecipe,

    #[command(flatten)]
    units: Units,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        let units = self.units.compiler()?;
        let directory = OutputDir::create(&self.output)?;
        let graph = self.recipe.build(
            &units,
            |step, share| console.progress(step, Some(share), false),
            |warning| console.warn(warning),
        )?;
        console.progress(format_args!("writing {} arcs", graph.fsa().num_arcs()), None, false);
        graph.write(directory)
    }
}
