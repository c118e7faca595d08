//! The arguments that `loss` and `align` share.

use std::path::PathBuf;

use super::Console;
use super::units::{self, Units};
use super::utterances::Utterances;
use crate::corpus::Matrices;
use crate::pipeline::{ScoreGroup, Scorer};
use crate::{Device, GraphCompiler, Result, Topology};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ScoreKind {
    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    #[arg(
        help = "Apply a log-softmax first; false takes the scores as they are [default: logits, \
        probabilities and padding are recognized]"
    )]
    pub(super) logits: Option<bool>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Scores {
    /// The model's output [frames, classes]: a folder of KEY.npy, an .npz file, a Kaldi archive, or a
    /// script
    #[arg(long, value_name = "PATH")]
    emissions: PathBuf,

    #[command(flatten)]
    kind: ScoreKind,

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
    /// The scores, and the compiler for their classes.
    pub(super) fn open(&self, console: &Console) -> Result<(Matrices, GraphCompiler)> {
        let matrices = Matrices::open(&self.emissions, self.utterances.options())?;
        let compiler = units::compiler(&self.units.clone().columns(matrices.columns()), console)?;
        Ok((matrices, compiler.topology(self.topology).device(self.device)))
    }

    pub(super) fn for_each_group(
        &self,
        (matrices, compiler): &(Matrices, GraphCompiler),
        console: &Console,
        printed: bool,
        mut work: impl FnMut(&mut ScoreGroup<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut scorer = Scorer::new(compiler, matrices, self.kind.logits);
        self.utterances.for_each_batch_with(compiler, matrices, console, printed, |batch| {
            scorer.for_each_group(batch, |warning| console.warn(warning), &mut work)
        })
    }
}
