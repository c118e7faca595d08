//! Kaldi's rspecifiers and wspecifiers, such as `ark:`, `ark,t:` and `scp,p:`.

use std::path::Path;

use super::CorpusError;
use crate::{Error, Place, Result};

/// The options allowed beside `ark` and `scp`. Only `t` has an effect here; formats are detected.
const OPTIONS: [&str; 13] =
    ["b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg", "f", "nf"];

/// A file name, and what its prefix says.
pub(crate) struct Specifier<'a> {
    pub(crate) path: &'a Path,
    pub(crate) is_archive: bool,
    pub(crate) is_script: bool,
    pub(crate) is_text: bool,
}

impl<'a> Specifier<'a> {
    /// If a file exists under the whole name, the name is not treated as a specifier.
    pub(crate) fn parse(name: &'a Path) -> Result<Self> {
        let (prefix, rest) =
            name.to_str().and_then(|text| text.split_once(':')).unwrap_or_default();
        let has = |flag| prefix.split(',').any(|found| found == flag);
        let is_known = |flag| matches!(flag, "ark" | "scp") || OPTIONS.contains(&flag);
        let (is_archive, is_script) = (has("ark"), has("scp"));
        if !(is_archive || is_script) || !prefix.split(',').all(is_known) || name.exists() {
            return Ok(Self { path: name, is_archive: false, is_script: false, is_text: false });
        }
        if rest.trim().starts_with('|') || rest.trim().ends_with('|') {
            return Err(Error::at(Place::file(name), CorpusError::Command { line: rest.into() }));
        }
        Ok(Self { path: rest.as_ref(), is_archive, is_script, is_text: has("t") })
    }

    /// The same for an output, which cannot be a script.
    pub(crate) fn parse_output(name: &'a Path) -> Result<Self> {
        let specifier = Self::parse(name)?;
        if specifier.is_script {
            let what = "a script; write the archive alone, with `ark:`";
            let cause = CorpusError::Unwritable { format: "the output", what };
            return Err(Error::at(Place::file(specifier.path), cause));
        }
        Ok(specifier)
    }
}
