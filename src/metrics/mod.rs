//! Error rates, and reports of the errors.

mod error_rate;
mod error_report;
mod references;
#[cfg(feature = "cli")]
mod sweep;
mod word_errors;

pub(crate) use error_rate::is_unspaced;
pub use error_rate::{Compare, ErrorRate, ErrorUnit};
pub use error_report::ErrorReport;
pub use references::References;
#[cfg(feature = "cli")]
pub(crate) use sweep::Sweep;
pub use word_errors::WordErrors;
