//! Viterbi on a general graph.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::slices::{Slices, Window};
use super::{Rows, Search};
use crate::score::align::incoming::{Entry, Incoming};
use crate::score::align::path::Visit;
use crate::score::trellis::workspace::Workspace;

/// Stores the Viterbi score of each state at each frame, and no backpointers. The backtrace
/// recomputes the best arc, only for the few states on the path.
pub(super) struct GeneralSearch<'a> {
    level: Level,
    incoming: &'a Incoming,
    slices: Slices,
    window: Window,
    /// The length of a row of scores.
    columns: usize,
    /// A [`Window`] for each frame of the segment, which overlaps the next.
    workspace: Workspace,
    /// The current state of the backtrace.
    state: usize,
}

impl<'a> GeneralSearch<'a> {
    pub(super) fn new(level: Level, incoming: &'a Incoming, columns: usize) -> Self {
        let (slices, window) = (Slices::new(incoming), Window::new(incoming));
        Self { level, incoming, slices, window, columns, workspace: Workspace::take(), state: 0 }
    }

    /// Takes so many `steps`. `initial` is the initial score of the start state. With no `rows`, each score is 0.
    fn steps(
        &mut self,
        start: &[f64],
        initial: f64,
        steps: usize,
        mut rows: Option<&mut dyn Rows<f64>>,
    ) -> Vec<f64> {
        let (window, zeros) = (self.window, vec![0.0; self.columns]);
        let values = self.workspace.numbers(window.len_for(steps));
        values[window.previous()].copy_from_slice(start);
        dispatch!(self.level, simd => {
            for index in 0..steps {
                crate::threads::check_interrupt();
                let values = &mut values[index * window.stride()..];
                values[window.initial()] = initial;
                self.slices.step(simd, values, rows.as_mut().map_or(&zeros, |rows| rows.next()));
            }
        });
        values[steps * window.stride()..][window.previous()].to_vec()
    }
}

impl Search<f64> for GeneralSearch<'_> {
    fn start(&mut self) -> Vec<f64> {
        let no_paths = vec![f64::NEG_INFINITY; self.incoming.arcs.len()];
        self.steps(&no_paths, 0.0, 1, None)
    }

    fn record_bytes(&self) -> usize {
        self.window.stride() * size_of::<f64>()
    }

    fn forward(
        &mut self,
        start: &[f64],
        frames: Range<usize>,
        rows: &mut dyn Rows<f64>,
    ) -> Vec<f64> {
        self.steps(start, f64::NEG_INFINITY, frames.len(), Some(rows))
    }

    fn finish(&mut self, last: &[f64]) -> f64 {
        let mut best = f64::NEG_INFINITY;
        for &(state, score) in &self.incoming.finals {
            let value = last[state as usize] + f64::from(score);
            if value >= best {
                (best, self.state) = (value, state as usize);
            }
        }
        best
    }

    fn backtrace(&mut self, rows: &dyn Rows<f64>, visits: &mut [Visit]) {
        let (window, arcs) = (self.window, &self.incoming.arcs);
        let values = self.workspace.numbers(window.len_for(visits.len()));
        for (index, visit) in visits.iter_mut().enumerate().rev() {
            let (values, scores) = (&values[index * window.stride()..], rows.earlier(index));
            // Any ε arcs, and then the arc that read the frame.
            while self.state < arcs.len() {
                let best = values[window.current().start + self.state];
                let is_best = |entry: &Entry| window.score_through(entry, values, scores) == best;
                let last = arcs[self.state].iter().rposition(is_best);
                let place =
                    arcs.starts()[self.state] + last.expect("an arc gave the best score") as u32;
                let Entry { source, column, .. } = arcs.values()[place as usize];
                *visit = Visit { score: scores[column as usize], column, place };
                self.state = source as usize;
            }
            self.state -= arcs.len();
        }
    }
}
