//! Keys as the names of files, and back.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Whether `c` is illegal in a file name on some system, or is a leading dot, which hides the file.
fn is_escaped(c: char, is_first: bool) -> bool {
    c.is_ascii_control() || r#"%/\:*?"<>|"#.contains(c) || (is_first && c == '.')
}

/// Percent-encodes each such character.
pub(crate) fn escape_file_name(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for c in name.chars() {
        if is_escaped(c, escaped.is_empty()) {
            escaped += &format!("%{:02X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Reverses `escape_file_name`. A `%XX` that it would not have written is kept.
pub(super) fn unescape_file_name(name: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("%([0-7][0-9A-F])").expect("a valid expression"));
    let character = |escape: &Captures<'_>| {
        let c = u8::from_str_radix(&escape[1], 16).ok().map(char::from);
        c.filter(|&c| is_escaped(c, true)).map_or_else(|| escape[0].to_owned(), String::from)
    };
    ESCAPE.replace_all(name, character).into_owned()
}
