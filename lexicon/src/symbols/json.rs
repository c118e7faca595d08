//! Tables in JSON: Hugging Face's `vocab.json`, flat or with a table for each language, lists, and
//! pyctcdecode's `alphabet.json`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{Error, ErrorKind, Label, LineReader, Place, Result};

/// Whether `line` starts a JSON table, as `{"a": 0` and `["a"` do. `{ 0` and `[PAD]` are lines of
/// text tables.
pub(super) fn opens_json(line: &str) -> bool {
    let rest = line.trim().strip_prefix(['{', '[']).map(str::trim_start);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '}']))
}

/// The rows of the file's one table, or of the table of `language`, and whether it is pyctcdecode's
/// alphabet.
pub(super) fn rows(lines: LineReader, language: Option<&str>) -> Result<(Vec<Row>, bool)> {
    let path = lines.input().path().clone();
    // A table may be saved on one line, so the whole file has the limit of a line.
    let text = lines.into_text(LineReader::MAX_LINE_BYTES)?;
    let mut file = JsonFile { text: &text, path, counted: 0, line: 1 };
    if text.trim_start().starts_with('[') {
        refuse_language(language, &file.path)?;
        return Ok((file.list(&text)?, false));
    }
    let Members(mut members) = file.parse(&text)?;
    if let Some((_, labels)) =
        members.iter().find(|(name, it)| &**name == "labels" && it.get().starts_with('['))
    {
        refuse_language(language, &file.path)?;
        return Ok((file.list(labels.get())?, true));
    }
    if let Some((_, first)) = members.first().filter(|(_, value)| value.get().starts_with('{')) {
        let line = file.line_of(first.get());
        let table = pick(&members, language).map_err(|cause| file.error(line, cause))?;
        Members(members) = file.parse(table.get())?;
    } else {
        refuse_language(language, &file.path)?;
    }
    let row = |(symbol, id): (Box<str>, &RawValue)| {
        let line = file.line_of(id.get());
        let not_an_id = |_| file.error(line, ErrorKind::BadId { found: id.get().into() });
        Ok(Row { symbol, id: id.get().parse().map_err(not_an_id)?, line })
    };
    Ok((members.into_iter().map(row).collect::<Result<_>>()?, false))
}

pub(super) fn refuse_language(language: Option<&str>, path: &Path) -> Result<()> {
    language.map_or(Ok(()), |_| Err(ErrorKind::OneLanguage.at(Place::file(path))))
}

fn pick<'a>(tables: &[Member<'a>], language: Option<&str>) -> Result<&'a RawValue, ErrorKind> {
    let listed = || tables.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ");
    let language = language.ok_or_else(|| ErrorKind::NestedTables { language: listed() })?;
    let missing = || ErrorKind::NoSuchLanguage { language: language.into(), listed: listed() };
    tables.iter().find(|(name, _)| **name == *language).map(|&(_, table)| table).ok_or_else(missing)
}

struct JsonFile<'a> {
    text: &'a str,
    path: Arc<Path>,
    /// The bytes whose line ends have been counted, and the line on which they end.
    counted: usize,
    line: u64,
}

impl<'a> JsonFile<'a> {
    fn parse<T: Deserialize<'a>>(&mut self, part: &'a str) -> Result<T> {
        let first_line = self.line_of(part);
        serde_json::from_str(part).map_err(|error| {
            let line = first_line + (error.line() as u64).saturating_sub(1);
            self.error(line, ErrorKind::Json(error.to_string()))
        })
    }

    fn list(&mut self, part: &'a str) -> Result<Vec<Row>> {
        let (symbols, line) = (self.parse::<Vec<Box<str>>>(part)?, self.line);
        Ok((0..).zip(symbols).map(|(id, symbol)| Row { symbol, id, line }).collect())
    }

    /// Calls must come in text order.
    fn line_of(&mut self, part: &str) -> u64 {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.counted..offset].matches('\n').count() as u64;
        self.counted = offset;
        self.line
    }

    fn error(&self, line: u64, cause: ErrorKind) -> Error {
        cause.at(Place::Line(self.path.clone(), line))
    }
}

type Member<'a> = (Box<str>, &'a RawValue);

/// The members of a JSON object, repeated names included, which a map would drop.
struct Members<'a>(Vec<Member<'a>>);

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

pub(super) struct Row {
    pub(super) symbol: Box<str>,
    pub(super) id: Label,
    pub(super) line: u64,
}
