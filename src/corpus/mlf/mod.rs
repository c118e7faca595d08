//! HTK's label files and master label files.

mod entry;
mod frames;
mod index;
mod label;
mod reader;
mod writer;

use std::path::Path;

use ctcgraph_lexicon::htk::looks_numeric;

pub use entry::{MlfEntry, MlfItem, Redirection};
pub(super) use frames::Clock;
pub use frames::{FrameLabels, StateList};
pub use index::{IndexEntry, IndexOptions, IndexSkip, MlfIndex};
pub use label::MlfLabel;
pub use reader::MlfReader;
pub(super) use reader::read_label_file;
pub use writer::MlfWriter;

pub(super) const HEADER: &str = "#!MLF!#";
const ALTERNATIVE: &str = "///";

/// Parses `"pattern" -> "directory"`, or the same with `=>`.
fn redirection_of(line: &str) -> Option<Redirection> {
    let (pattern, rest) = line.strip_prefix('"')?.split_once('"')?;
    let (arrow, directory) = rest.trim_start().split_at_checked(2)?;
    let directory = directory.trim();
    (matches!(arrow, "->" | "=>") && !directory.is_empty()).then(|| Redirection {
        pattern: pattern.into(),
        directory: pattern_of(directory).unwrap_or(directory).into(),
        keeps_directories: arrow == "=>",
    })
}

/// The text between the quotes, if `line` is just that. Patterns have no escapes.
pub(super) fn pattern_of(line: &str) -> Option<&str> {
    let pattern = line.strip_prefix('"')?.strip_suffix('"')?;
    (!pattern.is_empty() && !pattern.contains('"')).then_some(pattern)
}

/// The same, if it names a file: `"*/"` would give an empty key.
fn file_pattern_of(line: &str) -> Option<&str> {
    pattern_of(line).filter(|pattern| !pattern.ends_with(['/', '\\']))
}

/// Whether `line` ends an entry. After `cat` of files with no final newline, a header follows the
/// dot.
fn is_terminator(line: &str) -> bool {
    line.strip_prefix('.')
        .is_some_and(|rest| rest.is_empty() || rest.trim_start_matches('\u{feff}') == HEADER)
}

/// Whether `line`, inside the entry of the pattern `open`, is the next pattern and not a quoted
/// label.
fn opens_entry(line: &str, open: &str) -> bool {
    let Some(text) = pattern_of(line) else { return redirection_of(line).is_some() };
    let extension = |name| Path::new(name).extension();
    let is_path = |name: &str| {
        name.contains('/') && name.trim_start_matches(['.', '/']).starts_with(char::is_alphanumeric)
    };
    let is_like_open = match extension(open) {
        Some(_) => extension(text) == extension(open) && !looks_numeric(text),
        // Numeric labels are quoted too, so a number counts as a key only if it has as many digits
        // as the current key, and more than two.
        None if looks_numeric(text) => {
            looks_numeric(open) && text.len() == open.len() && text.len() > 2
        }
        // Patterns are bare words here, and a label like one would have needed no quotes.
        None => text.starts_with(char::is_alphanumeric) && !text.contains(char::is_whitespace),
    };
    is_like_open
        || (is_path(open) && is_path(text))
        || text.starts_with("*/")
        || has_label_extension(text.as_ref())
}

pub(super) fn has_label_extension(name: &Path) -> bool {
    name.extension().is_some_and(|e| e.eq_ignore_ascii_case("lab") || e.eq_ignore_ascii_case("rec"))
}
