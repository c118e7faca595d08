//! The two types of score.

/// `f32` or `f64`.
pub trait Float: sealed::Real {}

impl Float for f32 {}
impl Float for f64 {}

pub(crate) use sealed::Real;

#[allow(unreachable_pub, reason = "it bounds a public trait, but is not for users to name")]
pub(crate) mod sealed {
    use fearless_simd::SimdFloatElement;

    use crate::cuda::DeviceRepr;

    pub trait Real: SimdFloatElement + DeviceRepr + Into<f64> + Send + Sync + 'static {
        const FRACTION_BITS: u32;
        const EXPONENT_BIAS: u32;
        /// Powers of two below this are treated as zero. The product of two is still a normal
        /// number.
        const NEGLIGIBLE_EXPONENT: f64;
        /// Posteriors up to this count as zero, which keeps their products from becoming subnormal.
        const NEGLIGIBLE_POSTERIOR: f64;
        /// The degree of Taylor's series that gives `exp` to the last bit on ±ln(2)/2.
        const EXP_DEGREE: usize;
        /// The coefficients, highest first, that give `exp2` to about two units in the last place on ±1/2.
        const EXP2_POLYNOMIAL: &[f64];
        /// ln(2) as a sum. The first term has few significant bits, so that its multiples are
        /// exact.
        const LN_2_PARTS: (f64, f64);

        fn of(value: f64) -> Self;

        #[inline(always)]
        fn wide(self) -> f64 {
            self.into()
        }
    }

    impl Real for f32 {
        const FRACTION_BITS: u32 = 23;
        const EXPONENT_BIAS: u32 = 127;
        const NEGLIGIBLE_EXPONENT: f64 = -60.0;
        const NEGLIGIBLE_POSTERIOR: f64 = 1e-12;
        const EXP_DEGREE: usize = 7;
        // A minimax fit of the relative error, which is exact at 0.
        #[allow(clippy::approx_constant, reason = "the fit does not give ln(2)")]
        const EXP2_POLYNOMIAL: &[f64] =
            &[0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147, 1.0];
        const LN_2_PARTS: (f64, f64) = (355.0 / 512.0, std::f64::consts::LN_2 - 355.0 / 512.0);

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as f32
        }
    }

    impl Real for f64 {
        const FRACTION_BITS: u32 = 52;
        const EXPONENT_BIAS: u32 = 1023;
        const NEGLIGIBLE_EXPONENT: f64 = -500.0;
        const NEGLIGIBLE_POSTERIOR: f64 = 1e-140;
        const EXP_DEGREE: usize = 13;
        // Taylor's series.
        const EXP2_POLYNOMIAL: &[f64] = &{
            let mut terms = [1.0; Self::EXP_DEGREE + 1];
            let mut degree = 1;
            while degree <= Self::EXP_DEGREE {
                let at = Self::EXP_DEGREE - degree;
                terms[at] = terms[at + 1] * std::f64::consts::LN_2 / degree as f64;
                degree += 1;
            }
            terms
        };
        const LN_2_PARTS: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);

        #[inline(always)]
        fn of(value: f64) -> Self {
            value
        }
    }
}
