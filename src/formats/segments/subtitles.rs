//! SubRip (SRT) and WebVTT.

use std::ops::Range;

use super::{CueLimits, SegmentsView, one_line};
use crate::text::{has_speech, without_tags};
use crate::{Cue, Segment};

/// It has no width, and allows no line break.
const WORD_JOINER: char = '\u{2060}';

/// A cue stays up so long if there is room, since a shorter one cannot be read.
const MIN_MILLISECONDS: u64 = 800;

/// A cue as it is written.
struct Shown<'a> {
    milliseconds: Range<u64>,
    settings: &'a str,
    lines: Vec<String>,
}

impl<'a> SegmentsView<'a> {
    pub(crate) fn to_subtitles(self, is_vtt: bool, limits: CueLimits) -> String {
        let timestamp = |milliseconds: u64| {
            let (seconds, fraction) = (milliseconds / 1000, milliseconds % 1000);
            let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
            format!(
                "{hours:02}:{minutes:02}:{seconds:02}{}{fraction:03}",
                if is_vtt { '.' } else { ',' }
            )
        };
        let mut file = String::from(if is_vtt { "WEBVTT\n\n" } else { "" });
        for (number, Shown { milliseconds, settings, lines }) in
            (1..).zip(self.cues(is_vtt, limits))
        {
            let times = format!(
                "{} --> {} {}",
                timestamp(milliseconds.start),
                timestamp(milliseconds.end),
                one_line(settings)
            );
            file += &format!("{number}\n{}\n{}\n\n", times.trim_end(), lines.join("\n"));
        }
        file
    }

    fn milliseconds(self, frames: &Range<usize>) -> Range<u64> {
        let at = |frame| (self.time(frame) * 1e3).round() as u64;
        at(frames.start)..at(frames.end)
    }

    fn cues(self, is_vtt: bool, limits: CueLimits) -> Vec<Shown<'a>> {
        let (mut shown, segments) = (Vec::<Shown<'_>>::new(), &self.segmentation.segments);
        let mut later = self.spoken().peekable();
        // How far the latest cue that was found has moved.
        let moved = |segment: &Segment| {
            Some(
                self.milliseconds(segment.span.as_ref()?).start as i64
                    - segment.cue.as_ref()?.milliseconds.start as i64,
            )
        };
        let mut shift = segments.iter().find_map(moved);
        for segment in segments {
            later.next_if(|_| segment.span.is_some());
            shift = moved(segment).or(shift);
            match (&segment.span, &segment.cue, shift) {
                (Some(span), Some(cue), _) => {
                    shown.push(retimed(segment, cue, self.milliseconds(span), is_vtt))
                }
                (Some(span), None, _) => {
                    let cues = limits.cues(
                        &one_line(&segment.text),
                        span.clone(),
                        &segment.words,
                        self.frame_shift.unwrap_or(1.0),
                    );
                    shown.extend(cues.into_iter().map(|(frames, lines)| Shown {
                        milliseconds: self.milliseconds(&frames),
                        settings: "",
                        lines: lines.iter().map(|line| escape(line, is_vtt)).collect(),
                    }));
                }
                // A cue for a sound moves with the speech before it, as far as there is room.
                (None, Some(cue), Some(shift)) if !has_speech(&segment.text) => {
                    let from = shown.last().map_or(0, |last| last.milliseconds.end);
                    let to =
                        later.peek().map_or(u64::MAX, |(_, span)| self.milliseconds(span).start);
                    let duration =
                        cue.milliseconds.end.saturating_sub(cue.milliseconds.start).max(1);
                    let start = cue
                        .milliseconds
                        .start
                        .saturating_add_signed(shift)
                        .min(to.saturating_sub(duration))
                        .max(from);
                    shown.push(retimed(
                        segment,
                        cue,
                        start..(start + duration).min(to).max(start + 1),
                        is_vtt,
                    ));
                }
                _ => {}
            }
        }
        let (mut next_start, least) =
            (u64::MAX, MIN_MILLISECONDS.min((limits.seconds() * 1e3) as u64));
        for Shown { milliseconds, .. } in shown.iter_mut().rev() {
            milliseconds.end =
                milliseconds.end.max(milliseconds.start.saturating_add(least).min(next_start));
            next_start = milliseconds.start;
        }
        shown
    }
}

/// A cue keeps its lines, and in its own format also its markup.
fn retimed<'a>(
    segment: &Segment,
    cue: &'a Cue,
    milliseconds: Range<u64>,
    is_vtt: bool,
) -> Shown<'a> {
    let is_native = cue.is_vtt == is_vtt;
    let line = |line: &str| match is_native && !line.contains("-->") {
        true => one_line(line),
        false => escape(&one_line(&without_tags(line)), is_vtt),
    };
    let lines = segment.text.lines().map(line).filter(|line| !line.is_empty()).collect();
    Shown { milliseconds, settings: if is_native { &cue.settings } else { "" }, lines }
}

fn escape(text: &str, is_vtt: bool) -> String {
    if is_vtt {
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    } else {
        escape_srt(text)
    }
}

/// SRT has no escapes, and most players show `&lt;` as it stands. So an invisible character breaks up
/// whatever they would take for markup: `<b>`, `{\an8}`, `{y:i}`, `\N`, `&amp;` and `-->`.
fn escape_srt(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let is_markup = match c {
            // A tag may end on the next line.
            '<' => {
                rest.contains('>')
                    || rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
            }
            '{' => rest.contains('}') || rest.starts_with('\\'),
            '\\' => rest.starts_with(['N', 'n', 'h']),
            '&' => {
                rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '#').starts_with(';')
            }
            '-' => rest.starts_with('>') && text[..at].ends_with('-'),
            _ => false,
        };
        escaped.push(c);
        escaped.extend(is_markup.then_some(WORD_JOINER));
    }
    escaped
}
