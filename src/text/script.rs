//! A sentence as its written words, each with the ways in which it may be spoken.

use std::borrow::Cow;
use std::ops::Range;

use ctcgraph_lexicon::{is_unspaced_script, straight_quotes};
use indexmap::IndexSet;

use super::markup::{asides, is_ornament, labels, notes, tags, without};
use super::offset;
use super::{Readings, abbreviations, numbers};
use crate::Tokenizer;

const DASHES: [char; 5] = ['-', '–', '—', '―', '−'];
/// Signs that are read aloud, and so belong to the word that they touch.
const SIGNS: [char; 15] =
    ['$', '£', '€', '¥', '¢', '%', '°', '&', '@', '#', '+', '=', '×', '§', '−'];

pub(crate) struct ScriptWord<'a> {
    pub(crate) written: &'a str,
    /// The first is the nearest to what is written. An empty one is silence.
    pub(crate) readings: Vec<Cow<'a, str>>,
    pub(crate) chosen: usize,
}

pub(crate) struct Script<'a> {
    text: &'a str,
    /// There are none if the whole text is spoken as it is written.
    pub(crate) words: Vec<ScriptWord<'a>>,
}

impl<'a> Script<'a> {
    pub(crate) fn has_choices(&self) -> bool {
        self.words.iter().any(|word| word.readings.len() > 1)
    }

    /// Lists the words even if each is spoken as it is written.
    pub(crate) fn list_words(&mut self) {
        if self.words.is_empty() {
            let plain = |written: &'a str| ScriptWord {
                written,
                readings: vec![written.into()],
                chosen: 0,
            };
            self.words.extend(self.text.split_whitespace().map(plain));
        }
    }

    /// The readings that are chosen.
    pub(crate) fn spoken(&self) -> Cow<'a, str> {
        let chosen: Vec<&str> =
            self.words.iter().map(|word| &*word.readings[word.chosen]).collect();
        if chosen.is_empty() { self.text.into() } else { chosen.join(" ").into() }
    }
}

/// Makes scripts whose readings a model can spell.
pub(crate) struct Reader<'a> {
    /// It fails on no word.
    pub(crate) tokenizer: Tokenizer,
    own: &'a Readings,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(tokenizer: &Tokenizer, own: &'a Readings) -> Self {
        Self { tokenizer: tokenizer.for_raw_text().lenient(), own }
    }

    /// Every word of a transcript is spoken.
    pub(crate) fn transcript<'t>(&self, text: &'t str) -> Script<'t> {
        let mut before = "";
        let word = |word: &'t str| {
            (word, self.readings([word.into()], std::mem::replace(&mut before, word)))
        };
        script(text, text.split_whitespace().map(word))
    }

    /// The text that a transcript's checks should see: each word that has a reading is spelled.
    pub(crate) fn spelled<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut script = self.transcript(text);
        for word in script.words.iter_mut().filter(|word| word.readings.len() > 1) {
            word.chosen = usize::from(!self.can_spell(word.written));
        }
        script.spoken()
    }

    /// Prose may also have markup, which is silent, and notes and labels, which may be.
    pub(crate) fn prose<'t>(&self, text: &'t str) -> Script<'t> {
        let is_foreign = |span: &Range<usize>| {
            let (table, tag) = (self.tokenizer.table(), &text[span.clone()]);
            [tag.into(), tag.to_lowercase(), tag.to_uppercase()]
                .iter()
                .all(|tag| table.id(tag).is_none())
        };
        let silent: Vec<_> = tags(text).filter(is_foreign).collect();
        let quotes = straight_quotes(text).into_iter().map(|at| at..at + 1);
        let seldom = merged(labels(text).chain(quotes).chain(silent.clone()));
        let mut optional =
            merged(notes(text).filter(is_foreign).chain(asides(text)).chain(seldom.clone()));
        // A sentence that is all in brackets is sought like any other.
        if optional != seldom && !without(text, 0, &optional).contains(char::is_alphanumeric) {
            optional = seldom;
        }
        let mut before = "";
        let word = |word: &'t str| {
            let form = |spans: &[Range<usize>]| match spans {
                [] => self.cleaned(word.into()),
                _ => self.cleaned(without(word, offset(word, text), spans).into()),
            };
            let before = std::mem::replace(&mut before, word);
            match optional.is_empty() {
                true => (word, self.readings([form(&[])], before)),
                false => (word, self.readings([form(&optional), form(&silent)], before)),
            }
        };
        script(
            text,
            text.split_whitespace().flat_map(|word| parts(word, text, &optional)).map(word),
        )
    }

    pub(crate) fn can_spell(&self, text: &str) -> bool {
        self.tokenizer.encode(&[text]).is_ok_and(|(_, unknowns)| unknowns.is_empty())
    }

    /// Without the dashes that are punctuation, and the ornaments that the model lacks.
    fn cleaned<'t>(&self, mut word: Cow<'t, str>) -> Cow<'t, str> {
        let opens_speech = |rest: &str| !rest.starts_with(char::is_numeric);
        if word.contains("--")
            || word.contains("&amp;")
            || word.strip_prefix(DASHES).is_some_and(opens_speech)
        {
            word = word.trim_start_matches(DASHES).replace("--", " ").replace("&amp;", "&").into();
        }
        if word.contains(is_ornament) && !self.can_spell(&word) {
            let is_lacking =
                |c: char| is_ornament(c) && !self.can_spell(c.encode_utf8(&mut [0; 4]));
            word = word.replace(is_lacking, "").into();
        }
        word
    }

    /// Each of `forms`, and the other ways to say it.
    fn readings<'t, const N: usize>(
        &self,
        forms: [Cow<'t, str>; N],
        before: &str,
    ) -> Vec<Cow<'t, str>> {
        let mut all = Vec::with_capacity(1);
        for form in forms {
            if !all.contains(&form) {
                let others = self.other_readings(&form, before);
                all.extend([form].into_iter().chain(others.into_iter().map(Cow::from)));
            }
        }
        all
    }

    /// Each keeps the punctuation around `word`.
    fn other_readings(&self, word: &str, before: &str) -> IndexSet<String> {
        let is_outer = |c: char| !c.is_alphanumeric() && !SIGNS.contains(&c);
        let start = word.len() - word.trim_start_matches(is_outer).len();
        let end = word.trim_end_matches(is_outer).len().max(start);
        let core = &word[start..end + usize::from(word[end..].starts_with('.'))];
        let english = match word.contains(is_unspaced_script) {
            true => Vec::new(),
            false => numbers::readings(core, before.trim_start_matches(is_outer)),
        };
        let listed =
            self.own.of(core).iter().map(String::as_str).chain(abbreviations::spoken(core));
        let whole = |spoken: &str| [&word[..start], spoken, &word[end..]].concat();
        listed
            .chain(english.iter().map(String::as_str))
            .map(whole)
            .filter(|it| self.can_spell(it))
            .collect()
    }
}

fn script<'t>(
    text: &'t str,
    words: impl Iterator<Item = (&'t str, Vec<Cow<'t, str>>)>,
) -> Script<'t> {
    let words: Vec<_> =
        words.map(|(written, readings)| ScriptWord { written, readings, chosen: 0 }).collect();
    let is_plain = words.iter().all(|word| word.readings == [word.written]);
    Script { text, words: if is_plain { Vec::new() } else { words } }
}

/// A script without spaces has none around its markup either, so its words are cut there.
fn parts<'t>(
    word: &'t str,
    text: &'t str,
    spans: &[Range<usize>],
) -> impl Iterator<Item = &'t str> + use<'t> {
    let (mut start, mut cuts) = (offset(word, text), Vec::new());
    let end = start + word.len();
    if !spans.is_empty() && word.contains(is_unspaced_script) {
        let near = spans[spans.partition_point(|span| span.end <= start)..].iter();
        let edges = near.flat_map(|span| [span.start, span.end]).take_while(|&at| at < end);
        cuts.extend(edges.filter(|&at| at > start));
    }
    cuts.into_iter().chain([end]).map(move |cut| &text[std::mem::replace(&mut start, cut)..cut])
}

/// In order, with those that touch made one.
fn merged(spans: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, kept| {
        let touches = later.start <= kept.end;
        kept.end = if touches { kept.end.max(later.end) } else { kept.end };
        touches
    });
    spans
}
