//! Building a batch by count, prefix sum and fill, with no allocation for each graph or state.

use std::iter::Sum;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::arrays::check_len;
use super::{Arc, Arrays, FsaError, NOT_FINAL, reserve};
use crate::threads::check_interrupt;

/// Waking a thread costs about as much as writing a tenth of this many arcs.
const MIN_ARCS_PER_THREAD: usize = 1 << 17;

/// The size of a graph, or of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) states: u64,
    pub(crate) arcs: u64,
}

impl Size {
    pub(crate) fn new(states: usize, arcs: usize) -> Self {
        Self { states: states as u64, arcs: arcs as u64 }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            states: self.states.saturating_add(other.states),
            arcs: self.arcs.saturating_add(other.arcs),
        }
    }

    /// The numbers of states and of arcs, if one batch can hold them.
    pub(crate) fn check(self) -> Result<(usize, usize), FsaError> {
        Ok((check_len("states", self.states)?, check_len("arcs", self.arcs)?))
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Self::plus)
    }
}

/// Takes the states of one graph in order, each followed by its arcs.
pub(crate) struct Writer<'a> {
    slices: OutputSlices<'a>,
    /// The position in the batch of the first arc of `slices`.
    first_arc: u32,
    states: usize,
    arcs: usize,
}

impl Writer<'_> {
    #[inline(always)]
    pub(crate) fn state(&mut self, final_score: f32) {
        self.slices.arc_starts[self.states].write(self.first_arc + self.arcs as u32);
        self.slices.final_scores[self.states].write(final_score);
        self.states += 1;
    }

    /// Stores limit the speed, so the arc is written as two words and not as four fields.
    #[inline(always)]
    pub(crate) fn arc(&mut self, Arc { input, output, next, score }: Arc) {
        let words = [[input, output], [next, score.to_bits()]].map(bytemuck::cast::<_, u64>);
        let slot = self.slices.arcs[self.arcs].as_mut_ptr();
        // SAFETY: an `Arc` is `repr(C)`, and has just these fields in this order.
        unsafe { slot.cast::<[u64; 2]>().write_unaligned(words) };
        self.arcs += 1;
    }

    /// Starts states that are not final, each so many arcs after the next one that is written.
    #[inline(always)]
    pub(crate) fn inner_states<const N: usize>(&mut self, offsets: [u32; N]) {
        let starts = offsets.map(|offset| self.first_arc + self.arcs as u32 + offset);
        self.slices.arc_starts[self.states..][..N].write_copy_of_slice(&starts);
        self.slices.final_scores[self.states..][..N].write_copy_of_slice(&[NOT_FINAL; N]);
        self.states += N;
    }

    /// Writes the first `count` of these arcs, which are given as the bits of their fields. The
    /// graph must have room for all.
    #[inline(always)]
    pub(crate) fn arc_bits<const N: usize>(&mut self, arcs: [[u32; 4]; N], count: usize) {
        let slots = self.slices.arcs[self.arcs..][..N].as_mut_ptr();
        // SAFETY: an `Arc` is `repr(C)`, with four fields of 32 bits for which any bits are valid.
        unsafe { slots.cast::<[[u32; 4]; N]>().write(arcs) };
        self.arcs += count.min(N);
    }

    pub(crate) fn arcs(&mut self, arcs: &[Arc]) {
        self.slices.arcs[self.arcs..][..arcs.len()].write_copy_of_slice(arcs);
        self.arcs += arcs.len();
    }
}

/// The uninitialised parts of the arrays that belong to a range of graphs.
struct OutputSlices<'a> {
    arc_starts: &'a mut [MaybeUninit<u32>],
    final_scores: &'a mut [MaybeUninit<f32>],
    arcs: &'a mut [MaybeUninit<Arc>],
}

impl OutputSlices<'_> {
    #[inline(always)]
    fn split(self, from: Size, to: Size) -> (Self, Self) {
        let (states, arcs) = ((to.states - from.states) as usize, (to.arcs - from.arcs) as usize);
        let arc_starts = self.arc_starts.split_at_mut(states);
        let final_scores = self.final_scores.split_at_mut(states);
        let arcs = self.arcs.split_at_mut(arcs);
        (
            Self { arc_starts: arc_starts.0, final_scores: final_scores.0, arcs: arcs.0 },
            Self { arc_starts: arc_starts.1, final_scores: final_scores.1, arcs: arcs.1 },
        )
    }
}

/// Builds a graph for each of `sizes`, on several threads if they are large. `fill` is given the
/// graph's index. A batch that is too large is an error before its states and arcs are allocated.
///
/// # Panics
/// If `fill` does not write exactly the size that was announced.
pub(crate) fn build(
    sizes: impl ExactSizeIterator<Item = Size>,
    fill: impl Fn(usize, &mut Writer<'_>) + Sync,
) -> Result<Arrays, FsaError> {
    let graphs = check_len("graphs", sizes.len() as u64)?;
    let mut starts = reserve(graphs + 1)?;
    let mut total = Size::default();
    starts.push(total);
    starts.extend(sizes.map(|size| {
        total = total.plus(size);
        total
    }));
    let (states, arcs) = total.check()?;

    let mut arrays = Arrays {
        arcs: reserve(arcs)?,
        arc_starts: reserve(states + 1)?,
        final_scores: reserve(states)?,
        state_starts: starts.iter().map(|start| start.states as u32).collect(),
    };
    let slices = OutputSlices {
        arc_starts: &mut arrays.arc_starts.spare_capacity_mut()[..states],
        final_scores: &mut arrays.final_scores.spare_capacity_mut()[..states],
        arcs: &mut arrays.arcs.spare_capacity_mut()[..arcs],
    };
    fill_slices(slices, 0..starts.len() - 1, &starts, &fill);
    // SAFETY: the graphs' slices cover exactly these lengths, and `fill_slices` panics unless every
    // element has been written.
    unsafe {
        arrays.arc_starts.set_len(states);
        arrays.final_scores.set_len(states);
        arrays.arcs.set_len(arcs);
    }
    arrays.arc_starts.push(arcs as u32);
    Ok(arrays)
}

fn fill_slices(
    mut slices: OutputSlices<'_>,
    graphs: Range<usize>,
    starts: &[Size],
    fill: &(impl Fn(usize, &mut Writer<'_>) + Sync),
) {
    if graphs.len() > 1 && slices.arcs.len() >= 2 * MIN_ARCS_PER_THREAD {
        let middle = graphs.start.midpoint(graphs.end);
        let (left, right) = slices.split(starts[graphs.start], starts[middle]);
        rayon::join(
            || fill_slices(left, graphs.start..middle, starts, fill),
            || fill_slices(right, middle..graphs.end, starts, fill),
        );
        return;
    }
    for graph in graphs {
        check_interrupt();
        let own;
        (own, slices) = slices.split(starts[graph], starts[graph + 1]);
        let first_arc = starts[graph].arcs as u32;
        let mut writer = Writer { slices: own, first_arc, states: 0, arcs: 0 };
        fill(graph, &mut writer);
        let Writer { slices: own, states, arcs, .. } = writer;
        assert!(states == own.arc_starts.len() && arcs == own.arcs.len(), "a miscounted graph");
    }
}
