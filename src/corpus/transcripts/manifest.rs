//! The entries of JSON manifests: lhotse's cuts and supervisions, NeMo's, and WeNet's `data.list`.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::python_json::to_json;
use crate::corpus::{CorpusError, Keys};

/// A field that is seldom needed, or that another kind of manifest may use for something else.
type Unparsed<'a> = Option<&'a RawValue>;

fn parsed<T: DeserializeOwned>(field: Unparsed<'_>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

/// An entry of any manifest. A lhotse cut has supervisions, or tracks of other cuts, or is padding.
#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    id: Unparsed<'a>,
    /// WeNet's.
    key: Unparsed<'a>,
    txt: Unparsed<'a>,
    end: Unparsed<'a>,
    /// NeMo's.
    audio_filepath: Unparsed<'a>,
    #[serde(rename = "type")]
    cut_type: Unparsed<'a>,
    start: Option<f64>,
    duration: Unparsed<'a>,
    text: Option<String>,
    supervisions: Option<Vec<Item<'a>>>,
    tracks: Option<Vec<Track<'a>>>,
}

#[derive(Deserialize)]
struct Track<'a> {
    #[serde(borrow)]
    cut: Item<'a>,
    offset: Option<f64>,
    #[serde(default)]
    mute: bool,
}

/// The fields of an entry that are used.
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) is_stem: bool,
    pub(super) text: Result<String, CorpusError>,
    pub(super) seconds: Option<f64>,
}

pub(super) fn parse(json: &str) -> Result<Entry, CorpusError> {
    // serde numbers lines within the entry, which could be mistaken for lines of the file.
    let refusal = |error: serde_json::Error| {
        let place = format!("line {} column", error.line());
        let within =
            if error.line() == 1 { "column".into() } else { format!("the entry's {place}") };
        CorpusError::BadManifest(error.to_string().replace(&place, &within))
    };
    let strict;
    let item: Item<'_> = match serde_json::from_str(json) {
        Ok(item) => item,
        Err(_) => {
            strict = to_json(json);
            serde_json::from_str(&strict).map_err(refusal)?
        }
    };
    let is_cut = item.supervisions.is_some() || item.tracks.is_some();
    let is_cut = is_cut || (item.cut_type.is_some() && item.audio_filepath.is_none());
    let text = if is_cut { item.text_of_supervisions() } else { item.own_text().map(Into::into) };
    let missing = "it has none of `id`, `key` and `audio_filepath`";
    let id = item.name().ok_or_else(|| CorpusError::BadManifest(missing.into()))?;
    let is_stem = item.audio_filepath.is_some() && item.given_name().is_none();
    Ok(Entry { id, is_stem, text, seconds: item.seconds() })
}

impl Item<'_> {
    fn name(&self) -> Option<String> {
        let stem = || Some(Keys::Stem.of_name(&parsed::<String>(self.audio_filepath)?));
        let number = || Some(parsed::<u64>(self.key.or(self.id))?.to_string());
        self.given_name().or_else(stem).or_else(number)
    }

    fn given_name(&self) -> Option<String> {
        parsed(self.id).or_else(|| parsed(self.key))
    }

    fn own_text(&self) -> Result<Cow<'_, str>, CorpusError> {
        let missing = || CorpusError::NoText { id: self.name().unwrap_or_default() };
        let text = self.text.as_deref().map(|text| text.trim().into());
        text.or_else(|| Some(parsed::<String>(self.txt)?.into())).ok_or_else(missing)
    }

    /// Joins the texts of the supervisions in order of start time.
    fn text_of_supervisions(&self) -> Result<String, CorpusError> {
        if let (Some([only]), None) = (self.supervisions.as_deref(), &self.tracks) {
            return only.own_text().map(Into::into);
        }
        let mut supervisions = Vec::new();
        self.gather(0.0, &mut supervisions);
        supervisions.sort_by(|a, b| a.0.total_cmp(&b.0));
        let texts = supervisions.iter().map(|(_, supervision)| supervision.own_text());
        Ok(texts.collect::<Result<Vec<_>, _>>()?.join(" "))
    }

    fn gather<'a>(&'a self, offset: f64, supervisions: &mut Vec<(f64, &'a Self)>) {
        let own = self.supervisions.iter().flatten();
        supervisions.extend(own.map(|item| (offset + item.start.unwrap_or(0.0), item)));
        let tracks = self.tracks.as_deref().unwrap_or_default();
        let all_muted = tracks.iter().all(|track| track.mute);
        for track in tracks.iter().filter(|track| all_muted || !track.mute) {
            track.cut.gather(offset + track.offset.unwrap_or(0.0), supervisions);
        }
    }

    fn seconds(&self) -> Option<f64> {
        let end_of = |track: &Track<'_>| Some(track.offset.unwrap_or(0.0) + track.cut.seconds()?);
        parsed(self.duration)
            .or_else(|| Some(parsed::<f64>(self.end)? - self.start?))
            .or_else(|| self.tracks.iter().flatten().filter_map(end_of).reduce(f64::max))
            .filter(|&seconds| seconds > 0.0)
    }
}
