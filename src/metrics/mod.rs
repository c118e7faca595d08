//! Error rates, and reports of the errors.

mod error_rate;
mod error_report;
mod oracle;
mod references;
mod sweep;
mod warning;
mod word_errors;

pub(crate) use error_rate::is_unspaced;
pub use error_rate::{Compare, ErrorRate, ErrorUnit};
pub use error_report::ErrorReport;
pub(crate) use references::References;
pub(crate) use sweep::Sweep;
pub use warning::MetricsWarning;
pub use word_errors::WordErrors;
pub(crate) use word_errors::{Edit, edits};
