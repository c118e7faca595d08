//! The stored form of a tokenizer. It has every setting, so that no later default changes its ids.

use serde::{Deserialize, Serialize};

use super::Tokenizer;
use super::description::Description;
use crate::pieces::{HuggingFace, PieceModel};
use crate::{ErrorKind, Label, Result, SentencePiece, SymbolTable};

#[derive(Serialize, Deserialize)]
enum Versioned {
    #[serde(rename = "ctcgraph.tokenizer.v1")]
    V1 { table: Vec<(String, Label)>, description: Description, model: Option<ModelKind> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ModelKind {
    SentencePiece,
    HuggingFace,
}

impl Tokenizer {
    /// A line of JSON, and then the file of the piece model if there is one. It is not for the
    /// tokenizer of a vocabulary.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> Vec<u8> {
        let (model, file) =
            match self.splitter.as_ref().and_then(|splitter| splitter.model.as_ref()) {
                Some(PieceModel::SentencePiece(model)) => {
                    (Some(ModelKind::SentencePiece), model.bytes())
                }
                Some(PieceModel::HuggingFace(model)) => {
                    (Some(ModelKind::HuggingFace), model.json().as_bytes())
                }
                None => (None, &[][..]),
            };
        let table = self.table().iter().map(|(symbol, id)| (symbol.into(), id)).collect();
        let header = Versioned::V1 { table, description: (*self.description).clone(), model };
        [&serde_json::to_vec(&header).expect("its maps have no keys but strings"), &b"\n"[..], file]
            .concat()
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
        let [header, file] = [(); 2].map(|()| parts.next().unwrap_or_default());
        let Versioned::V1 { table, description, model } =
            serde_json::from_slice(header).map_err(|error| ErrorKind::Json(error.to_string()))?;
        let model = model.map(|kind| match kind {
            ModelKind::SentencePiece => {
                SentencePiece::from_bytes(file).map(PieceModel::SentencePiece)
            }
            ModelKind::HuggingFace => HuggingFace::parse(String::from_utf8_lossy(file).into())
                .map(PieceModel::HuggingFace),
        });
        Self::described(SymbolTable::from_pairs(table)?, description, model.transpose()?)
    }
}
