//! Symbol tables, lexicons, and text to token ids for CTC speech models.
//!
//! ```
//! use ctcgraph_lexicon::{SymbolTable, Tokenizer, TokenizerOptions};
//!
//! let table = SymbolTable::from_symbols(["<blk>", "<unk>", "a", "b"])?;
//! let tokenizer = Tokenizer::new(table, &TokenizerOptions::default())?;
//! let (ids, unknowns) = tokenizer.encode(&["ab ba", "abc"])?;
//! assert_eq!(ids.to_lists(), [vec![2, 3, 3, 2], vec![2, 3, 1]]);
//! assert_eq!(unknowns.count(), 1);
//! # Ok::<(), ctcgraph_lexicon::Error>(())
//! ```

// `#[doc(hidden)]` items are only for the `ctcgraph` crate, which pins this exact version.

mod error;
mod gzip;
#[doc(hidden)]
pub mod htk;
#[doc(hidden)]
pub mod interrupt;
mod lexicon;
mod lines;
mod marks;
mod model;
mod normal_form;
#[doc(hidden)]
pub mod opened;
mod options;
mod pieces;
mod quotes;
mod stress;
mod symbols;
mod token_ids;
mod tokenizer;
mod vocabulary;

pub use encoding_rs::Encoding;

#[doc(hidden)]
pub use error::Excerpt;
pub use error::{Error, ErrorKind, Place, Result};
#[doc(hidden)]
pub use gzip::{MAX_UNPACK_RATIO, SPARE_UNPACK_BYTES};
pub use lexicon::{
    Lexicon, LexiconFormat, LexiconOptions, Pronunciation, WordFault, WordProblem, WordProblems,
};
pub use lines::Input;
#[doc(hidden)]
pub use lines::{Line, LineReader, parse_encoding};
pub use marks::WordMark;
#[doc(hidden)]
pub use marks::{is_tag, is_unspaced_script};
pub use model::ModelUnits;
pub use normal_form::NormalForm;
pub use options::{Case, DelimiterAt, OnOov, Punctuation, TokenizerOptions, Unit, Whitespace};
pub use pieces::SentencePiece;
#[doc(hidden)]
pub use quotes::straight_quotes;
pub use symbols::{SymbolTable, WordList};
pub use token_ids::{TokenIds, Word};
pub use tokenizer::{GuessedPieces, TextStyle, Tokenizer, Unknown, Unknowns};
#[doc(hidden)]
pub use tokenizer::{TokenPart, is_apostrophe, is_punctuation};
pub use vocabulary::{Silence, Spelling, Vocabulary};

/// The id of a token or a word, and so the label of an arc.
pub type Label = u32;

/// The largest id. The next value is the [`WILDCARD`], and both still fit in OpenFst's `i32` labels
/// after adding one.
pub const MAX_ID: Label = i32::MAX as Label - 2;

/// The reserved label that matches any speech. It replaces text that the model cannot spell.
pub const WILDCARD: Label = MAX_ID + 1;
