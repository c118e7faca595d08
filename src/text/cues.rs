//! The cues of a SubRip (SRT) or WebVTT file.

use std::ops::Range;

use super::markup::pattern;
use crate::TextError;

const ARROW: &str = "-->";

/// Where a sentence stood in a subtitle file. Its text then has that format's markup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Cue {
    pub milliseconds: Range<u64>,
    pub is_vtt: bool,
    /// What follows the times, such as `align:start`.
    pub settings: String,
}

fn timing(line: &str, is_vtt: bool) -> Option<Cue> {
    let milliseconds = |time: &str| {
        let found = pattern!(r"^(?:([0-9]{1,5}):)?([0-9]{1,2}):([0-9]{1,2})(?:[.,]([0-9]{1,3}))?$")
            .captures(time)?;
        let field = |at| found.get(at).and_then(|it| it.as_str().parse().ok()).unwrap_or(0_u64);
        Some(((field(1) * 60 + field(2)) * 60 + field(3)) * 1000 + field(4))
    };
    let (start, rest) = line.split_once(ARROW)?;
    let (end, settings) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
    Some(Cue {
        milliseconds: milliseconds(start.trim())?..milliseconds(end)?,
        is_vtt,
        settings: settings.into(),
    })
}

pub(super) fn is_subtitles(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    text.trim_start().starts_with("WEBVTT")
        || lines.by_ref().take(2).any(|line| timing(line, false).is_some())
}

/// A cue, after the number of its line and its text.
type Numbered = (u64, String, Cue);

/// An error has the number of its line.
pub(super) fn parse(text: &str) -> Result<Vec<Numbered>, (u64, TextError)> {
    let is_vtt = text.trim_start().starts_with("WEBVTT");
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let (mut cues, mut is_in_cue) = (Vec::<Numbered>::new(), false);
    for (at, &line) in lines.iter().enumerate() {
        let is_number = !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_digit());
        let starts_block = at > 0 && lines[at - 1].is_empty();
        let names_next_cue = (is_number || is_vtt && starts_block)
            && lines.get(at + 1).is_some_and(|next| next.contains(ARROW));
        if let Some(cue) = timing(line, is_vtt) {
            cues.push((at as u64 + 1, String::new(), cue));
            is_in_cue = true;
        } else if line.contains(ARROW) && line.starts_with(|c: char| c.is_ascii_digit()) {
            return Err((at as u64 + 1, TextError::syntax("the times of a subtitle", line)));
        } else if line.is_empty() || names_next_cue {
            // A line of spaces, as in automatic captions, has become an empty one, so that ends no cue.
            continue;
        } else if is_vtt
            && starts_block
            && ["NOTE", "STYLE", "REGION"].iter().any(|it| line.starts_with(it))
        {
            is_in_cue = false;
        } else if let Some((_, text, _)) = cues.last_mut().filter(|_| is_in_cue) {
            text.extend([if text.is_empty() { "" } else { "\n" }, line]);
        }
    }
    cues.retain(|(_, text, _)| !text.is_empty());
    Ok(cues)
}
