//! Label lines: `[start [end]] name [score] {name [score]}`.

use ctcgraph_lexicon::Line;
use encoding_rs::Encoding;

use super::fields::{self, Field};
use crate::{Error, Result};

pub(in crate::corpus) struct MlfLabel {
    pub(in crate::corpus) name: String,
    /// 1 for the first label on its line.
    pub(in crate::corpus) level: usize,
    /// The start of its line, in units of 100 ns.
    pub(in crate::corpus) start: Option<f64>,
    pub(in crate::corpus) line: u64,
}

/// Appends the labels of `line`, finest level first.
pub(super) fn parse_line(
    line: Line<'_>,
    encoding: &'static Encoding,
    labels: &mut Vec<MlfLabel>,
) -> Result<()> {
    let mut fields = fields::split(line.text).peekable();
    let is_number = |field: &Field<'_>| field.number().is_some();
    let start = fields.next_if(is_number).and_then(Field::number);
    fields.next_if(is_number);
    for level in 1.. {
        let name = match fields.next() {
            None if level > 1 => break,
            Some(name) if !is_number(&name) => name,
            _ => {
                return Err(line
                    .unexpected("a label (one that is a number needs double quotes)")
                    .into());
            }
        };
        let name = name.text(encoding).map_err(|cause| Error::at(line.place(), cause))?;
        labels.push(MlfLabel { name: name.into_owned(), level, start, line: line.number });
        fields.next_if(is_number);
    }
    Ok(())
}
