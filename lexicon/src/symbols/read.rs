//! Parsers for the file formats of a symbol table.

use std::path::Path;
use std::sync::Arc;

use super::json::Row;
use super::json::{self, opens_json, refuse_language};
use super::{Builder, SymbolTable};
use crate::{ErrorKind, Label, LineReader, Place, Result};

/// Reads a table that states its ids.
pub(super) fn numbered_table(mut lines: LineReader) -> Result<SymbolTable> {
    let path = lines.input().path().clone();
    let rows = match lines.peek_line()? {
        Some(line) if opens_json(line.text) => json::rows(lines, None)?.0,
        _ => numbered_rows(lines)?,
    };
    table(rows, path)
}

/// The contents of a file that lists a model's classes.
pub(crate) enum Listing {
    Table(SymbolTable),
    /// A fairseq dictionary, with the four symbols that its file leaves out.
    Fairseq(SymbolTable),
    /// pyctcdecode's alphabet, whose labels may repeat.
    Labels(Vec<Box<str>>),
}

/// Reads a table in any format, which is detected from the first non-blank line.
pub(crate) fn read_listing(path: &Path, language: Option<&str>) -> Result<Listing> {
    let mut lines = LineReader::open(path)?.with_blank_lines();
    let (path, mut list) = (lines.input().path().clone(), List::default());
    while let Some(line) = lines.peek_line()?.filter(|line| line.text.trim().is_empty()) {
        list.push(line.text, line.number);
        lines.next_line()?;
    }
    let first = lines.peek_line()?.map_or("", |line| line.text);
    if opens_json(first) {
        return match json::rows(lines, language)? {
            (rows, false) => table(rows, path).map(Listing::Table),
            (rows, true) => Ok(Listing::Labels(rows.into_iter().map(|row| row.symbol).collect())),
        };
    }
    refuse_language(language.filter(|_| !first.is_empty()), &path)?;
    let has_id = split_row(first).is_some_and(|(_, id)| id.parse::<Label>().is_ok());
    if first.is_empty() || has_id || (has_fields(first) && !first.starts_with('#')) {
        let rows = numbered_rows(lines)?;
        if !are_counts(&rows, &path) {
            return table(rows, path).map(Listing::Table);
        }
        let specials = FAIRSEQ_SPECIALS.map(|name| Row { symbol: name.into(), id: 0, line: 1 });
        return table(renumbered(specials.into_iter().chain(rows)), path).map(Listing::Fairseq);
    }
    while let Some(line) = lines.next_line()? {
        match has_fields(line.text) {
            true if line.text.starts_with('#') => list.has_comments = true,
            true => return Err(line.unexpected("one symbol, as on the first line")),
            false => list.push(line.text, line.number),
        }
    }
    match list.gap {
        Some(line) => Err(ErrorKind::EmptyLineInList.at(Place::Line(path, line))),
        None => table(list.into_rows(), path).map(Listing::Table),
    }
}

fn has_fields(line: &str) -> bool {
    line.trim().contains(char::is_whitespace)
}

/// Whether the numbers are fairseq's counts, which never rise, and not ids.
fn are_counts(rows: &[Row], path: &Path) -> bool {
    let is_named = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("dict."));
    let least = if is_named { 1 } else { 10 * rows.len() };
    rows.len() > 1
        && rows[0].id as usize >= least
        && rows.is_sorted_by(|a, b| a.id >= b.id)
        && !rows.iter().any(|row| ["<blk>", "<blank>", "<pad>", "<eps>"].contains(&&*row.symbol))
}

fn renumbered(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    rows.zip(0..).map(|(row, id)| Row { id, ..row }).collect()
}

fn table(rows: Vec<Row>, path: Arc<Path>) -> Result<SymbolTable> {
    if rows.is_empty() {
        return Err(ErrorKind::Empty("symbols").at(Place::File(path)));
    }
    // Duplicates are checked last: a SentencePiece `.vocab` starts with several scores of 0, and
    // only a later line identifies it.
    let mut builder = Builder::new();
    for row in rows {
        builder
            .insert(row.symbol, row.id)
            .map_err(|kind| kind.at(Place::Line(path.clone(), row.line)))?;
    }
    Ok(builder.finish())
}

/// A bare list, whose symbols are numbered by their lines.
#[derive(Default)]
struct List {
    rows: Vec<Row>,
    /// The first empty line before a symbol. It may have been the space symbol until an editor
    /// trimmed it.
    gap: Option<u64>,
    first_empty_line: Option<u64>,
    has_comments: bool,
}

impl List {
    fn push(&mut self, text: &str, line: u64) {
        match if text == " " { text } else { text.trim_ascii() } {
            "" => _ = self.first_empty_line.get_or_insert(line),
            symbol => {
                self.gap = self.first_empty_line;
                self.rows.push(Row { symbol: symbol.into(), id: 0, line });
            }
        }
    }

    /// A list with comments is DeepSpeech's, which writes `#` as `\#` and leaves out its last class,
    /// the blank.
    fn into_rows(mut self) -> Vec<Row> {
        if self.has_comments {
            self.rows.retain(|row| !row.symbol.starts_with('#'));
            self.rows
                .iter_mut()
                .filter(|row| &*row.symbol == "\\#")
                .for_each(|row| row.symbol = "#".into());
            let line = self.rows.last().map(|last| last.line);
            self.rows.extend(line.map(|line| Row { symbol: "<blk>".into(), id: 0, line }));
        }
        renumbered(self.rows.into_iter())
    }
}

fn numbered_rows(mut lines: LineReader) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    while let Some(line) = lines.next_line()? {
        if line.text.trim_start().is_empty() {
            continue;
        }
        let (symbol, id) =
            split_row(line.text).ok_or_else(|| line.unexpected("a symbol and its id"))?;
        let id = parse_id(id).map_err(|kind| kind.at(line.place()))?;
        rows.push(Row { symbol: symbol.into(), id, line: line.number });
    }
    Ok(rows)
}

/// Splits a line into its symbol and its id.
pub(super) fn split_row(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_end();
    let before_id = line.trim_end_matches(|c: char| !c.is_whitespace());
    let id = &line[before_id.len()..];
    let symbol = match (before_id.trim(), before_id.trim_ascii()) {
        ("", "") => before_id.get(..1)?,
        ("", other_white_space) => other_white_space,
        (symbol, _) if symbol.contains(char::is_whitespace) => return None,
        (symbol, _) => symbol,
    };
    Some((symbol, id))
}

fn parse_id(text: &str) -> Result<Label, ErrorKind> {
    text.parse().map_err(|_| {
        let found = text.to_owned();
        match text.parse::<f64>() {
            Ok(score) if score.is_sign_negative() => ErrorKind::ScoreForId { found },
            _ => ErrorKind::BadId { found },
        }
    })
}

/// The start of each of fairseq's dictionaries. Its CTC takes the first for the blank.
pub(crate) const FAIRSEQ_SPECIALS: [&str; 4] = ["<s>", "<pad>", "</s>", "<unk>"];
