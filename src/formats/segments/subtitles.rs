//! SubRip (SRT) and WebVTT, with a cue for each sentence.

use super::{SegmentsView, one_line};

/// It has no width, and allows no line break.
const WORD_JOINER: char = '\u{2060}';

impl SegmentsView<'_> {
    pub(crate) fn to_srt(self) -> String {
        self.cues(',', escape_srt)
    }

    pub(crate) fn to_vtt(self) -> String {
        let escape = |it: &str| it.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        format!("WEBVTT\n\n{}", self.cues('.', escape))
    }

    fn cues(self, decimal_mark: char, escape: fn(&str) -> String) -> String {
        let timestamp = |frame| {
            let milliseconds = (self.time(frame) * 1e3).round() as u64;
            let (seconds, fraction) = (milliseconds / 1000, milliseconds % 1000);
            let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
            format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{fraction:03}")
        };
        let mut cues = String::new();
        for (number, (segment, span)) in (1..).zip(self.spoken()) {
            let (start, end) = (timestamp(span.start), timestamp(span.end));
            cues +=
                &format!("{number}\n{start} --> {end}\n{}\n\n", escape(&one_line(&segment.text)));
        }
        cues
    }
}

/// SRT has no escapes, and most players show `&lt;` as it stands. So an invisible character breaks up
/// whatever they would take for markup: `<b>`, `{\an8}`, `{y:i}`, `\N`, `&amp;` and `-->`.
fn escape_srt(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let is_markup = match c {
            '<' => rest.contains('>'),
            '{' => rest.contains('}'),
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
