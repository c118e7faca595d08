//! Language models: backoff n-gram models in ARPA format, and grammars as weighted acceptors (G).

mod arpa;
mod error;
mod grammar;

pub(crate) use arpa::Arpa;
pub use arpa::{ArpaOptions, DropCause, Dropped};
pub use error::GrammarError;
pub use grammar::Grammar;
