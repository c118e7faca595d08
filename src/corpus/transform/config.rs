//! HTK's configuration files.

use std::path::{Path, PathBuf};

use ctcgraph_lexicon::{Line, LineReader};
use indexmap::IndexMap;

use super::FeatureConfig;
use super::norm::{Statistic, Table};
use crate::corpus::{CorpusWarning, ParameterKind};
use crate::{Error, Place, Result, TextError};

/// The largest delta window. A larger value is surely a typing mistake.
const MAX_WINDOW: usize = 1000;
const MAX_EXTENSION: usize = 10_000;
const MAX_ORDERS: usize = 10;
/// A limit on the total, since nested includes can multiply exponentially.
const MAX_INCLUDES: usize = 64;

struct Setting {
    written_key: String,
    value: String,
    is_prefixed: bool,
    place: Place,
}

/// The settings not yet consumed, by normalized key.
#[derive(Default)]
struct Settings(IndexMap<String, Setting>);

impl Settings {
    /// Adds those of a file, and counts the files that are included.
    fn read(&mut self, path: &Path, includes: &mut usize) -> Result<()> {
        let mut lines = LineReader::open(path)?;
        while let Some(line) = lines.next_line()? {
            if let Some(included) = included_by(line.text) {
                *includes += 1;
                if *includes > MAX_INCLUDES {
                    let expected = "at most 64 includes, and a file that does not include itself";
                    return Err(line.unexpected(expected).into());
                }
                self.read(included.as_ref(), includes)?;
            } else if let Some((key, setting)) = parse_line(line)?
                && (setting.is_prefixed || self.0.get(&key).is_none_or(|old| !old.is_prefixed))
            {
                self.0.insert(key, setting);
            }
        }
        Ok(())
    }

    fn take<T>(
        &mut self,
        key: &str,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(Setting { value, place, .. }) = self.0.shift_remove(key) else { return Ok(None) };
        parse(&value).map(Some).ok_or_else(|| Error::at(place, TextError::syntax(expected, &value)))
    }

    fn flag(&mut self, key: &str) -> Result<bool> {
        let parse = |value: &str| match value.to_ascii_uppercase().as_str() {
            "T" | "TRUE" => Some(true),
            "F" | "FALSE" => Some(false),
            _ => None,
        };
        Ok(self.take(key, "T or F", parse)?.unwrap_or(false))
    }

    fn path(&mut self, key: &str) -> Result<Option<PathBuf>> {
        self.take(key, "a path", |path| (!path.is_empty()).then(|| path.into()))
    }

    /// A directory without its mask has no effect, so it stays unconsumed and gets a warning.
    fn table(
        &mut self,
        directory: &str,
        mask: &str,
        statistic: Statistic,
    ) -> Result<Option<Table>> {
        let directory = if self.0.contains_key(mask) { self.path(directory)? } else { None };
        self.take(mask, "a mask", |mask| Table::new(directory.unwrap_or_default(), mask, statistic))
    }
}

/// The file of HTK's `#include "file"`, which would otherwise be read as a comment.
fn included_by(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix("#include")?.trim_start();
    Some(rest.strip_prefix('"')?.split_once('"')?.0)
}

fn parse_line(line: Line<'_>) -> Result<Option<(String, Setting)>> {
    let text = line.text.split('#').next().unwrap_or_default().trim();
    if text.is_empty() {
        return Ok(None);
    }
    let (name, value) = text.split_once('=').ok_or_else(|| line.unexpected("KEY = value"))?;
    let key = name.rsplit(':').next().unwrap_or(name).trim();
    let setting = Setting {
        written_key: key.into(),
        value: value.trim().trim_matches(['"', '\'']).into(),
        is_prefixed: name.contains(':'),
        place: line.place(),
    };
    Ok(Some((key.replace(['-', '_'], "").to_ascii_uppercase(), setting)))
}

fn window(text: &str) -> Option<usize> {
    text.parse().ok().filter(|window| (1..=MAX_WINDOW).contains(window))
}

impl FeatureConfig {
    /// Reads a file of `[MODULE:] KEY = value` and `#include "file"` lines. Paths in it are
    /// relative to the working directory, and CMVN statistics are read when first needed.
    ///
    /// # Errors
    /// Fails if the file or an included one cannot be read, a line or a value is invalid, or there
    /// are more than 64 includes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let mut settings = Settings::default();
        settings.read(path.as_ref(), &mut 0)?;
        let mut config = Self::default();
        let empty = settings.0.is_empty().then(|| CorpusWarning::NoSettings(Place::file(path)));
        let kind = |name: &str| name.parse::<ParameterKind>().ok();
        config.target = settings.take("TARGETKIND", "a kind such as MFCC_0_D_A", kind)?;
        for (order, key) in ["DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW"].into_iter().enumerate() {
            if let Some(window) = settings.take(key, "a window from 1 to 1000", window)? {
                config.windows[order] = window;
            }
        }
        let windows = |list: &str| {
            let windows: Vec<_> = list.split('_').map(window).collect::<Option<_>>()?;
            (windows.len() <= MAX_ORDERS).then_some(windows)
        };
        if let Some(windows) =
            settings.take("DERIVWINDOWS", "up to 10 windows, such as 2_2", windows)?
        {
            (config.orders, config.windows) = (Some(windows.len()), windows);
        }
        for (side, key) in ["STARTFRMEXT", "ENDFRMEXT"].into_iter().enumerate() {
            let frames = |text: &str| text.parse().ok().filter(|&frames| frames <= MAX_EXTENSION);
            config.extension[side] = settings.take(key, "0 to 10000 frames", frames)?.unwrap_or(0);
        }
        config.simple_differences = settings.flag("SIMPLEDIFFS")?;
        // Each file's byte order is found from its header.
        settings.flag("NATURALREADORDER")?;
        config.means = settings.table("CMEANDIR", "CMEANMASK", Statistic::Mean)?;
        config.variances = settings.table("VARSCALEDIR", "VARSCALEMASK", Statistic::Variance)?;
        config.scales = settings.path("VARSCALEFN")?.map(Table::global);
        let ignored =
            |Setting { place, written_key: key, .. }| CorpusWarning::IgnoredKey { place, key };
        let warnings = empty.into_iter().chain(settings.0.into_values().map(ignored));
        config.warnings = warnings.collect();
        Ok(config)
    }
}
