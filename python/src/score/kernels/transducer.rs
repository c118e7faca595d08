//! The steps that work on a batch of transducer grids.

use ctcgraph::kernels::{
    ArcGradients, Batch, CheckJob, Grids, HiddenJob, IntegerTensor, Joiner, JoinerJob, Layer,
    Queue, RangesJob, RecursionJob, RnntType, Rows, ScoreType, Side, SimpleJob, SimpleJoiner,
    TdtJob,
};
use ctcgraph::{ErrorKind, ScoreError};
use pyo3::exceptions::PyIndexError;
use pyo3::intern;
use pyo3::prelude::*;

use super::checked::{Claim, Kind};
use super::run;
use crate::convert::{choice, durations};
use crate::error::OrRaise;
use crate::score::tensor::{Dense, Place, Stored, Strided, addresses, arcs, integers};
use crate::work::brief;

/// The boundary, or else the numbers of symbols and of frames, and then the symbols and the ranges.
type Integers<'py> = [Option<Bound<'py, PyAny>>; 5];
/// The gradients of the arcs, and their weights with a stride and a scale, and FastEmit's λ.
type OfArcs = ([Dense; 2], Dense, usize, f64, f64);

fn gradients(of_arcs: Option<&OfArcs>) -> ArcGradients {
    of_arcs.map_or_else(ArcGradients::default, |(pair, weights, weight_stride, scale, fastemit)| {
        ArcGradients {
            arcs: arcs(pair),
            weights: weights.address,
            weight_stride: *weight_stride,
            scale: (*scale).into(),
            fastemit: (*fastemit).into(),
        }
    })
}

/// Grids on a device, with the tensor that holds their checked integers.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Transducer {
    queue: Queue,
    batch: Batch,
    is_regular: bool,
}

#[pymethods]
impl Transducer {
    #[new]
    fn new(
        targets: &Bound<'_, PyAny>,
        sizes: [usize; 3],
        rnnt_type: &str,
        delay_penalty: f64,
    ) -> PyResult<Self> {
        let rnnt_type = choice("rnnt_type", rnnt_type)?;
        let (place, targets) = (targets.extract::<Place>()?, targets.extract::<Dense>()?);
        let batch =
            Batch { grids: Grids::new(sizes, rnnt_type, delay_penalty), address: targets.address };
        Ok(Self { queue: place.0, batch, is_regular: rnnt_type == RnntType::Regular })
    }

    /// Writes the targets from `placed`, which are `given` on this device and as int32 or int64. Gives
    /// the least width of ranges, unless a CUDA graph is being captured.
    fn check(
        &self,
        py: Python<'_>,
        given: Integers<'_>,
        placed: Integers<'_>,
        width: usize,
        classes: usize,
        forbidden_symbol: i64,
        keeps_whole_grids: bool,
    ) -> PyResult<Option<usize>> {
        let job = self.check_job(&placed, width, classes, forbidden_symbol, keeps_whole_grids)?;
        brief(py, || unsafe { job.run(self.queue) })?;
        if self.queue.is_capturing().or_raise(py)? {
            return Ok(None);
        }
        let [corners @ .., symbols, ranges] = &given;
        let sizes = self.batch.grids.sizes().map(|size| size as i64);
        let has_corners = corners.each_ref().map(|each| each.is_some().into());
        let boundaries = Claim {
            kind: Kind::Boundaries,
            tensors: corners.iter().flatten().collect(),
            sizes: [&sizes[..], &has_corners, &[self.is_regular.into()]].concat(),
        };
        let symbols = symbols.as_ref().map(|symbols| Claim {
            kind: Kind::Symbols,
            tensors: [&boundaries.tensors[..], &[symbols]].concat(),
            sizes: vec![classes as i64, forbidden_symbol],
        });
        let claims = [Some(boundaries), symbols, ranges.as_ref().map(|ranges| self.claim(ranges))];
        let recalled: Option<Vec<_>> = claims.iter().flatten().map(Claim::recall).collect();
        if let Some(recalled) = recalled.filter(|_| self.queue.is_on_gpu()) {
            return Ok(Some(recalled[0]));
        }
        let least_width = brief(py, || unsafe { job.verdict(self.queue) })?;
        claims.into_iter().flatten().try_for_each(|claim| claim.remember(least_width))?;
        Ok(Some(least_width))
    }

    /// Checks only that ranges name nodes, in any order.
    fn check_picks<'py>(
        &self,
        given: &Bound<'py, PyAny>,
        placed: Bound<'py, PyAny>,
        width: usize,
    ) -> PyResult<()> {
        let (py, queue, claim) = (given.py(), self.queue, self.claim(given));
        if queue.is_on_gpu() && (queue.is_capturing().or_raise(py)? || claim.recall().is_some()) {
            return Ok(());
        }
        let job = self.check_job(&[None, None, None, None, Some(placed)], width, 1, -1, false)?;
        let Err(error) = py.detach(|| unsafe { job.run(queue).and_then(|()| job.verdict(queue)) })
        else {
            return claim.remember(0);
        };
        match error.kind() {
            ErrorKind::Score(ScoreError::RangeWithGap { .. }) => Ok(()),
            ErrorKind::Score(ScoreError::RangeOutside { .. }) => {
                Err(PyIndexError::new_err(error.to_string()))
            }
            _ => Err(error).or_raise(py),
        }
    }

    /// With `are_valid`, the ranges count as checked from here on.
    fn write_ranges(
        &self,
        real: Stored,
        posteriors: [Dense; 2],
        width: usize,
        ranges: &Bound<'_, PyAny>,
        are_valid: bool,
    ) -> PyResult<()> {
        let address = ranges.extract::<Dense>()?.address;
        let job =
            RangesJob { batch: self.batch, posteriors: arcs(&posteriors), width, ranges: address };
        run(ranges.py(), self.queue, || unsafe { job.run(self.queue, real.0) })?;
        if are_valid { self.claim(ranges).remember(0) } else { Ok(()) }
    }

    /// `tdt` is the durations, sigma, and their logits, gradient and workspace.
    #[pyo3(signature = (real, scores, totals, posteriors, scale, tdt = None))]
    fn recursion(
        &self,
        py: Python<'_>,
        real: Stored,
        scores: [Dense; 2],
        totals: Dense,
        posteriors: [Dense; 2],
        scale: f64,
        tdt: Option<(Bound<'_, PyAny>, f64, [Dense; 3])>,
    ) -> PyResult<()> {
        let (batch, scores, posteriors) = (self.batch, arcs(&scores), arcs(&posteriors));
        let recursion =
            RecursionJob { batch, scores, totals: totals.address, posteriors, scale: scale.into() };
        let Some((frames, sigma, tensors)) = &tdt else {
            return run(py, self.queue, || unsafe { recursion.run(self.queue, real.0) });
        };
        let (durations, [logits, gradient, workspace]) = (durations(frames)?, addresses(tensors));
        let job =
            TdtJob { recursion, durations, sigma: (*sigma).into(), logits, gradient, workspace };
        run(py, self.queue, || unsafe { job.run(self.queue, real.0) })
    }

    /// Summarizes the rows of `logits`, and writes any `scores`. Given `of_arcs`, it writes their
    /// `gradient` instead. `joiner` is the width, the classes, the blank and the normalization.
    #[pyo3(signature = (stored, joiner, logits, summaries, *, nodes = None, scores = None, of_arcs = None, gradient = None, clamp = 0.0))]
    fn joiner(
        &self,
        py: Python<'_>,
        stored: Stored,
        joiner: (usize, usize, usize, String),
        logits: Strided,
        summaries: Dense,
        nodes: Option<Dense>,
        scores: Option<[Dense; 2]>,
        of_arcs: Option<OfArcs>,
        gradient: Option<Strided>,
        clamp: f64,
    ) -> PyResult<()> {
        let ((width, classes, blank, normalization), gradient) = (joiner, gradient.as_ref());
        let job = JoinerJob {
            batch: self.batch,
            joiner: Joiner {
                width,
                classes,
                blank,
                normalization: choice("normalization", &normalization)?,
            },
            rows: Rows {
                len: logits.rows,
                stride: logits.stride,
                gradient_stride: gradient.map_or(classes, |it| it.stride),
                nodes: nodes.as_ref().map_or(0, |it| it.address),
            },
            logits: logits.address,
            summaries: summaries.address,
            scores: scores.as_ref().map(arcs).unwrap_or_default(),
            of_arcs: gradients(of_arcs.as_ref()),
            gradient: gradient.map_or(0, |it| it.address),
            clamp: clamp.into(),
        };
        let first =
            if of_arcs.is_some() { JoinerJob::write_gradient } else { JoinerJob::summarize };
        run(py, self.queue, || unsafe {
            first(&job, self.queue, stored.0)?;
            scores.iter().try_for_each(|_| job.write_scores(self.queue, stored.0))
        })
    }

    /// Writes the `rows` of `nodes` or, on the way back, adds what their gradient gives. `layer` is the
    /// activation and the dropout, and `inputs` the encoder's and the predictor's outputs and the seed.
    /// `backward` is the ranks and the gradients of those outputs.
    #[pyo3(signature = (layer, inputs, nodes, rows, backward = None))]
    fn hidden(
        &self,
        layer: (String, f64),
        inputs: [Dense; 3],
        nodes: Dense,
        rows: &Bound<'_, PyAny>,
        backward: Option<[Dense; 3]>,
    ) -> PyResult<()> {
        let (py, hidden) = (rows.py(), rows.extract::<Dense>()?);
        let Stored(stored) = rows.getattr(intern!(py, "dtype"))?.extract()?;
        let [rows, units] = rows.getattr(intern!(py, "shape"))?.extract()?;
        let ([encoder, predictor, seed], [ranks, gradients @ ..]) =
            (addresses(&inputs), backward.as_ref().map_or([0; 3], addresses));
        let job = HiddenJob {
            layer: Layer::new(
                self.batch.grids.sizes(),
                units,
                choice("activation", &layer.0)?,
                layer.1,
            ),
            seed,
            inputs: [encoder, predictor],
            rows,
            nodes: nodes.address,
            hidden: hidden.address,
            ranks,
            gradients,
        };
        let step = if backward.is_some() { HiddenJob::add_gradients } else { HiddenJob::write };
        run(py, self.queue, || unsafe { step(&job, self.queue, stored) })
    }

    /// Runs the step of that number, from 1. `joiner` is the classes, the blank and the two scales.
    /// Each side has its logits, probabilities, summaries and gradient. `tensors` are the unigram,
    /// the sums, the shares and the unigram's gradient.
    #[pyo3(signature = (step, real, joiner, sides, tensors, scores, of_arcs = None))]
    fn simple(
        &self,
        py: Python<'_>,
        step: usize,
        real: Stored,
        joiner: (usize, usize, f64, f64),
        sides: [[Dense; 4]; 2],
        tensors: [Dense; 4],
        scores: [Dense; 2],
        of_arcs: Option<OfArcs>,
    ) -> PyResult<()> {
        type Step = unsafe fn(&SimpleJob, Queue, ScoreType) -> ctcgraph::Result<()>;
        const STEPS: [Step; 4] = [
            SimpleJob::write_probabilities,
            SimpleJob::write_scores,
            SimpleJob::write_shares,
            SimpleJob::write_gradient,
        ];
        let ((classes, blank, lm_only, am_only), [_, symbols, _]) =
            (joiner, self.batch.grids.sizes());
        let [lm, am] = sides.each_ref().map(|side| {
            let [logits, probabilities, summaries, gradient] = addresses(side);
            Side { logits, probabilities, summaries, gradient }
        });
        let [unigram, sums, shares, of_unigram] = addresses(&tensors);
        let job = SimpleJob {
            batch: self.batch,
            joiner: SimpleJoiner::new(symbols, classes, blank, [lm_only, am_only], real.0),
            lm,
            am,
            unigram,
            sums,
            scores: arcs(&scores),
            of_arcs: gradients(of_arcs.as_ref()),
            shares,
            of_unigram,
        };
        run(py, self.queue, || unsafe { STEPS[step - 1](&job, self.queue, real.0) })
    }
}

impl Transducer {
    fn claim<'a, 'py>(&self, ranges: &'a Bound<'py, PyAny>) -> Claim<'a, 'py> {
        let [_, symbols, _] = self.batch.grids.sizes();
        Claim { kind: Kind::Ranges, tensors: vec![ranges], sizes: vec![symbols as i64] }
    }

    fn check_job(
        &self,
        [boundary, symbol_counts, frame_counts, symbols, ranges]: &Integers<'_>,
        width: usize,
        classes: usize,
        forbidden_symbol: i64,
        keeps_whole_grids: bool,
    ) -> PyResult<CheckJob> {
        let view = |tensor: &Option<_>| integers(tensor.as_ref());
        let corners = match view(boundary)? {
            none @ IntegerTensor { address: 0, .. } => {
                [none, none, view(symbol_counts)?, view(frame_counts)?]
            }
            rows => std::array::from_fn(|column| rows.column(column)),
        };
        Ok(CheckJob {
            batch: self.batch,
            corners,
            symbols: view(symbols)?,
            ranges: view(ranges)?,
            width,
            classes,
            forbidden_symbol,
            keeps_whole_grids: keeps_whole_grids.into(),
        })
    }
}
