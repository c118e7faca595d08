//! Problems in a model's file that do not stop it from being used.

use super::Dropped;
use crate::Place;

/// A warning about an n-gram model. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LmWarning {
    #[error("{0}")]
    Dropped(Dropped),
    #[error(
        "{first}: the log-probability is above 0, which is invalid; it is used unchanged (such \
         lines: {count})"
    )]
    PositiveLogProbability { first: Place, count: u64 },
}
