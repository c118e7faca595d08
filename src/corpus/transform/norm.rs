//! CMVN statistics as HTK's HCompV writes them, and the masks that select a file for each
//! utterance.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use ctcgraph_lexicon::LineReader;
use foldhash::HashMap;
use regex::Regex;

use crate::corpus::CorpusError;
use crate::error::InFile;
use crate::{Result, TextError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Statistic {
    Mean,
    Variance,
    Scale,
}

impl Statistic {
    fn tag(self) -> &'static str {
        match self {
            Self::Mean => "<MEAN>",
            Self::Variance => "<VARIANCE>",
            Self::Scale => "<VARSCALE>",
        }
    }
}

/// The files of one statistic: one for each speaker, say, or one for all.
#[derive(Clone, Debug)]
pub(super) struct Table {
    statistic: Statistic,
    /// A directory if there is a mask, and else the file.
    path: PathBuf,
    mask: Option<(String, Regex)>,
    cache: Arc<RwLock<HashMap<PathBuf, Arc<[f32]>>>>,
}

impl Table {
    pub(super) fn new(directory: PathBuf, mask: &str, statistic: Statistic) -> Option<Self> {
        let mask = Some((mask.into(), compile_mask(mask)?));
        Some(Self { statistic, path: directory, mask, cache: Arc::default() })
    }

    pub(super) fn global(path: PathBuf) -> Self {
        Self { statistic: Statistic::Scale, path, mask: None, cache: Arc::default() }
    }

    /// The vector for the utterance with this logical name. It must have one of `lengths`.
    pub(super) fn vector(&self, name: &str, lengths: &[usize]) -> Result<Arc<[f32]>> {
        let path = self.file_of(name)?;
        let cached = self.cache.read().unwrap_or_else(PoisonError::into_inner).get(&path).cloned();
        let vector = match cached {
            Some(vector) => vector,
            None => {
                // No lock is held while reading, so two threads may both read it.
                let vector = read_vector(&path, self.statistic)?;
                let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
                cache.entry(path.clone()).or_insert(vector).clone()
            }
        };
        if !lengths.contains(&vector.len()) {
            let (found, expected) = (vector.len(), lengths[0]);
            return Err(CorpusError::VectorLength { found, expected }).in_file(path);
        }
        Ok(vector)
    }

    fn file_of(&self, name: &str) -> Result<PathBuf> {
        let Some((mask, expression)) = &self.mask else { return Ok(self.path.clone()) };
        let rooted = format!("/{}", name.replace('\\', "/"));
        let unmatched = || CorpusError::MaskMismatch { mask: mask.clone(), name: name.into() };
        let captures = expression.captures(&rooted).ok_or_else(unmatched)?;
        let file: String = captures.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        Ok(self.path.join(file.trim_start_matches('/')))
    }
}

/// `*` is any run, `?` a character, `%` a captured one, and `[...]` one of a class. The expression
/// is for a name with a `/` put before it, since a mask may start at any directory.
fn compile_mask(mask: &str) -> Option<Regex> {
    let mut expression = String::from(if mask.starts_with(['*', '/']) { "^" } else { "^.*/" });
    if mask.starts_with('/') {
        expression.push('/');
    }
    let mut rest = mask;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '*' => expression += ".*",
            '?' => expression += ".",
            '%' => expression += "(.)",
            '[' => {
                let class;
                (class, rest) = rest.split_once(']')?;
                let negation = if class.starts_with(['!', '^']) { "^" } else { "" };
                let members = regex::escape(&class[negation.len()..]).replace(r"\-", "-");
                expression += &format!("[{negation}{members}]");
            }
            other => expression += &regex::escape(other.encode_utf8(&mut [0; 4])),
        }
    }
    Regex::new(&(expression + "$")).ok()
}

/// Reads the `n v...` after the statistic's tag. One file may hold both a mean and a variance.
fn read_vector(path: &Path, statistic: Statistic) -> Result<Arc<[f32]>> {
    let mut lines = LineReader::open(path)?;
    let (mut is_inside, mut length, mut values) = (false, None, Vec::new());
    while let Some(line) = lines.next_line()? {
        for field in line.text.replace('<', " <").replace('>', "> ").split_whitespace() {
            if field.starts_with('<') {
                is_inside = field.eq_ignore_ascii_case(statistic.tag());
            } else if is_inside && length.is_none() {
                length = Some(field.parse().map_err(|_| line.unexpected("the number of values"))?);
            } else if is_inside {
                let (expected, is_valid): (_, fn(&f32) -> bool) = match statistic {
                    Statistic::Mean => ("a number", |value| value.is_finite()),
                    _ => ("a variance above 0", |value| value.is_finite() && *value > 0.0),
                };
                let bad = || TextError::syntax(expected, field).at(line.place());
                values.push(field.parse().ok().filter(is_valid).ok_or_else(bad)?);
            }
        }
    }
    match length {
        None => Err(TextError::Empty(statistic.tag())).in_file(path),
        Some(expected) if expected != values.len() => {
            Err(CorpusError::VectorLength { found: values.len(), expected }).in_file(path)
        }
        Some(_) => Ok(values.into()),
    }
}
