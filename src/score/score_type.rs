//! The types in which a caller's tensor may hold scores.

/// `ScoreType` of scores.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs, reason = "the names say it")]
pub enum ScoreType {
    F32,
    F16,
    BF16,
    F64,
}

impl ScoreType {
    /// The type in which these are computed with.
    #[must_use]
    pub(crate) fn real(self) -> Self {
        if self == Self::F64 { self } else { Self::F32 }
    }
}

/// `Constant` of scores.cuh: a number in both precisions.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Constant(f64, f32);

impl Constant {
    pub(crate) fn get(self) -> f64 {
        self.0
    }
}

impl From<f64> for Constant {
    fn from(value: f64) -> Self {
        Self(value, value as f32)
    }
}
