//! From a joiner's logits to the scores of a grid's arcs, and back from their gradients.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::arcs::{Gradients, write_arcs};
use crate::Result;
use crate::score::transducer::batch::Targets;
use crate::score::transducer::grids::Arcs;
use crate::score::transducer::joiners::{Joiner, Normalization, Rows};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::FrameSummary;
use crate::simd::stored::Stored;
use crate::threads::check_interrupt_at;

/// A thread takes at least about this many logits at a time.
const LOGITS_PER_TASK: usize = 1 << 15;

/// `RowSummary` of joiner.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct RowSummary<F> {
    scores: Arcs<F>,
    peak: F,
    log_sum: F,
}

/// The node of a row.
struct Node {
    utterance: usize,
    symbol: usize,
    frame: usize,
    /// The class, or the blank if there is no token arc.
    token: usize,
    is_inside: bool,
}

impl Joiner {
    /// The classes before this one are outside the softmax.
    fn first_in_softmax(self) -> usize {
        usize::from(self.normalization == Normalization::Hat)
    }

    fn rows_per_task(self) -> usize {
        LOGITS_PER_TASK.div_ceil(self.classes)
    }

    #[inline]
    fn node(self, targets: Targets<'_>, row: usize) -> Node {
        let (place, frames) = (row / self.width, targets.grids.frames);
        let (utterance, frame) = (place / frames, place % frames);
        let (symbol, boundary) =
            (targets.starts[place] as usize + row % self.width, &targets.boundaries[utterance]);
        let token = match boundary.symbols().contains(&symbol) {
            true => targets.symbols_of(utterance)[symbol] as usize,
            false => self.blank,
        };
        let is_inside = boundary.frames().contains(&frame) && boundary.nodes().contains(&symbol);
        Node { utterance, symbol, frame, token, is_inside }
    }

    /// Writes what the other steps need of each row.
    pub(in crate::score::transducer) fn summarize<F: Real, T: Stored<F>>(
        self,
        targets: Targets<'_>,
        (rows, logits): (Rows<&[i64]>, &[T]),
        summaries: &mut [RowSummary<F>],
    ) -> Result<()> {
        let level = instruction_set()?;
        let summary = |scratch: &mut Vec<F>, (row, logits): (usize, &[T])| {
            check_interrupt_at(row);
            match self.node(targets, rows.node(row)) {
                Node { token, is_inside: true, .. } => {
                    summarize(level, self, T::widen(&logits[..self.classes], scratch), token)
                }
                _ => RowSummary::default(),
            }
        };
        let each = logits.par_chunks(rows.stride).enumerate().with_min_len(self.rows_per_task());
        let each = each.map_init(Vec::new, summary);
        if rows.nodes.is_empty() {
            each.zip(summaries).for_each(|(summary, out)| *out = summary);
        } else {
            let listed = rows.nodes.iter().zip(each.collect::<Vec<_>>());
            listed.for_each(|(&node, summary)| summaries[node as usize] = summary);
        }
        Ok(())
    }

    /// Writes the score of every arc.
    pub(in crate::score::transducer) fn write_scores<F: Real>(
        self,
        targets: Targets<'_>,
        summaries: &[RowSummary<F>],
        scores: Arcs<&mut [F]>,
    ) {
        let grids = targets.grids;
        write_arcs(targets, scores, |utterance, scores| {
            let boundary = &targets.boundaries[utterance];
            for frame in boundary.frames() {
                let place = utterance * grids.frames + frame;
                let rows = (targets.starts[place] as usize..)
                    .zip(&summaries[place * self.width..][..self.width]);
                for (symbol, row) in rows.filter(|(symbol, _)| boundary.nodes().contains(symbol)) {
                    scores.blanks[grids.blank_arc(symbol, frame)] = row.scores.blanks;
                    if boundary.symbols().contains(&symbol) {
                        scores.tokens[grids.token_arc(symbol, frame)] = row.scores.tokens;
                    }
                }
            }
        });
    }

    /// Writes the gradient of the rows, from that of the arcs' scores. It is clamped to
    /// ±`clamp` if that is above 0, and then multiplied by its utterance's weight.
    pub(in crate::score::transducer) fn write_gradient<F: Real, T: Stored<F>>(
        self,
        (rows, logits): (Rows<&[i64]>, &[T]),
        summaries: &[RowSummary<F>],
        of_arcs: Gradients<'_, F>,
        clamp: f64,
        gradient: &mut [T],
    ) -> Result<()> {
        let level = instruction_set()?;
        let each =
            logits.par_chunks(rows.stride).zip(gradient.par_chunks_mut(rows.gradient_stride));
        let write_row = |(wide_in, wide_out): &mut (Vec<F>, Vec<F>),
                         (row, (logits, out)): (usize, (&[T], &mut [T]))| {
            check_interrupt_at(row);
            let (row, logits, out) =
                (rows.node(row), &logits[..self.classes], &mut out[..self.classes]);
            let node = self.node(of_arcs.targets, row);
            let of_arcs = of_arcs.of(node.utterance);
            let (Arcs { tokens, blanks }, weight) =
                (of_arcs.at(node.symbol, node.frame), of_arcs.weight);
            // Most of a full grid lies far from every likely path.
            if [tokens, blanks] == [0.0; 2] {
                return out.fill(T::default());
            }
            T::write_with(out, wide_out, |out| {
                if blanks.is_nan() {
                    return out.fill(F::of(blanks));
                }
                let scaled = [blanks, tokens].map(|it| if clamp > 0.0 { it } else { it * weight });
                row_gradient(
                    level,
                    self,
                    T::widen(logits, wide_in),
                    summaries[row],
                    node.token,
                    scaled,
                    out,
                );
                if clamp > 0.0 {
                    out.iter_mut()
                        .for_each(|it| *it = F::of(it.wide().clamp(-clamp, clamp) * weight));
                }
            });
        };
        each.enumerate()
            .with_min_len(self.rows_per_task())
            .for_each_init(Default::default, write_row);
        Ok(())
    }
}

fn log_sigmoid(logit: f64) -> f64 {
    logit.min(0.0) - (-logit.abs()).exp().ln_1p()
}

/// For a node whose token arc reads `class`.
fn summarize<F: Real>(level: Level, joiner: Joiner, logits: &[F], class: usize) -> RowSummary<F> {
    let (blank, token) = (logits[joiner.blank].wide(), logits[class].wide());
    let (softmax, upcoming) = (&logits[joiner.first_in_softmax()..], logits.as_ptr_range().end);
    let FrameSummary { peak, log_sum } = match joiner.normalization {
        Normalization::None => FrameSummary { peak: 0.0, log_sum: 0.0 },
        _ => dispatch!(level, simd => FrameSummary::of_logits(simd, softmax, upcoming)),
    };
    let [tokens, blanks] = match joiner.normalization {
        Normalization::Hat => [token - peak - log_sum + log_sigmoid(-blank), log_sigmoid(blank)],
        _ => [token - peak - log_sum, blank - peak - log_sum],
    }
    .map(F::of);
    RowSummary { scores: Arcs { tokens, blanks }, peak: F::of(peak), log_sum: F::of(log_sum) }
}

fn row_gradient<F: Real>(
    level: Level,
    joiner: Joiner,
    logits: &[F],
    RowSummary { peak, log_sum, .. }: RowSummary<F>,
    class: usize,
    [of_blank, of_token]: [f64; 2],
    out: &mut [F],
) {
    let sigmoid = |sign: f64| log_sigmoid(sign * logits[joiner.blank].wide()).exp();
    let (of_softmax, of_blank) = match joiner.normalization {
        Normalization::None => (0.0, of_blank),
        Normalization::Softmax => (-of_blank - of_token, of_blank),
        Normalization::Hat => (-of_token, of_blank * sigmoid(-1.0) - of_token * sigmoid(1.0)),
    };
    let first = if of_softmax == 0.0 { out.len() } else { joiner.first_in_softmax() };
    let (summary, upcoming) =
        (FrameSummary { peak: peak.wide(), log_sum: log_sum.wide() }, logits.as_ptr_range().end);
    out[..first].fill(F::default());
    dispatch!(level, simd => summary.write_softmax(simd, &logits[first..], upcoming, F::of(of_softmax), &mut out[first..]));
    for (class, term) in [(joiner.blank, of_blank), (class, of_token)] {
        out[class] = F::of(out[class].wide() + term);
    }
}
