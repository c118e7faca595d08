//! HTK parameter kinds.

use std::fmt;
use std::str::FromStr;

use crate::{Error, TextError};

const BASES: [&str; 13] = [
    "WAVEFORM",
    "LPC",
    "LPREFC",
    "LPCEPSTRA",
    "LPDELCEP",
    "IREFC",
    "MFCC",
    "FBANK",
    "MELSPEC",
    "USER",
    "DISCRETE",
    "PLP",
    "ANON",
];
const BASE_BITS: u16 = 0x3f;

/// In the order in which HTK prints them.
const QUALIFIERS: [(&str, u16); 10] = [
    ("E", ParameterKind::ENERGY),
    ("D", ParameterKind::DERIVATIVES[0]),
    ("N", ParameterKind::NO_STATIC_ENERGY),
    ("A", ParameterKind::DERIVATIVES[1]),
    ("T", ParameterKind::DERIVATIVES[2]),
    ("C", ParameterKind::COMPRESSED),
    ("K", ParameterKind::CHECKSUM),
    ("Z", ParameterKind::ZERO_MEAN),
    ("0", ParameterKind::C0),
    ("V", 0x4000),
];

/// An HTK parameter kind. It parses from, and displays as, a name such as `MFCC_D_A_0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct ParameterKind(u16);

impl ParameterKind {
    /// The kind of features that HTK did not compute.
    #[doc(hidden)]
    pub const USER: Self = Self(9);
    pub(crate) const WAVEFORM: Self = Self(0);
    pub(crate) const IREFC: Self = Self(5);
    pub(crate) const DISCRETE: Self = Self(10);
    pub(crate) const ANON: Self = Self(12);

    pub(crate) const ENERGY: u16 = 0x40;
    pub(crate) const NO_STATIC_ENERGY: u16 = 0x80;
    pub(crate) const DERIVATIVES: [u16; 3] = [0x100, 0x200, 0x8000];
    pub(crate) const COMPRESSED: u16 = 0x400;
    pub(crate) const ZERO_MEAN: u16 = 0x800;
    pub(crate) const CHECKSUM: u16 = 0x1000;
    pub(crate) const C0: u16 = 0x2000;

    /// The kind with this code in a file's header, if there is one.
    #[doc(hidden)]
    pub fn from_code(code: u16) -> Option<Self> {
        (usize::from(code & BASE_BITS) < BASES.len()).then_some(Self(code))
    }

    /// The code in a file's header.
    #[doc(hidden)]
    pub fn code(self) -> u16 {
        self.0
    }

    /// The kind without `_C` and `_K`, which say only how the values are stored.
    #[must_use]
    pub(crate) fn content(self) -> Self {
        self.with(Self::COMPRESSED | Self::CHECKSUM, false)
    }

    pub(crate) fn base(self) -> Self {
        Self(self.0 & BASE_BITS)
    }

    pub(crate) fn with_base(self, base: Self) -> Self {
        Self(self.0 & !BASE_BITS | base.base().0)
    }

    pub(crate) fn has(self, qualifier: u16) -> bool {
        self.0 & qualifier != 0
    }

    pub(crate) fn with(self, qualifier: u16, present: bool) -> Self {
        Self(if present { self.0 | qualifier } else { self.0 & !qualifier })
    }

    /// The number of delta orders (delta, acceleration, third) after the static coefficients.
    pub(crate) fn orders(self) -> usize {
        Self::DERIVATIVES.iter().rposition(|&bit| self.has(bit)).map_or(0, |order| order + 1)
    }

    pub(crate) fn with_orders(self, orders: usize) -> Self {
        let bits = Self::DERIVATIVES.into_iter().enumerate();
        bits.fold(self, |kind, (order, bit)| kind.with(bit, order < orders))
    }

    /// Whether this kind is always stored as 16-bit integers.
    pub(crate) fn is_integral(self) -> bool {
        matches!(self.base(), Self::WAVEFORM | Self::IREFC | Self::DISCRETE)
    }

    pub(crate) fn is_compressed(self) -> bool {
        self.has(Self::COMPRESSED) && !self.is_integral()
    }

    pub(crate) fn value_bytes(self) -> usize {
        if self.is_integral() || self.is_compressed() { 2 } else { 4 }
    }
}

impl FromStr for ParameterKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let upper = name.to_ascii_uppercase();
        let mut parts = upper.split('_');
        let base = parts.next().and_then(|base| BASES.iter().position(|&known| known == base));
        let code = base.and_then(|base| {
            parts.try_fold(base as u16, |code, part| {
                Some(code | QUALIFIERS.iter().find(|(letter, _)| *letter == part)?.1)
            })
        });
        code.map(Self).ok_or_else(|| TextError::syntax("a kind such as MFCC_0_D_A", name).into())
    }
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(BASES[usize::from(self.base().0)])?;
        let mut present = QUALIFIERS.iter().filter(|(_, bit)| self.has(*bit));
        present.try_for_each(|(letter, _)| write!(f, "_{letter}"))
    }
}
