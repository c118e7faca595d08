//! Zipformer's Swoosh activations, log(1 + exp(x - shift)) - 0.08 x - offset, with their derivatives.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::float::Real;
use super::instruction_set::instruction_set;
use super::softmax::exp;
use super::stored::Stored;
use super::vector::{MAX_LANES, Vector, lanes, load, splat, store};
use crate::Result;
use crate::threads::check_interrupt;

const SLOPE: f64 = 0.08;
const VALUES_PER_TASK: usize = 1 << 13;

/// One of the two activations. It is `Swoosh` of swoosh.cu.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Swoosh {
    shift: f64,
    offset: f64,
    /// The same for the CUDA kernels in `f32`.
    narrow: [f32; 2],
}

impl Swoosh {
    /// SwooshL.
    pub const LEFT: Self = Self::new(4.0, 0.035);
    /// SwooshR.
    pub const RIGHT: Self = Self::new(1.0, 0.313_261_687);

    const fn new(shift: f64, offset: f64) -> Self {
        Self { shift, offset, narrow: [shift as f32, offset as f32] }
    }

    /// An output that is empty is not written.
    pub(super) fn apply<F: Real, T: Stored<F>>(
        self,
        inputs: &[T],
        values: &mut [F],
        derivatives: &mut [F],
    ) -> Result<()> {
        let level = instruction_set()?;
        let [mut values, mut derivatives] =
            [values, derivatives].map(|out| out.chunks_mut(VALUES_PER_TASK));
        let with_outputs = |inputs| (inputs, [values.next(), derivatives.next()]);
        let tasks: Vec<_> = inputs.chunks(VALUES_PER_TASK).map(with_outputs).collect();
        tasks.into_par_iter().for_each_init(Vec::new, |scratch, (inputs, outputs)| {
            check_interrupt();
            self.apply_to_task(level, T::widen(inputs, scratch), outputs);
        });
        Ok(())
    }

    fn apply_to_task<F: Real>(self, level: Level, inputs: &[F], outputs: [Option<&mut [F]>; 2]) {
        dispatch!(level, simd => self.apply_vectors(simd, inputs, outputs));
    }

    #[inline(always)]
    fn apply_vectors<S: Simd, F: Real>(
        self,
        simd: S,
        inputs: &[F],
        mut outputs: [Option<&mut [F]>; 2],
    ) {
        let whole = inputs.len() - inputs.len() % lanes::<S, F>();
        for at in (0..whole).step_by(lanes::<S, F>()) {
            for (out, result) in outputs.iter_mut().zip(self.of::<S, F>(load(simd, inputs, at))) {
                if let Some(out) = out {
                    store::<S, F>(result, out, at);
                }
            }
        }
        let (tail, mut padded) = (&inputs[whole..], [F::default(); MAX_LANES]);
        padded[..tail.len()].copy_from_slice(tail);
        for (out, result) in outputs.into_iter().zip(self.of::<S, F>(load(simd, &padded, 0))) {
            if let Some(out) = out {
                out[whole..].copy_from_slice(&result.as_slice()[..tail.len()]);
            }
        }
    }

    /// The value and the derivative.
    #[inline(always)]
    fn of<S: Simd, F: Real>(self, x: Vector<S, F>) -> [Vector<S, F>; 2] {
        let (simd, shifted) = (x.token(), x - F::of(self.shift));
        let (small, is_right) = (exp::<S, F>(-shifted.abs()), shifted.simd_gt(F::of(0.0)));
        // log(1 + small) is 2 atanh(u), whose series gains over 3 bits with each term.
        let u = small / (small + F::of(2.0));
        let mut series = splat::<S, F>(simd, 0.0);
        for term in (0..=F::FRACTION_BITS / 3).rev() {
            series = series.mul_add(u * u, F::of(2.0 / f64::from(2 * term + 1)));
        }
        let line =
            is_right.select(x.mul_add(F::of(1.0 - SLOPE), F::of(-self.shift)), x * F::of(-SLOPE));
        let sigmoid = is_right.select(splat::<S, F>(simd, 1.0), small) / (small + F::of(1.0));
        [
            series.mul_add(u, line - F::of(self.offset)),
            x.simd_eq(x).select(sigmoid - F::of(SLOPE), x),
        ]
    }
}
