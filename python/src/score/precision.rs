//! One binding for `f32` and `f64`.

/// Something that exists in both precisions.
pub(crate) enum Precision<Single, Double> {
    Single(Single),
    Double(Double),
}

/// Evaluates an expression, which is compiled for each precision, on what `$value` holds.
macro_rules! either {
    ($value:expr, |$inner:ident| $body:expr) => {
        match $value {
            Precision::Single($inner) => $body,
            Precision::Double($inner) => $body,
        }
    };
}

/// As [`either`], and keeps the precision.
macro_rules! map {
    ($value:expr, |$inner:ident| $body:expr) => {
        match $value {
            Precision::Single($inner) => Precision::Single($body),
            Precision::Double($inner) => Precision::Double($body),
        }
    };
}

pub(crate) use {either, map};
