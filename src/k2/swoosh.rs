//! Zipformer's Swoosh activations, log(1 + exp(x - shift)) - 0.08 x - offset, with their derivatives.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::Result;
use crate::cuda::{DeviceRepr, Module, module};
use crate::score::{
    Constant, Queue, ScoreType, THREADS, block_for_each, input, kernel, output, with_types,
};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::{exp, ln_1p};
use crate::simd::stored::Stored;
use crate::simd::vector::{MAX_LANES, Vector, lanes, load, splat, store};
use crate::threads::check_interrupt;

static MODULE: Module = module!("k2_swoosh");

const SLOPE: f64 = 0.08;
const VALUES_PER_TASK: usize = 1 << 13;
/// `VALUES` of swoosh.cu.
const VALUES_PER_THREAD: usize = 8;

/// One of the two activations.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Swoosh {
    shift: Constant,
    offset: Constant,
}

impl Swoosh {
    /// SwooshL, or else SwooshR.
    pub fn new(is_left: bool) -> Self {
        let (shift, offset) = if is_left { (4.0, 0.035) } else { (1.0, 0.313_261_687) };
        Self { shift: shift.into(), offset: offset.into() }
    }

    #[inline(always)]
    fn write_values<S: Simd, F: Real>(
        self,
        simd: S,
        x: &[F],
        values: &mut [F],
        derivatives: Option<&mut [F]>,
    ) {
        match derivatives {
            Some(out) => Self::map(
                simd,
                [x],
                [values, out],
                #[inline(always)]
                |[x]| self.of::<S, F>(x),
            ),
            None => Self::map(
                simd,
                [x],
                [values],
                #[inline(always)]
                |[x]| [self.of::<S, F>(x)[0]],
            ),
        }
    }

    #[inline(always)]
    fn write_gradient<S: Simd, F: Real>(self, simd: S, x: &[F], weights: &[F], out: &mut [F]) {
        Self::map(
            simd,
            [x, weights],
            [out],
            #[inline(always)]
            |[x, weight]| [self.of::<S, F>(x)[1] * weight],
        );
    }

    /// Writes `function` of the values of each position, whole vectors at a time.
    #[inline(always)]
    fn map<S: Simd, F: Real, const IN: usize, const OUT: usize>(
        simd: S,
        inputs: [&[F]; IN],
        mut outputs: [&mut [F]; OUT],
        function: impl Fn([Vector<S, F>; IN]) -> [Vector<S, F>; OUT],
    ) {
        let (len, mut vectors) = (inputs[0].len(), [splat::<S, F>(simd, 0.0); IN]);
        let whole = len - len % lanes::<S, F>();
        for at in (0..whole).step_by(lanes::<S, F>()) {
            for (vector, input) in vectors.iter_mut().zip(inputs) {
                *vector = load(simd, input, at);
            }
            for (out, result) in outputs.iter_mut().zip(function(vectors)) {
                store::<S, F>(result, out, at);
            }
        }
        for (vector, input) in vectors.iter_mut().zip(inputs) {
            let mut padded = [F::default(); MAX_LANES];
            padded[..len - whole].copy_from_slice(&input[whole..]);
            *vector = load(simd, &padded, 0);
        }
        for (out, result) in outputs.into_iter().zip(function(vectors)) {
            out[whole..].copy_from_slice(&result.as_slice()[..len - whole]);
        }
    }

    /// The value and the derivative.
    #[inline(always)]
    fn of<S: Simd, F: Real>(self, x: Vector<S, F>) -> [Vector<S, F>; 2] {
        let (shift, offset) = (self.shift.get(), self.offset.get());
        let (simd, shifted) = (x.token(), x - F::of(shift));
        let (small, is_right) = (exp::<S, F>(-shifted.abs()), shifted.simd_gt(F::of(0.0)));
        let line = is_right.select(x.mul_add(F::of(1.0 - SLOPE), F::of(-shift)), x * F::of(-SLOPE));
        let sigmoid = is_right.select(splat::<S, F>(simd, 1.0), small) / (small + F::of(1.0));
        [
            line - F::of(offset) + ln_1p::<S, F>(small),
            x.simd_eq(x).select(sigmoid - F::of(SLOPE), x),
        ]
    }
}

/// One pass over `len` inputs, which writes either the values or the gradient.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct SwooshJob {
    pub swoosh: Swoosh,
    pub len: usize,
    pub inputs: u64,
    /// Reals, as the next two are.
    pub values: u64,
    /// Optional, beside the values.
    pub derivatives: u64,
    pub weights: u64,
    /// Each derivative times its weight, in the type of the inputs.
    pub gradient: u64,
}

// SAFETY: it has the layout of the struct of its name in swoosh.cu.
unsafe impl DeviceRepr for SwooshJob {}

impl SwooshJob {
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error.
    pub unsafe fn run(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_types!(stored, self.run_on_cpu()) };
            let grid = block_for_each(self.len.div_ceil(THREADS * VALUES_PER_THREAD))?;
            match self.gradient {
                0 => gpu.launch(kernel!(MODULE, "swoosh", stored), grid, self)?,
                _ => gpu.launch(kernel!(MODULE, "swoosh_gradient", stored), grid, self)?,
            }
        }
        Ok(())
    }

    unsafe fn run_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        let (level, swoosh, len) = (instruction_set()?, self.swoosh, self.len);
        // SAFETY: as for `run`.
        let (inputs, weights, [values, derivatives], gradient) = unsafe {
            let reals = [self.values, self.derivatives].map(|address| output::<F>(address, len));
            (
                input::<T>(self.inputs, len),
                input::<F>(self.weights, len),
                reals,
                output::<T>(self.gradient, len),
            )
        };
        let [mut values, mut derivatives] =
            [values, derivatives].map(|all| all.chunks_mut(VALUES_PER_TASK));
        let mut backward =
            weights.chunks(VALUES_PER_TASK).zip(gradient.chunks_mut(VALUES_PER_TASK));
        let task = |inputs| (inputs, values.next(), derivatives.next(), backward.next());
        let tasks: Vec<_> = inputs.chunks(VALUES_PER_TASK).map(task).collect();
        let run = |(wide_in, wide_out): &mut (Vec<F>, Vec<F>),
                   (x, values, derivatives, backward)| {
            check_interrupt();
            let x = T::widen(x, wide_in);
            if let Some(values) = values {
                dispatch!(level, simd => swoosh.write_values(simd, x, values, derivatives));
            } else if let Some((weights, out)) = backward {
                let write = |out: &mut [F]| dispatch!(level, simd => swoosh.write_gradient(simd, x, weights, out));
                T::write_with(out, wide_out, write);
            }
        };
        tasks.into_par_iter().for_each_init(Default::default, run);
        Ok(())
    }
}
