//! What a model's own files say about its units.

mod blank;
mod folder;
mod frame_shift;

use std::fs;
use std::path::Path;

use foldhash::HashMap;

use crate::marks::is_spoken;
use crate::options::{DelimiterAt, TokenizerOptions};
use crate::pieces::{HuggingFace, PieceModel, SentencePiece};
use crate::symbols::{Listing, read_listing};
use crate::{Label, Result, SymbolTable, WordMark};

/// A model's classes, with all that its files declare about them. A [`Tokenizer`](crate::Tokenizer)
/// is made from it, and takes whatever is not declared from the names of the classes.
///
/// ```no_run
/// # use ctcgraph_lexicon::{ModelUnits, Tokenizer, TokenizerOptions};
/// let options = TokenizerOptions::default().language("deu");
/// let tokenizer = Tokenizer::new(ModelUnits::read("mms-1b-all", &options)?, &options)?;
/// # Ok::<(), ctcgraph_lexicon::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ModelUnits {
    pub(crate) table: SymbolTable,
    /// Each class that has the label of an earlier one, with that one.
    pub(crate) synonyms: Vec<(Label, Label)>,
    pub(crate) pieces: Option<PieceModel>,
    pub(crate) blank: Option<Label>,
    pub(crate) oov: Option<String>,
    pub(crate) delimiter: Option<String>,
    pub(crate) delimiter_at: Option<DelimiterAt>,
    /// Whether text is a string of phones with spaces between them.
    pub(crate) takes_phones: bool,
    pub(crate) frame_shift: Option<f64>,
    /// The number of columns of the model's scores.
    columns: Option<usize>,
}

impl From<SymbolTable> for ModelUnits {
    fn from(table: SymbolTable) -> Self {
        Self { table, ..Self::default() }
    }
}

impl From<SentencePiece> for ModelUnits {
    fn from(model: SentencePiece) -> Self {
        Self::from(model.table().clone()).with_pieces(model)
    }
}

impl ModelUnits {
    /// Reads a model's folder, its `tokenizer.json`, a SentencePiece `.model`, or any table that
    /// [`SymbolTable::read`] takes. A table of pieces is given the SentencePiece model beside it that
    /// has those pieces. `options` may pick a [language](TokenizerOptions::language).
    ///
    /// # Errors
    /// Fails as [`SymbolTable::read`] does, or if the file has no table for that language.
    pub fn read(path: impl AsRef<Path>, options: &TokenizerOptions) -> Result<Self> {
        let (path, language) = (path.as_ref(), options.language.as_deref());
        let (units, folder) = match path.is_dir() {
            true => (folder::read(path, None, language)?, path),
            false if path.ends_with(folder::TOKENIZER) => {
                (folder::read(folder_of(path), Some(path), language)?, folder_of(path))
            }
            false => (Self::read_file(path, language)?, folder_of(path)),
        };
        let lacks_model = units.pieces.is_none() && crate::marks::has_sentence_pieces(&units.table);
        let beside = lacks_model.then(|| model_of(&units.table, folder)).flatten();
        Ok(beside.into_iter().fold(units, Self::with_pieces))
    }

    fn read_file(path: &Path, language: Option<&str>) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension == "model") {
            return Ok(SentencePiece::read(path)?.into());
        } else if path.ends_with(folder::TOKENIZER) {
            let model = HuggingFace::read(path)?;
            return Ok(Self::from(model.table().clone()).with_tokenizer(model));
        }
        Ok(match read_listing(path, language)? {
            Listing::Table(table) => table.into(),
            Listing::Labels(labels) => Self::of_labels(labels)?,
            Listing::Fairseq(table) => {
                Self { delimiter_at: Some(DelimiterAt::After), ..table.into() }
            }
        })
    }

    /// Takes the label of each class, as pyctcdecode does. Classes with the same label are one token,
    /// so there may be several blanks.
    ///
    /// # Errors
    /// Fails if there are more labels than ids.
    #[doc(hidden)]
    pub fn of_labels(labels: impl IntoIterator<Item: Into<Box<str>>>) -> Result<Self> {
        let (mut firsts, mut synonyms) = (HashMap::default(), Vec::new());
        let name = |(label, class): (Box<str>, Label)| {
            let first = *firsts.entry(label.clone()).or_insert(class);
            synonyms.extend((first != class).then_some((class, first)));
            if first == class { label } else { format!("<class {class}>").into() }
        };
        let table =
            SymbolTable::from_symbols(labels.into_iter().map(Into::into).zip(0..).map(name))?;
        Ok(Self { blank: table.id(""), synonyms, ..table.into() })
    }

    /// Has `model` split text. The table gives its pieces their ids.
    pub fn with_pieces(self, model: SentencePiece) -> Self {
        Self { pieces: Some(PieceModel::SentencePiece(model)), ..self }
    }

    /// A `tokenizer.json` of letters needs no model.
    fn with_tokenizer(self, model: HuggingFace) -> Self {
        let has_pieces = model.word_mark().is_some()
            || WordMark::of(&self.table).is_ok_and(|mark| mark != WordMark::None);
        Self { pieces: has_pieces.then_some(PieceModel::HuggingFace(model)), ..self }
    }

    /// Gives the number of columns of the model's scores. If that is one more than the table lists,
    /// and no blank is known, then the blank is the last, as in NeMo, DeepSpeech and flashlight.
    #[doc(hidden)]
    pub fn with_columns(self, columns: Option<usize>) -> Self {
        Self { columns, ..self }
    }

    /// The table as the files list it.
    #[doc(hidden)]
    pub fn table(&self) -> &SymbolTable {
        &self.table
    }

    /// The seconds from one frame of scores to the next, if the files tell.
    #[doc(hidden)]
    pub fn frame_shift(&self) -> Option<f64> {
        self.frame_shift
    }
}

impl SymbolTable {
    /// Reads `symbol id` lines in any order, a bare list that is numbered from 0, a Hugging Face
    /// `vocab.json`, `tokenizer.json` or model folder, fairseq's dictionary, or the alphabet of
    /// DeepSpeech or pyctcdecode.
    ///
    /// If a line has only white space before its id, that white space is the symbol.
    ///
    /// # Errors
    /// Fails if a file cannot be read, is empty or malformed, repeats a symbol or an id, or has a
    /// table for each language and none is selected.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(ModelUnits::read(path, &TokenizerOptions::default())?.table)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// The SentencePiece model in `folder` that has just the spoken tokens of `table`.
fn model_of(table: &SymbolTable, folder: &Path) -> Option<SentencePiece> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == "model") && path.is_file()
    });
    paths.sort();
    let covers = |one: &SymbolTable, other: &SymbolTable| {
        other.tokens().all(|(piece, _)| !is_spoken(piece) || one.id(piece).is_some())
    };
    let mut models = paths.into_iter().filter_map(|path| SentencePiece::read(path).ok());
    models.find(|model| covers(table, model.table()) && covers(model.table(), table))
}
