//! lhotse's manifests of cuts or supervisions.

use serde::Deserialize;

use crate::corpus::CorpusError;

/// A cut or a supervision. A cut has supervisions, or tracks that hold other cuts, or is padding.
#[derive(Deserialize)]
struct Item {
    id: String,
    #[serde(rename = "type")]
    cut_type: Option<String>,
    #[serde(default)]
    start: f64,
    text: Option<String>,
    supervisions: Option<Vec<Item>>,
    tracks: Option<Vec<Track>>,
}

#[derive(Deserialize)]
struct Track {
    cut: Item,
    #[serde(default)]
    offset: f64,
    #[serde(default)]
    mute: bool,
}

/// The id on a line, and the text of its supervisions in the order in which they start.
pub(super) fn parse(line: &str) -> Result<(String, Result<String, CorpusError>), CorpusError> {
    // The parser sees one line, and would call it the first.
    let refusal =
        |error: serde_json::Error| error.to_string().replace("at line 1 column", "at column");
    let item: Item =
        serde_json::from_str(line).map_err(|e| CorpusError::BadManifest(refusal(e)))?;
    let mut supervisions = Vec::new();
    if item.cut_type.is_some() || item.supervisions.is_some() || item.tracks.is_some() {
        gather(&item, 0.0, &mut supervisions);
    } else {
        supervisions.push((0.0, &item));
    }
    supervisions.sort_by(|a, b| a.0.total_cmp(&b.0));
    let texts = supervisions.iter().map(|(_, Item { id, text, .. })| {
        text.as_deref().map(str::trim).ok_or_else(|| CorpusError::NoText { id: id.clone() })
    });
    let text = texts.collect::<Result<Vec<_>, _>>().map(|texts| texts.join(" "));
    Ok((item.id, text))
}

fn gather<'a>(cut: &'a Item, offset: f64, supervisions: &mut Vec<(f64, &'a Item)>) {
    supervisions.extend(cut.supervisions.iter().flatten().map(|item| (offset + item.start, item)));
    let tracks = cut.tracks.as_deref().unwrap_or_default();
    let all_muted = tracks.iter().all(|track| track.mute);
    for track in tracks.iter().filter(|track| all_muted || !track.mute) {
        gather(&track.cut, offset + track.offset, supervisions);
    }
}
