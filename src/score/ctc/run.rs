//! Running a [`Criterion`], on the CPU or on a GPU.

use super::cpu::Posteriors;
use super::criterion::{Criterion, Reduction, Supervision};
use super::cuda::{CudaStep, Uploaded};
use super::unchecked::clamp_lengths;
use super::{Loss, State, cpu};
use crate::score::trellis::batch::Batch;
use crate::score::{CudaEmissions, Emissions};
use crate::{Device, Float, Result, Topology};

impl Criterion<'_> {
    /// Plans the loss of scores on a GPU. It queues nothing on their stream.
    ///
    /// # Errors
    /// Fails if the number of graphs, targets or lengths does not match the batch, if unchecked
    /// targets have the wrong shape or an invalid blank id, if the batch is too large for a GPU, or
    /// if uploading the graphs fails. With validation, an out-of-range label or an ε cycle is an
    /// error too.
    pub fn cuda_step<F: Float>(&self, emissions: &CudaEmissions<F>) -> Result<CudaStep<F>> {
        self.check_counts(&emissions.shape)?;
        CudaStep::new(self, emissions)
    }

    /// The loss of scores in host memory. The work is done on the device of the graphs.
    ///
    /// # Errors
    /// Fails as [`loss`](crate::loss) does, except that labels and ε cycles are checked only with
    /// validation. Also fails if the number of targets or lengths does not match the batch, or if
    /// unchecked input is on a GPU or has the wrong shape or an invalid blank id.
    pub fn loss<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Loss<F>> {
        self.check_counts(&emissions.shape)?;
        let mut invalid = vec![false; emissions.lengths().len()];
        let lengths = match self.lengths {
            Some(lengths) => clamp_lengths(lengths.on_host()?, emissions.lengths(), &mut invalid),
            None => emissions.lengths().to_vec(),
        };
        let scored = &emissions.clone().with_lengths(&lengths)?;
        let on_cpu = |targets, invalid| {
            let batch = Batch::of_chains(targets, Topology::Standard, &scored.shape);
            self.run_on_cpu(batch, scored, invalid).map(|results| (results, Some(targets)))
        };
        let resolved;
        let ((mut values, state), targets) = match self.supervision {
            Supervision::Targets(targets) => on_cpu(targets, invalid)?,
            Supervision::Unchecked(targets) => {
                resolved = targets.resolve(&mut invalid)?;
                on_cpu(&resolved, invalid)?
            }
            Supervision::Graphs(graphs) => {
                let results = match graphs.device() {
                    Device::Cpu => {
                        self.run_on_cpu(Batch::new(graphs, &scored.shape)?, scored, invalid)?
                    }
                    Device::Cuda(ordinal) => {
                        let (values, uploaded) = Uploaded::run(ordinal, *self, emissions)?;
                        (values, State::Cuda(uploaded.into()))
                    }
                };
                (results, graphs.token_chains().map(|(_, targets)| targets))
            }
        };
        if self.zero_infinity {
            values.iter_mut().filter(|loss| **loss == f64::INFINITY).for_each(|loss| *loss = 0.0);
        }
        let divisors = self.divisors(targets, values.len());
        if let Some(divisors) = &divisors {
            let empty = if self.reduction == Reduction::Mean { f64::NAN } else { 0.0 };
            let terms = values.iter().zip(divisors).map(|(loss, divisor)| loss / divisor);
            values = vec![terms.reduce(|sum, term| sum + term).unwrap_or(empty)];
        }
        let state = if self.options.gradient { state } else { State::NoGradient };
        Ok(Loss { values, shape: emissions.shape.clone(), lengths, divisors, state })
    }

    fn run_on_cpu<F: Float>(
        &self,
        mut batch: Batch<'_>,
        emissions: &Emissions<'_, F>,
        mut invalid: Vec<bool>,
    ) -> Result<(Vec<f64>, State<F>)> {
        if !self.validates() {
            batch.mask_invalid_graphs(&mut invalid);
        }
        let results = cpu::run(&batch, emissions, self.options)?.into_iter().zip(invalid);
        let (values, posteriors) = results
            .map(|(result, invalid)| if invalid { (f64::NAN, Posteriors::Invalid) } else { result })
            .unzip();
        Ok((values, State::Cpu(posteriors)))
    }
}
