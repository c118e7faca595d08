//! The forward-backward algorithm of a token-and-duration transducer, with one thread for each
//! utterance.
//!
//! A *step* is an anti-diagonal, and SIMD lanes take its neighbouring symbols. The first pass goes from
//! the end, and records each arc's share of the paths from its node. The second divides the
//! posteriors of the nodes by those shares.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::Result;
use crate::score::transducer::batch::{Boundary, Targets};
use crate::score::transducer::durations::Durations;
use crate::score::transducer::grids::{Arcs, Grids};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::scaled::{Scaled, ScaledVec, flush};
use crate::simd::vector::{lanes, load, splat, store, vectorize};
use crate::threads::check_interrupt_at;

/// The scores of the arcs, and the logits of the durations.
type Inputs<'a, F> = (Arcs<&'a [F]>, &'a [F]);
/// The posteriors of the arcs, and the gradient of the loss by those logits.
type Outputs<'a, F> = (Arcs<&'a mut [F]>, &'a mut [F]);

#[derive(Clone, Copy)]
pub(crate) struct Tdt<'a> {
    pub(crate) durations: &'a Durations,
    pub(crate) sigma: f64,
}

impl Tdt<'_> {
    /// Gives the log of the sum over each utterance's paths.
    pub(crate) fn run<F: Real>(
        self,
        Targets { grids, boundaries, .. }: Targets<'_>,
        (scores, logits): Inputs<'_, F>,
        outputs: Option<Outputs<'_, F>>,
    ) -> Result<Vec<f64>> {
        let (level, len) =
            (instruction_set()?, grids.arcs().blanks * self.durations.frames().len());
        let mut each = outputs.map(|(posteriors, mut gradient)| {
            grids
                .split(posteriors)
                .map_while(move |own| Some((own, gradient.split_off_mut(..len)?)))
        });
        let jobs: Vec<_> =
            boundaries.iter().map(|it| (it, each.as_mut().and_then(Iterator::next))).collect();
        let run_one = |(utterance, (boundary, outputs))| {
            let inputs = (grids.utterance(scores, utterance), &logits[utterance * len..][..len]);
            dispatch!(level, simd => Grid::new(simd, self, grids, boundary).run(inputs, outputs))
        };
        Ok(jobs.into_par_iter().enumerate().with_max_len(1).map(run_one).collect())
    }
}

/// The part of an utterance's grid inside its boundary.
struct Grid<'a, S> {
    simd: S,
    grids: Grids,
    boundary: &'a Boundary,
    durations: &'a [u16],
    sigma: f64,
    /// The lanes of a step, with padding.
    width: usize,
    /// The step of the node that ends every path.
    end: usize,
    /// No arc goes further than one less than so many steps.
    reach: usize,
}

/// A step's record has these rows for each duration.
const BLANK_SHARE: usize = 0;
const TOKEN_SHARE: usize = 1;
const PROBABILITY: usize = 2;
const RECORD_ROWS: usize = 3;

impl<'a, S: Simd> Grid<'a, S> {
    #[inline(always)]
    fn new(
        simd: S,
        Tdt { durations, sigma }: Tdt<'a>,
        grids: Grids,
        boundary: &'a Boundary,
    ) -> Self {
        let end = boundary.frames().end + boundary.symbols().end;
        let width = boundary.nodes().end.next_multiple_of(lanes::<S, f64>());
        let reach = durations.longest().min(end) + 2;
        Self { simd, grids, boundary, durations: durations.frames(), sigma, width, end, reach }
    }

    #[inline(always)]
    fn symbols_of(&self, step: usize) -> Range<usize> {
        (step + 1).saturating_sub(self.boundary.frames().end)
            ..self.boundary.nodes().end.min(step + 1)
    }

    /// The positions of a node's durations among the logits.
    #[inline(always)]
    fn logits_of(&self, symbol: usize, frame: usize) -> Range<usize> {
        let first = (frame * (self.grids.symbols + 1) + symbol) * self.durations.len();
        first..first + self.durations.len()
    }

    #[inline(always)]
    fn record_len(&self) -> usize {
        RECORD_ROWS * self.durations.len() * self.width
    }

    #[inline(always)]
    fn in_record(&self, duration: usize, row: usize, lane: usize) -> usize {
        (duration * RECORD_ROWS + row) * self.width + lane
    }

    #[inline(always)]
    fn run<F: Real>(&self, inputs: Inputs<'_, F>, outputs: Option<Outputs<'_, F>>) -> f64 {
        let mut records =
            vec![0.0; if outputs.is_some() { self.end } else { 1 } * self.record_len()];
        let total = match self.boundary.fault {
            0 => vectorize!(self.simd, self.sum_paths(inputs, &mut records)),
            _ => f64::NAN,
        };
        let Some((posteriors, gradient)) = outputs else { return total };
        let elsewhere = F::of(if total.is_nan() { f64::NAN } else { 0.0 });
        posteriors.tokens.fill(elsewhere);
        posteriors.blanks.fill(elsewhere);
        gradient.fill(if self.boundary.fault == 0 { F::default() } else { elsewhere });
        if total > f64::NEG_INFINITY {
            vectorize!(self.simd, self.write_posteriors(&mut records, (posteriors, gradient)));
        } else {
            let last = self.boundary.symbols().end;
            for frame in self.boundary.frames() {
                gradient[self.logits_of(0, frame).start..self.logits_of(last, frame).end]
                    .fill(elsewhere);
            }
        }
        total
    }

    /// Copies the scores of a step into rows, with the logits in its `record`. Says whether all are usable.
    #[inline(always)]
    fn gather<F: Real>(
        &self,
        step: usize,
        (scores, logits): Inputs<'_, F>,
        rows: Arcs<&mut [f64]>,
        record: &mut [f64],
    ) -> bool {
        rows.tokens.fill(f64::NEG_INFINITY);
        rows.blanks.fill(f64::NEG_INFINITY);
        let mut is_valid = true;
        for symbol in self.symbols_of(step) {
            let frame = step - symbol;
            rows.blanks[symbol] =
                scores.blanks[self.grids.blank_arc(symbol, frame)].wide() - self.sigma;
            if symbol < self.boundary.symbols().end {
                rows.tokens[symbol] =
                    scores.tokens[self.grids.token_arc(symbol, frame)].wide() - self.sigma;
            }
            let logits = &logits[self.logits_of(symbol, frame)];
            let peak = logits.iter().fold(f64::NEG_INFINITY, |peak, logit| peak.max(logit.wide()));
            for (duration, logit) in logits.iter().enumerate() {
                record[self.in_record(duration, PROBABILITY, symbol)] = logit.wide() - peak;
                is_valid &= logit.wide() - peak <= 0.0;
            }
            is_valid &= rows.blanks[symbol] < f64::INFINITY && rows.tokens[symbol] < f64::INFINITY;
        }
        is_valid
    }

    /// `records` has one for each step, or one for all.
    #[inline(always)]
    fn sum_paths<F: Real>(&self, inputs: Inputs<'_, F>, records: &mut [f64]) -> f64 {
        let Self { simd, width, end, reach, .. } = *self;
        let (zero, exact) = (Scaled::<S, f64>::zero(simd), splat::<S, f64>(simd, 0.0));
        // For the nodes of the last steps, the sums over the paths from there.
        let mut betas = vec![ScaledVec::zeros(width + 1); reach];
        betas[end % reach].set_log(self.boundary.symbols().end, 0.0);
        let mut rows = Arcs { tokens: vec![0.0; width], blanks: vec![0.0; width] };
        let mut terms = vec![[zero; RECORD_ROWS]; self.durations.len()];
        for step in (0..end).rev() {
            check_interrupt_at(step * 64);
            let start = step * self.record_len() % records.len();
            let record = &mut records[start..][..self.record_len()];
            if !self.gather(step, inputs, rows.as_mut(), record) {
                return f64::NAN;
            }
            for at in (0..width).step_by(lanes::<S, f64>()) {
                let blank = Scaled::exp(load(simd, &rows.blanks, at), exact);
                let token = Scaled::exp(load(simd, &rows.tokens, at), exact);
                let (mut normalizer, mut larger) = (exact, zero.exponent);
                for (duration, (terms, &frames)) in terms.iter_mut().zip(self.durations).enumerate()
                {
                    let own = Scaled::exp(
                        load(simd, record, self.in_record(duration, PROBABILITY, at)),
                        exact,
                    );
                    let to = step + usize::from(frames);
                    // A blank takes at least a frame, and only a blank may end a path.
                    *terms = [zero, zero, own];
                    if step < to && to <= end {
                        terms[BLANK_SHARE] =
                            own.times(blank).times(betas[to % reach].load(simd, at));
                    }
                    if to + 1 < end {
                        terms[TOKEN_SHARE] =
                            own.times(token).times(betas[(to + 1) % reach].load(simd, at + 1));
                    }
                    normalizer += own.relative_to(exact);
                    larger =
                        larger.max(terms[BLANK_SHARE].exponent).max(terms[TOKEN_SHARE].exponent);
                }
                let mut sum = exact;
                for terms in &terms {
                    sum += terms[BLANK_SHARE].relative_to(larger)
                        + terms[TOKEN_SHARE].relative_to(larger);
                }
                let one = splat::<S, f64>(simd, 1.0);
                let scales = [(larger, one / sum), (larger, one / sum), (exact, one / normalizer)];
                for (duration, terms) in terms.iter().enumerate() {
                    for (row, (term, (exponent, scale))) in terms.iter().zip(scales).enumerate() {
                        store::<S, f64>(
                            term.relative_to(exponent) * scale,
                            record,
                            self.in_record(duration, row, at),
                        );
                    }
                }
                let beta = Scaled::<S, f64> { mantissa: sum / normalizer, exponent: larger };
                betas[step % reach].store(at, beta.normalized());
            }
        }
        betas[0].log(0)
    }

    #[inline(always)]
    fn write_posteriors<F: Real>(
        &self,
        records: &mut [f64],
        (posteriors, gradient): Outputs<'_, F>,
    ) {
        let Self { simd, width, reach, .. } = *self;
        // The posteriors of the nodes of the next steps.
        let mut nodes = vec![vec![0.0; width + 1]; reach];
        nodes[0][0] = 1.0;
        let mut rows = Arcs { tokens: vec![0.0; width], blanks: vec![0.0; width] };
        for (step, record) in records.chunks_exact_mut(self.record_len()).enumerate() {
            check_interrupt_at(step * 64);
            for at in (0..width).step_by(lanes::<S, f64>()) {
                let node = load(simd, &nodes[step % reach], at);
                let mut sums = [splat::<S, f64>(simd, 0.0); 2];
                for (duration, &frames) in self.durations.iter().enumerate() {
                    let probability = self.in_record(duration, PROBABILITY, at);
                    let mut derivative = node * load(simd, record, probability);
                    for (row, symbols) in [(BLANK_SHARE, 0), (TOKEN_SHARE, 1)] {
                        let arc = flush::<S, f64>(
                            node * load(simd, record, self.in_record(duration, row, at)),
                        );
                        let entered = &mut nodes[(step + usize::from(frames) + symbols) % reach];
                        store::<S, f64>(
                            load(simd, entered, at + symbols) + arc,
                            entered,
                            at + symbols,
                        );
                        (sums[row], derivative) = (sums[row] + arc, derivative - arc);
                    }
                    store::<S, f64>(derivative, record, probability);
                }
                store::<S, f64>(sums[BLANK_SHARE], &mut rows.blanks, at);
                store::<S, f64>(sums[TOKEN_SHARE], &mut rows.tokens, at);
            }
            let own = &mut nodes[step % reach];
            for symbol in
                self.symbols_of(step).filter(|&symbol| own[symbol] > F::NEGLIGIBLE_POSTERIOR)
            {
                let frame = step - symbol;
                posteriors.blanks[self.grids.blank_arc(symbol, frame)] = F::of(rows.blanks[symbol]);
                if symbol < self.boundary.symbols().end {
                    posteriors.tokens[self.grids.token_arc(symbol, frame)] =
                        F::of(rows.tokens[symbol]);
                }
                for (duration, out) in
                    gradient[self.logits_of(symbol, frame)].iter_mut().enumerate()
                {
                    *out = F::of(record[self.in_record(duration, PROBABILITY, symbol)]);
                }
            }
            own.fill(0.0);
        }
    }
}
