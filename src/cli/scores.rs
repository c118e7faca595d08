//! The arguments that `loss` and `align` share.

use std::path::PathBuf;

use super::Console;
use super::units::{self, Units};
use super::utterances::Utterances;
use crate::corpus::Matrices;
use crate::pipeline::{ScoreGroup, Scorer};
use crate::{Device, GraphCompiler, Result, Topology};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Scores {
    /// Log-probabilities [frames, classes]: a folder of KEY.npy, an .npz file, a Kaldi archive, or
    /// a script
    #[arg(long, value_name = "PATH")]
    emissions: PathBuf,

    /// The scores are logits: apply a log-softmax first
    #[arg(long)]
    logits: bool,

    /// The CTC topology
    #[arg(long, value_enum, default_value_t)]
    topology: Topology,

    /// Where the work is done: cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,

    #[command(flatten)]
    units: Units,

    #[command(flatten)]
    utterances: Utterances,
}

impl Scores {
    pub(super) fn compiler(&self, console: &Console) -> Result<GraphCompiler> {
        Ok(units::compiler(&self.units, console)?.topology(self.topology).device(self.device))
    }

    pub(super) fn for_each_group(
        &self,
        compiler: &GraphCompiler,
        console: &Console,
        printed: bool,
        mut work: impl FnMut(&mut ScoreGroup<'_>) -> Result<()>,
    ) -> Result<()> {
        let matrices = Matrices::open(&self.emissions, self.utterances.options())?;
        let mut scorer = Scorer::new(compiler, &matrices, self.logits);
        self.utterances.for_each_batch_with(compiler, &matrices, console, printed, |batch| {
            scorer.for_each_group(batch, |warning| console.warn(warning), &mut work)
        })
    }
}
