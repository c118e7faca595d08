//! From a joiner's logits to the scores of a grid's arcs, and back from their gradients.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::grids::{Arcs, Boundary, Grids};
use crate::score::float::Real;
use crate::score::instruction_set::instruction_set;
use crate::score::softmax::FrameSummary;
use crate::score::stored::Stored;
use crate::threads::check_interrupt_at;
use crate::{Result, ScoreError};

/// A thread takes at least about this many logits at a time.
const LOGITS_PER_TASK: usize = 1 << 15;

/// How logits become log-probabilities. It is `Normalization` of joiner.cu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[repr(u64)]
pub enum Normalization {
    /// They are log-probabilities already
    None,
    /// A log-softmax over all classes
    Softmax,
    /// The hybrid autoregressive transducer: a sigmoid for the blank, which is class 0, and a softmax
    /// over the other classes
    Hat,
}

/// The shape of the logits: utterances × frames × `width` × `classes`. A *row* is the logits of one
/// node. It is `Joiner` of joiner.cu.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Joiner {
    pub grids: Grids,
    /// One more than the symbols, or less if the grid is pruned.
    pub width: usize,
    pub classes: usize,
    pub blank: usize,
    pub normalization: Normalization,
}

impl Joiner {
    pub(in crate::score) fn rows(self) -> usize {
        self.grids.utterances * self.grids.frames * self.width
    }

    /// The classes before this one are outside the softmax.
    fn first_in_softmax(self) -> usize {
        usize::from(self.normalization == Normalization::Hat)
    }

    fn rows_per_task(self) -> usize {
        LOGITS_PER_TASK.div_ceil(self.classes)
    }
}

/// Which node of which grid each row of the logits belongs to.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Nodes<'a> {
    pub joiner: Joiner,
    pub boundaries: &'a [Boundary],
    /// Utterances × symbols.
    pub symbols: &'a [i64],
    /// If the grids are pruned, the number of symbols at each row's node.
    pub ranges: Option<&'a [i64]>,
}

/// A node inside its boundary.
struct Node {
    utterance: usize,
    blank_arc: usize,
    /// Its position and its class.
    token_arc: Option<(usize, usize)>,
}

impl Nodes<'_> {
    /// Symbols outside a boundary are padding, and may be anything.
    ///
    /// # Errors
    /// Names the first utterance with a bad boundary, symbol or range.
    ///
    /// # Panics
    /// If there are too few symbols.
    pub fn check(&self, allows_blank: bool) -> Result<(), ScoreError> {
        let Joiner { grids, width, classes, blank, .. } = self.joiner;
        grids.check(self.boundaries)?;
        if blank >= classes {
            return Err(ScoreError::BlankOutOfRange { blank, classes });
        }
        for (utterance, &[first, _, end, _]) in self.boundaries.iter().enumerate() {
            for &symbol in &self.symbols[utterance * grids.symbols..][first as usize..end as usize]
            {
                if !(0..classes as i64).contains(&symbol) {
                    return Err(ScoreError::BadSymbol { utterance, symbol, classes });
                } else if symbol == blank as i64 && !allows_blank {
                    return Err(ScoreError::BlankInTarget { utterance, blank });
                }
            }
        }
        let is_bad = |range: &[i64]| {
            range[0] < 0
                || range[width - 1] > grids.symbols as i64
                || !range.is_sorted_by(|a, b| a.checked_add(1) == Some(*b))
        };
        match self.ranges.and_then(|ranges| ranges.chunks_exact(width.max(1)).position(is_bad)) {
            Some(at) => Err(ScoreError::BadRange {
                utterance: at / grids.frames,
                frame: at % grids.frames,
                symbols: grids.symbols,
            }),
            None => Ok(()),
        }
    }

    #[inline]
    fn node(&self, row: usize) -> Option<Node> {
        let Joiner { grids, width, .. } = self.joiner;
        let (utterance, frame) = (row / width / grids.frames, row / width % grids.frames);
        let symbol = self.ranges.map_or(row % width, |ranges| ranges[row] as usize);
        let [first_symbol, first_frame, last_symbol, end_frame] =
            self.boundaries[utterance].map(|at| at as usize);
        let is_inside = (first_frame..end_frame).contains(&frame)
            && (first_symbol..=last_symbol).contains(&symbol);
        let token = || {
            (
                grids.token_arc(symbol, frame),
                self.symbols[utterance * grids.symbols + symbol] as usize,
            )
        };
        is_inside.then(|| Node {
            utterance,
            blank_arc: grids.blank_arc(symbol, frame),
            token_arc: (symbol < last_symbol).then(token),
        })
    }

    /// Writes the scores of the arcs that leave each row's node, and leaves the others as they are.
    /// `summaries` gets each row's peak and the log of its sum, for the gradient.
    pub(in crate::score) fn score<F: Real, T: Stored<F>>(
        &self,
        logits: &[T],
        scores: Arcs<&mut [F]>,
        summaries: &mut [[F; 2]],
    ) -> Result<()> {
        let (level, joiner) = (instruction_set()?, self.joiner);
        let rows = logits.par_chunks_exact(joiner.classes).zip(summaries).enumerate();
        let score_row =
            |scratch: &mut Vec<F>, (row, (logits, summary)): (usize, (&[T], &mut [F; 2]))| {
                check_interrupt_at(row);
                let Some(node) = self.node(row) else { return [F::default(); 2] };
                let class = node.token_arc.map_or(joiner.blank, |(_, class)| class);
                arc_scores(level, joiner, T::widen(logits, scratch), class, summary).map(F::of)
            };
        let found: Vec<_> =
            rows.with_min_len(joiner.rows_per_task()).map_init(Vec::new, score_row).collect();
        let rows_each = joiner.grids.frames * joiner.width;
        let each: Vec<_> = joiner.grids.split(scores).collect();
        each.into_par_iter().enumerate().for_each(|(utterance, scores)| {
            let first = utterance * rows_each;
            for (row, &[blank, token]) in (first..).zip(&found[first..][..rows_each]) {
                let Some(node) = self.node(row) else { continue };
                scores.blanks[node.blank_arc] = blank;
                node.token_arc.into_iter().for_each(|(arc, _)| scores.tokens[arc] = token);
            }
        });
        Ok(())
    }

    /// Writes the whole gradient of the logits, from that of the arcs' scores. It is clamped to
    /// ±`clamp` if that is above 0, and then multiplied by its utterance's weight.
    pub(in crate::score) fn write_gradient<F: Real, T: Stored<F>>(
        &self,
        logits: &[T],
        summaries: &[[F; 2]],
        of_arcs: Arcs<&[F]>,
        weights: &[F],
        clamp: f64,
        gradient: &mut [T],
    ) -> Result<()> {
        let (level, joiner) = (instruction_set()?, self.joiner);
        let rows = logits
            .par_chunks_exact(joiner.classes)
            .zip(gradient.par_chunks_exact_mut(joiner.classes));
        let write_row = |(wide_in, wide_out): &mut (Vec<F>, Vec<F>),
                         (row, (logits, out)): (usize, (&[T], &mut [T]))| {
            check_interrupt_at(row);
            let Some(node) = self.node(row) else { return out.fill(T::default()) };
            let of_arcs = joiner.grids.utterance(of_arcs, node.utterance);
            let token = node.token_arc.map(|(arc, class)| (class, of_arcs.tokens[arc].wide()));
            let (class, of_token) = token.unwrap_or((joiner.blank, 0.0));
            let of_arcs = [of_arcs.blanks[node.blank_arc].wide(), of_token];
            // Most of a full grid lies far from every likely path.
            if of_arcs == [0.0; 2] {
                return out.fill(T::default());
            }
            let (logits, weight) = (T::widen(logits, wide_in), weights[node.utterance].wide());
            T::write_with(out, wide_out, |out| {
                let scaled = of_arcs.map(|it| if clamp > 0.0 { it } else { it * weight });
                row_gradient(level, joiner, logits, summaries[row], class, scaled, out);
                if clamp > 0.0 {
                    out.iter_mut()
                        .for_each(|it| *it = F::of(it.wide().clamp(-clamp, clamp) * weight));
                }
            });
        };
        rows.enumerate()
            .with_min_len(joiner.rows_per_task())
            .for_each_init(Default::default, write_row);
        Ok(())
    }
}

fn log_sigmoid(logit: f64) -> f64 {
    logit.min(0.0) - (-logit.abs()).exp().ln_1p()
}

/// The log-probabilities of the blank and of `class`.
fn arc_scores<F: Real>(
    level: Level,
    joiner: Joiner,
    logits: &[F],
    class: usize,
    summary: &mut [F; 2],
) -> [f64; 2] {
    let (blank, token) = (logits[joiner.blank].wide(), logits[class].wide());
    if joiner.normalization == Normalization::None {
        return [blank, token];
    }
    let (softmax, upcoming) = (&logits[joiner.first_in_softmax()..], logits.as_ptr_range().end);
    let FrameSummary { peak, log_sum } =
        dispatch!(level, simd => FrameSummary::of_logits(simd, softmax, upcoming));
    *summary = [peak, log_sum].map(F::of);
    match joiner.normalization {
        Normalization::Hat => [log_sigmoid(blank), token - peak - log_sum + log_sigmoid(-blank)],
        _ => [blank - peak - log_sum, token - peak - log_sum],
    }
}

fn row_gradient<F: Real>(
    level: Level,
    joiner: Joiner,
    logits: &[F],
    [peak, log_sum]: [F; 2],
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
