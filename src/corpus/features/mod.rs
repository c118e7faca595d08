//! Matrices of features or scores, in HTK's, Kaldi's and NumPy's files.

mod entry;
mod file;
mod htk;
mod kaldi;
mod matrices;
mod matrix;
mod npy;
mod npz;
mod script;
mod spool;

use std::path::Path;

pub use entry::MatrixEntry;
pub use file::Shape;
pub use htk::HtkFormat;
pub use matrices::Matrices;
pub use matrix::{Matrix, Real};
pub(crate) use spool::{Spool, Spooled};

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}
