//! The scores of a joiner that only adds its two inputs, and their gradient. ../simple.rs explains the
//! method. A thread takes each utterance.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::arcs::{Gradients, UtteranceGradients, write_arcs};
use crate::Result;
use crate::score::transducer::batch::Targets;
use crate::score::transducer::grids::Arcs;
use crate::score::transducer::joiners::{BOOST, SimpleJoiner};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::{FrameSummary, write_boosted_exps, write_logs};
use crate::threads::check_interrupt;

const UNBOOST: f64 = 1.0 / (1_u64 << BOOST) as f64;

/// A row's peak, which is NaN if the row has no softmax, and the log of its sum below that.
type RowSummary<F> = [F; 2];

/// The rows of `lm` or of `am`.
pub(crate) struct Rows<'a, F> {
    pub(crate) logits: &'a [F],
    pub(crate) probabilities: &'a [F],
    pub(crate) summaries: &'a [RowSummary<F>],
}

#[derive(Clone, Copy)]
struct Row<'a, F> {
    logits: &'a [F],
    probabilities: &'a [F],
    peak: F,
    log_sum: F,
}

impl<F: Real> Row<'_, F> {
    #[inline(always)]
    fn at(&self, class: usize) -> f64 {
        self.logits[class].wide() - self.peak.wide()
    }
}

pub(crate) struct Simple<'a, F> {
    pub(crate) targets: Targets<'a>,
    pub(crate) joiner: SimpleJoiner,
    pub(crate) lm: Rows<'a, F>,
    pub(crate) am: Rows<'a, F>,
    pub(crate) unigram: &'a [F],
}

/// A factor of 0 wins over any other.
#[inline(always)]
fn times(factor: f64, other: f64) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * other }
}

/// Cuts `values` into so many equal parts, which may be empty.
fn parts<T: Send>(values: &mut [T], count: usize) -> Vec<&mut [T]> {
    let (len, mut rest) = (values.len() / count.max(1), values);
    (0..count).filter_map(|_| rest.split_off_mut(..len)).collect()
}

fn exponentiate<F: Real>(
    level: Level,
    logits: &[F],
    out: &mut [F],
    needs_sum: bool,
) -> RowSummary<F> {
    let upcoming = logits.as_ptr_range().end;
    let FrameSummary { peak, log_sum } = dispatch!(level, simd => match needs_sum {
        true => FrameSummary::of_logits(simd, logits, upcoming),
        false => FrameSummary::of_scores(simd, logits),
    });
    if !peak.is_finite() {
        out.fill(F::default());
        return [F::of(f64::NAN); 2];
    }
    dispatch!(level, simd => write_boosted_exps::<_, F, BOOST>(simd, logits, F::of(peak), upcoming, out));
    [peak, log_sum].map(F::of)
}

impl SimpleJoiner {
    pub(in crate::score::transducer) fn write_probabilities<F: Real>(
        &self,
        [lm, am]: [&[F]; 2],
        [(lm_out, lm_summaries), (am_out, am_summaries)]: [(&mut [F], &mut [RowSummary<F>]); 2],
        unigram: &mut [F],
    ) -> Result<()> {
        let (level, classes) = (instruction_set()?, self.classes);
        let nodes = self.lm_rows - usize::from(self.has_unigram());
        let rows = am.par_chunks(classes).zip(am_out.par_chunks_mut(classes)).zip(am_summaries);
        rows.for_each(|((logits, out), summary)| {
            *summary = exponentiate(level, logits, out, false)
        });
        let rows = lm_out.par_chunks_mut(classes).zip(&mut *lm_summaries).enumerate();
        rows.filter(|(at, _)| at % self.lm_rows < nodes).for_each(|(at, (out, summary))| {
            let row = at / self.lm_rows * nodes + at % self.lm_rows;
            *summary = exponentiate(level, &lm[row * classes..][..classes], out, true);
        });
        if !self.has_unigram() {
            return Ok(());
        }
        let summaries = lm_summaries.chunks(self.lm_rows).flat_map(|rows| &rows[..nodes]);
        let rows: Vec<_> =
            lm.chunks(classes).zip(summaries.map(|[peak, sum]| peak.wide() + sum.wide())).collect();
        unigram.par_iter_mut().enumerate().for_each(|(class, out)| {
            let logs = rows.iter().map(|(logits, norm)| logits[class].wide() - norm);
            *out = F::of(log_sum_exp(logs.filter(|log| *log > f64::NEG_INFINITY)));
        });
        for (out, summary) in
            lm_out.chunks_mut(classes).zip(lm_summaries).skip(nodes).step_by(self.lm_rows)
        {
            *summary = exponentiate(level, unigram, out, false);
        }
        Ok(())
    }

    fn is_held<F: Real>(&self, sum: F) -> bool {
        sum.wide() >= self.least_sum.get()
    }
}

fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    peak + logs.map(|log| (log - peak).exp()).sum::<f64>().ln()
}

/// The logits of a pair, each below the peak of its own row.
fn add_rows<F: Real>(lm: Row<'_, F>, am: Row<'_, F>, out: &mut Vec<F>) {
    out.clear();
    let sum = |(a, b): (&F, &F)| F::of(a.wide() - lm.peak.wide() + (b.wide() - am.peak.wide()));
    out.extend(lm.logits.iter().zip(am.logits).map(sum));
}

impl<'a, F: Real> Simple<'a, F> {
    fn nodes(&self) -> usize {
        self.targets.grids.symbols + 1
    }

    #[inline]
    fn row(&self, side: &Rows<'a, F>, index: usize, logits: &'a [F]) -> Row<'a, F> {
        let ([peak, log_sum], classes) = (side.summaries[index], self.joiner.classes);
        let probabilities = &side.probabilities[index * classes..][..classes];
        Row { logits: &logits[..classes], probabilities, peak, log_sum }
    }

    #[inline]
    fn lm_row(&self, utterance: usize, row: usize) -> Row<'a, F> {
        let first = (utterance * self.nodes() + row) * self.joiner.classes;
        let logits = if row < self.nodes() { &self.lm.logits[first..] } else { self.unigram };
        self.row(&self.lm, utterance * self.joiner.lm_rows + row, logits)
    }

    #[inline]
    fn am_row(&self, utterance: usize, frame: usize) -> Row<'a, F> {
        let index = utterance * self.targets.grids.frames + frame;
        self.row(&self.am, index, &self.am.logits[index * self.joiner.classes..])
    }

    /// The rows of `lm` that meet the frames inside an utterance's boundary.
    fn used_rows(&self, utterance: usize) -> impl Iterator<Item = usize> + use<F> {
        self.targets.boundaries[utterance].nodes().chain(self.nodes()..self.joiner.lm_rows)
    }

    /// The sums of one row of `lm`, with each frame.
    fn sums_of<'s>(&self, sums: &'s [F], utterance: usize, row: usize) -> &'s [F] {
        let frames = self.targets.grids.frames;
        &sums[(utterance * self.joiner.lm_rows + row) * frames..][..frames]
    }

    pub(crate) fn write_scores(&self, sums: &mut [F], scores: Arcs<&mut [F]>) -> Result<()> {
        let (level, grids) = (instruction_set()?, self.targets.grids);
        parts(sums, grids.utterances).into_par_iter().enumerate().for_each(|(utterance, sums)| {
            let mut logits = Vec::new();
            for row in self.used_rows(utterance) {
                check_interrupt();
                for frame in self.targets.boundaries[utterance].frames() {
                    let sum = &mut sums[row * grids.frames + frame];
                    if !self.joiner.is_held(*sum) {
                        add_rows(self.lm_row(utterance, row), self.am_row(utterance, frame), &mut logits);
                        let exact = dispatch!(level, simd => FrameSummary::of_logits(simd, &logits, logits.as_ptr()));
                        *sum = F::of(exact.peak + exact.log_sum);
                    }
                }
            }
        });
        write_arcs(self.targets, scores, |utterance, scores| {
            self.score_utterance(level, sums, utterance, scores)
        });
        Ok(())
    }

    fn score_utterance(
        &self,
        level: Level,
        sums: &[F],
        utterance: usize,
        scores: &mut Arcs<&mut [F]>,
    ) {
        let (grids, joiner, boundary) =
            (self.targets.grids, self.joiner, &self.targets.boundaries[utterance]);
        let [joint, lm_only, am_only] =
            [joiner.joint_scale, joiner.lm_only_scale, joiner.am_only_scale].map(|it| it.get());
        let frames = boundary.frames();
        let write_log_sums = |row: usize, logs: &mut [F]| {
            let sums = &self.sums_of(sums, utterance, row)[frames.clone()];
            dispatch!(level, simd => write_logs(simd, sums, F::of(UNBOOST * UNBOOST), logs));
            logs.iter_mut()
                .zip(sums)
                .for_each(|(log, &sum)| *log = if joiner.is_held(sum) { *log } else { sum });
        };
        let (mut log_sums, mut am_log_sums) =
            (vec![F::default(); frames.len()], vec![F::default(); frames.len()]);
        let unigram = joiner.has_unigram().then(|| self.lm_row(utterance, self.nodes()));
        if unigram.is_some() {
            write_log_sums(self.nodes(), &mut am_log_sums);
        }
        let am: Vec<_> = frames.clone().map(|frame| self.am_row(utterance, frame)).collect();
        let am_blanks: Vec<_> = am.iter().map(|row| row.at(joiner.blank)).collect();
        let mut am_tokens = am_blanks.clone();
        for symbol in boundary.nodes() {
            let lm = self.lm_row(utterance, symbol);
            write_log_sums(symbol, &mut log_sums);
            let write = |class: usize, am: &[f64], out: &mut [F]| {
                let (own, prior) = (lm.at(class), unigram.map_or(0.0, |row| row.at(class)));
                let alone = times(lm_only, own - lm.log_sum.wide());
                for (((out, am), sum), am_sum) in
                    out.iter_mut().zip(am).zip(&log_sums).zip(&am_log_sums)
                {
                    *out = F::of(
                        times(joint, own + am - sum.wide())
                            + alone
                            + times(am_only, prior + am - am_sum.wide()),
                    );
                }
            };
            write(
                joiner.blank,
                &am_blanks,
                &mut scores.blanks[grids.blank_arc(symbol, frames.start)..],
            );
            if boundary.symbols().contains(&symbol) {
                let class = self.targets.symbols_of(utterance)[symbol] as usize;
                am_tokens.iter_mut().zip(&am).for_each(|(out, row)| *out = row.at(class));
                write(
                    class,
                    &am_tokens,
                    &mut scores.tokens[grids.token_arc(symbol, frames.start)..],
                );
            }
        }
    }

    /// The gradient by the log of a pair's sum, with the opposite sign.
    #[inline(always)]
    fn of_log_sum(&self, of_arcs: &UtteranceGradients<'_, F>, row: usize, frame: usize) -> f64 {
        let of_node = |symbol| {
            let Arcs { tokens, blanks } = of_arcs.at(symbol, frame);
            tokens + blanks
        };
        match row < self.nodes() {
            true => times(of_node(row), self.joiner.joint_scale.get() * of_arcs.weight),
            false => {
                times((0..row).map(of_node).sum(), self.joiner.am_only_scale.get() * of_arcs.weight)
            }
        }
    }

    pub(crate) fn write_shares(
        &self,
        sums: &[F],
        of_arcs: Gradients<'_, F>,
        shares: &mut [F],
    ) -> Result<()> {
        let rows = self.joiner.lm_rows;
        let each = shares.par_chunks_mut(self.targets.grids.frames.max(1)).enumerate();
        each.for_each(|(at, shares)| {
            let (of_arcs, sums) = (of_arcs.of(at / rows), self.sums_of(sums, at / rows, at % rows));
            for (frame, (share, &sum)) in shares.iter_mut().zip(sums).enumerate() {
                let of_log_sum = self.of_log_sum(&of_arcs, at % rows, frame);
                let is_shared = of_log_sum != 0.0 && self.joiner.is_held(sum);
                *share = F::of(if is_shared { of_log_sum / (UNBOOST * sum.wide()) } else { 0.0 });
            }
        });
        Ok(())
    }

    pub(crate) fn write_gradient(
        &self,
        sums: &[F],
        of_arcs: Gradients<'_, F>,
        lm: &mut [F],
        am: &mut [F],
    ) -> Result<()> {
        let (level, utterances) = (instruction_set()?, self.targets.grids.utterances);
        let each = parts(lm, utterances).into_par_iter().zip(parts(am, utterances)).enumerate();
        each.for_each(|(utterance, (lm, am))| {
            let of_arcs = of_arcs.of(utterance);
            if of_arcs.boundary.fault != 0 {
                return [lm, am].into_iter().for_each(|out| out.fill(F::of(f64::NAN)));
            }
            dispatch!(level, _ => self.write_softmax_terms(utterance, lm, am));
            self.add_arc_terms(level, utterance, &of_arcs, lm, am);
            self.subtract_mended(level, sums, utterance, &of_arcs, lm, am);
        });
        if self.joiner.has_unigram() {
            self.spread_unigram_gradient(lm);
        }
        Ok(())
    }

    /// Multiplies the products by the probabilities of their own side.
    #[inline(always)]
    fn write_softmax_terms(&self, utterance: usize, lm: &mut [F], am: &mut [F]) {
        for (side, out) in [(&self.lm, lm), (&self.am, am)] {
            let probabilities = &side.probabilities[utterance * out.len()..];
            for (out, probability) in out.iter_mut().zip(probabilities) {
                *out = F::of(0.0 - UNBOOST * probability.wide() * out.wide());
            }
        }
    }

    /// The terms of the classes that the arcs read, and that of the softmax of `lm` alone.
    fn add_arc_terms(
        &self,
        level: Level,
        utterance: usize,
        of_arcs: &UtteranceGradients<'_, F>,
        lm: &mut [F],
        am: &mut [F],
    ) {
        let SimpleJoiner { classes, blank, joint_scale, lm_only_scale, am_only_scale, .. } =
            self.joiner;
        let [joint, lm_only, am_only] =
            [joint_scale, lm_only_scale, am_only_scale].map(|it| it.get());
        let add = |out: &mut [F], row: usize, class: usize, term: f64| {
            let out = &mut out[row * classes + class];
            *out = F::of(out.wide() + term);
        };
        let mut of_blanks = vec![0.0; self.targets.grids.frames];
        for symbol in of_arcs.boundary.nodes() {
            let token =
                self.targets.symbols_of(utterance).get(symbol).map_or(blank, |&it| it as usize);
            let (mut of_token, mut of_blank) = (0.0, 0.0);
            for frame in of_arcs.boundary.frames() {
                let Arcs { tokens, blanks } = of_arcs.at(symbol, frame);
                if tokens != 0.0 {
                    add(am, frame, token, (joint + am_only) * of_arcs.weight * tokens);
                }
                (of_token, of_blank) = (of_token + tokens, of_blank + blanks);
                of_blanks[frame] += blanks;
            }
            let (of_token, of_blank) =
                (times(of_token, of_arcs.weight), times(of_blank, of_arcs.weight));
            let unigram = (self.nodes()..self.joiner.lm_rows).map(|row| (row, am_only));
            for (row, scale) in unigram.chain([(symbol, joint + lm_only)]) {
                add(lm, row, token, scale * of_token);
                add(lm, row, blank, scale * of_blank);
            }
            let row = self.lm_row(utterance, symbol);
            let of_softmax =
                times(lm_only * (of_token + of_blank), UNBOOST * (-row.log_sum.wide()).exp());
            subtract_multiple(
                level,
                &mut lm[symbol * classes..][..classes],
                of_softmax,
                row.probabilities,
            );
        }
        for (frame, of_blank) in of_blanks.into_iter().enumerate() {
            add(am, frame, blank, times(of_blank, (joint + am_only) * of_arcs.weight));
        }
    }

    /// The terms of the pairs whose sums the matrix product did not hold.
    fn subtract_mended(
        &self,
        level: Level,
        sums: &[F],
        utterance: usize,
        of_arcs: &UtteranceGradients<'_, F>,
        lm: &mut [F],
        am: &mut [F],
    ) {
        let classes = self.joiner.classes;
        let (mut logits, mut softmax) = (Vec::new(), vec![F::default(); classes]);
        for row in self.used_rows(utterance) {
            check_interrupt();
            let sums = self.sums_of(sums, utterance, row);
            for frame in
                of_arcs.boundary.frames().filter(|&frame| !self.joiner.is_held(sums[frame]))
            {
                let weight = self.of_log_sum(of_arcs, row, frame);
                if weight == 0.0 {
                    continue;
                }
                add_rows(self.lm_row(utterance, row), self.am_row(utterance, frame), &mut logits);
                let summary = FrameSummary { peak: sums[frame].wide(), log_sum: 0.0 };
                dispatch!(level, simd => summary.write_softmax(simd, &logits, logits.as_ptr(), F::of(1.0), &mut softmax));
                subtract_multiple(level, &mut lm[row * classes..][..classes], weight, &softmax);
                subtract_multiple(level, &mut am[frame * classes..][..classes], weight, &softmax);
            }
        }
    }

    /// Each row of `lm` gets its share of the unigram's gradient, back through its log-softmax.
    fn spread_unigram_gradient(&self, lm: &mut [F]) {
        let (classes, rows) = (self.joiner.classes, self.joiner.lm_rows);
        let mut of_unigram = vec![0.0; classes];
        for own in lm.chunks(classes).skip(rows - 1).step_by(rows) {
            of_unigram.iter_mut().zip(own).for_each(|(sum, term)| *sum += term.wide());
        }
        let each = lm.par_chunks_mut(classes).enumerate().filter(|(at, _)| at % rows < rows - 1);
        each.for_each(|(at, out)| {
            let row = self.lm_row(at / rows, at % rows);
            if row.peak.wide().is_nan() {
                return;
            }
            let mut sum = 0.0;
            for (class, out) in out.iter_mut().enumerate() {
                let log = row.at(class) - row.log_sum.wide();
                if log > f64::NEG_INFINITY {
                    let share = of_unigram[class] * (log - self.unigram[class].wide()).exp();
                    (*out, sum) = (F::of(out.wide() + share), sum + share);
                }
            }
            let scale = sum * UNBOOST * (-row.log_sum.wide()).exp();
            out.iter_mut()
                .zip(row.probabilities)
                .for_each(|(out, it)| *out = F::of(out.wide() - scale * it.wide()));
        });
    }
}

fn subtract_multiple<F: Real>(level: Level, out: &mut [F], scale: f64, terms: &[F]) {
    if scale != 0.0 {
        dispatch!(level, _ => for (out, term) in out.iter_mut().zip(terms) {
            *out = F::of(out.wide() - scale * term.wide());
        });
    }
}
