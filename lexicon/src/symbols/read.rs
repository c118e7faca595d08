//! The two file forms of a symbol table.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Builder, SymbolTable};
use crate::{ErrorKind, Label, LineReader, Place, Result};

struct Row {
    symbol: Box<str>,
    id: Label,
    line: u64,
}

pub(super) fn table(mut lines: LineReader) -> Result<SymbolTable> {
    let path = lines.input().path().clone();
    let rows = match lines.peek_line()? {
        Some(line) if opens_json(line.text) => json_rows(lines)?,
        _ => text_rows(lines)?,
    };
    if rows.is_empty() {
        return Err(ErrorKind::Empty("symbols").at(Place::File(path)));
    }
    // Repeats are checked last: a SentencePiece `.vocab` starts with several scores of 0, and
    // only a later line tells what it is.
    let mut builder = Builder::new();
    for row in rows {
        builder
            .insert(row.symbol, row.id)
            .map_err(|kind| kind.at(Place::Line(path.clone(), row.line)))?;
    }
    Ok(builder.finish())
}

/// Tells `{"a": 0` from `{ 0`, which lists the symbol `{`.
pub(super) fn opens_json(line: &str) -> bool {
    let rest = line.trim().strip_prefix('{').map(str::trim_start);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '}']))
}

fn text_rows(mut lines: LineReader) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    while let Some(line) = lines.next_line()? {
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

fn json_rows(lines: LineReader) -> Result<Vec<Row>> {
    let path = lines.input().path().clone();
    // The same table may as well be saved on one line.
    let json = lines.into_text(LineReader::MAX_LINE_BYTES)?;
    let Members(members) = serde_json::from_str(&json).map_err(|error| {
        let line = error.line() as u64;
        ErrorKind::Json(error.to_string()).at(Place::Line(path.clone(), line))
    })?;
    let (mut counted, mut line) = (0, 1);
    let row = |(symbol, id): (Box<str>, &RawValue)| {
        let offset = id.get().as_ptr().addr() - json.as_ptr().addr();
        line += json[counted..offset].matches('\n').count() as u64;
        counted = offset;
        let id = id.get().parse().map_err(|_| {
            match id.get() {
                table if table.starts_with('{') => {
                    ErrorKind::NestedTables { language: symbol.to_string() }
                }
                found => ErrorKind::BadId { found: found.into() },
            }
            .at(Place::Line(path.clone(), line))
        })?;
        Ok(Row { symbol, id, line })
    };
    members.into_iter().map(row).collect()
}

/// The members of a JSON object, repeated names included, which a map would drop.
struct Members<'a>(Vec<(Box<str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object that maps symbols to ids")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
