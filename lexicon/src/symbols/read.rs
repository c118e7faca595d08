//! Parsers for the file formats of a symbol table.

use std::path::Path;
use std::sync::Arc;

use super::json::{self, opens_json, refuse_language};
use super::{Builder, SymbolTable};
use crate::{ErrorKind, Label, LineReader, Place, Result};

pub(super) struct Row {
    pub(super) symbol: Box<str>,
    pub(super) id: Label,
    pub(super) line: u64,
}

/// Reads a table that states its ids.
pub(super) fn numbered_table(mut lines: LineReader) -> Result<SymbolTable> {
    let path = lines.input().path().clone();
    let rows = match lines.peek_line()? {
        Some(line) if opens_json(line.text) => json::rows(lines, None)?,
        _ => numbered_rows(lines)?,
    };
    table(rows, path)
}

/// Reads a table in any format, which is detected from the first non-blank line.
pub(super) fn any_table(lines: LineReader, language: Option<&str>) -> Result<SymbolTable> {
    let (path, mut lines) = (lines.input().path().clone(), lines.with_blank_lines());
    let mut list = List::default();
    while let Some(line) = lines.peek_line()?.filter(|line| line.text.trim().is_empty()) {
        list.push(line.text, line.number);
        lines.next_line()?;
    }
    let first = lines.peek_line()?.map_or("", |line| line.text);
    if opens_json(first) {
        return table(json::rows(lines, language)?, path);
    }
    refuse_language(language.filter(|_| !first.is_empty()), &path)?;
    let has_id = split_row(first).is_some_and(|(_, id)| id.parse::<Label>().is_ok());
    if first.is_empty() || has_id || first.trim().contains(char::is_whitespace) {
        return table(numbered_rows(lines)?, path);
    }
    while let Some(line) = lines.next_line()? {
        if line.text.trim().contains(char::is_whitespace) {
            return Err(line.unexpected("one symbol, as on the first line"));
        }
        list.push(line.text, line.number);
    }
    match list.gap {
        Some(line) => Err(ErrorKind::EmptyLineInList.at(Place::Line(path, line))),
        None => table(list.rows, path),
    }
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
}

impl List {
    fn push(&mut self, text: &str, line: u64) {
        let symbol = if text == " " { text } else { text.trim_ascii() };
        if !symbol.is_empty() {
            let id = self.rows.len() as Label;
            self.gap = self.gap.or(Some(u64::from(id) + 1).filter(|&expected| expected != line));
            self.rows.push(Row { symbol: symbol.into(), id, line });
        }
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
