//! The arguments that `loss` and `align` share.

use super::Console;
use super::model::{Listed, ModelHub, ScoreSource, or_model};
use super::units::{self, Units};
use super::utterances::Utterances;
use crate::pipeline::{ScoreGroup, Scorer, Transducer};
use crate::text::Reader;
use crate::{Device, GraphCompiler, ModelKind, Result, Topology, WordScorer};

#[derive(clap::Args)]
#[command(about = None, long_about = None, mut_arg("tokens", or_model))]
pub(super) struct Scores {
    #[command(flatten)]
    source: ScoreSource,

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
    pub(super) fn encoding(&self) -> &'static crate::Encoding {
        self.utterances.options().text_encoding()
    }

    /// The scores, and the compiler for their classes.
    pub(super) fn open(
        &self,
        console: &Console,
        hub: &dyn ModelHub,
    ) -> Result<(Listed, GraphCompiler)> {
        let listed = self.source.list(
            self.utterances.options(),
            hub,
            self.device,
            self.units.tokenizer_options(),
            true,
            console,
        )?;
        if self.topology != Topology::default() {
            listed.expect_ctc("--topology")?;
        }
        let compiler = units::compiler(&listed.units(self.units.clone()), console)?;
        Ok((listed, compiler.topology(self.topology).device(self.device)))
    }

    /// With a `reader`, numbers and abbreviations are spelled out.
    pub(super) fn for_each_group(
        &self,
        (listed, compiler): (Listed, &GraphCompiler),
        reader: Option<&Reader<'_>>,
        console: &Console,
        printed: bool,
        mut work: impl FnMut(&mut ScoreGroup<'_>) -> Result<()>,
    ) -> Result<()> {
        let with_decoder = |model| {
            Transducer::new(
                model,
                WordScorer::new(ModelKind::Transducer, compiler.tokenizer(), None)?,
            )
        };
        let transducer = listed.transducer().map(with_decoder).transpose()?;
        let wanted =
            listed.is_audio().then(|| self.utterances.keys_among(compiler, &listed.keys, reader));
        let wanted = wanted.transpose()?.flatten();
        let matrices =
            listed.score(&|key| wanted.as_ref().is_none_or(|keys| keys.contains(key)), console)?;
        let mut scorer = Scorer::new(compiler, &matrices, self.source.logits, reader, transducer);
        self.utterances.for_each_batch_with(
            compiler,
            Some(&matrices),
            reader,
            console,
            printed,
            |batch| scorer.for_each_group(batch, |warning| console.warn(warning), &mut work),
        )
    }
}
