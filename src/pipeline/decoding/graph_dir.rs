//! A decoding graph on disk: `HLG.fst`, `words.txt`, and what OpenFst's form cannot hold.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::InFile;
use crate::formats::{Format, GraphFormat, Numbering};
use crate::pipeline::OutputDir;
use crate::{
    DecodeError, Decoder, Fsa, GrammarError, Input, Label, Result, SymbolTable, TextError,
    Vocabulary,
};

/// The files that mark a lang directory: ours, icefall's or Kaldi's.
const LANG_FILES: [&str; 8] = [
    "lexicon.txt",
    "lexiconp.txt",
    "L.fst.txt",
    "L.fst",
    "L.pt",
    "L_disambig.fst.txt",
    "L_disambig.fst",
    "L_disambig.pt",
];

/// A graph from frames to words, with the names of the words.
#[derive(Clone, Debug)]
pub struct DecodingGraph {
    fsa: Fsa,
    words: SymbolTable,
    words_path: PathBuf,
    /// Only our own graphs have any.
    notes: Option<Notes>,
}

/// `HLG.json`.
#[derive(Serialize, Deserialize)]
enum Versioned {
    #[serde(rename = "ctcgraph.hlg.v1")]
    V1(Notes),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Notes {
    classes: usize,
    blank: Label,
    /// The tokens that lie between words.
    separators: Vec<Label>,
    /// These three tell whether the other files have been replaced.
    states: usize,
    arcs: usize,
    words_checksum: u32,
}

impl DecodingGraph {
    /// Takes what [`hlg`](crate::hlg) built from `vocabulary`. A mark such as `|` that ends every
    /// pronunciation is taken for the word delimiter.
    pub fn new(fsa: Fsa, vocabulary: &Vocabulary) -> Self {
        Self::with_delimiter(fsa, vocabulary, guess_delimiter(vocabulary))
    }

    pub(super) fn with_delimiter(
        fsa: Fsa,
        vocabulary: &Vocabulary,
        delimiter: Option<Label>,
    ) -> Self {
        let silence = vocabulary.silence().map(|silence| silence.token());
        let delimiter = delimiter.filter(|_| delimiter != silence);
        let notes = Notes {
            classes: vocabulary.tokens().num_classes(),
            blank: vocabulary.blank(),
            separators: silence.into_iter().chain(delimiter).collect(),
            states: fsa.num_states(),
            arcs: fsa.num_arcs(),
            words_checksum: checksum(vocabulary.words()),
        };
        let (words, words_path) = (vocabulary.words().clone(), "words.txt".into());
        Self { fsa, words, words_path, notes: Some(notes) }
    }

    /// Reads `HLG.fst` from the directory at `path`, or else the OpenFst binary file at `path`,
    /// whose input labels are classes plus one. The word table is the `words.txt` beside it, unless
    /// `words` names another.
    pub fn read(path: impl AsRef<Path>, words: Option<&Path>) -> Result<Self> {
        let path = path.as_ref();
        let graph_path = if path.is_dir() { path.join("HLG.fst") } else { path.into() };
        let words_path = words.map_or_else(|| graph_path.with_file_name("words.txt"), Into::into);
        let notes_path = graph_path.with_extension("json");
        let fsa = format().read(&graph_path)?;
        if fsa.num_states() == 0 {
            return Err(DecodeError::EmptyGraph).in_file(graph_path);
        }
        let words = SymbolTable::read(&words_path)?;
        if !notes_path.exists() {
            return Ok(Self { fsa, words, words_path, notes: None });
        }
        let notes = serde_json::from_reader(Input::open(&notes_path)?);
        let Versioned::V1(notes) =
            notes.map_err(|error| TextError::Json(error.to_string())).in_file(&notes_path)?;
        if (notes.states, notes.arcs) != (fsa.num_states(), fsa.num_arcs()) {
            return Err(DecodeError::OtherGraph).in_file(notes_path);
        }
        if notes.words_checksum != checksum(&words) {
            return Err(DecodeError::OtherWordTable).in_file(words_path);
        }
        Ok(Self { fsa, words, words_path, notes: Some(notes) })
    }

    /// Writes `HLG.fst`, `words.txt` and `HLG.json`, and commits the directory. A `words.txt` that
    /// lies beside a lexicon or L is never replaced, so it must be the graph's.
    pub fn write(&self, directory: OutputDir) -> Result<()> {
        let table = directory.path().join("words.txt");
        let lang_file = LANG_FILES.into_iter().find(|name| directory.path().join(name).exists());
        match lang_file.filter(|_| table.exists()) {
            None => _ = directory.write_with("words", "txt", |out| self.words.write(out))?,
            Some(_) if SymbolTable::read(&table).is_ok_and(|t| t.iter().eq(self.words.iter())) => {}
            Some(name) => return Err(GrammarError::TableInUse(name)).in_file(table),
        }
        directory.write_with("HLG", "fst", |out| format().write(&self.fsa, out))?;
        if let Some(notes) = &self.notes {
            directory.write_with("HLG", "json", |out| -> io::Result<()> {
                serde_json::to_writer(&mut *out, &Versioned::V1(notes.clone()))?;
                writeln!(out)
            })?;
        }
        directory.commit()
    }

    /// The graph.
    pub fn fsa(&self) -> &Fsa {
        &self.fsa
    }

    /// The names of its output labels.
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// Prepares the graph for search. On our own graphs, the decoder times the words and knows the
    /// width of the scores.
    pub fn decoder(&self) -> Result<Decoder> {
        let decoder = Decoder::new(self.fsa.clone(), Some(self.words.clone()));
        let decoder = decoder.in_file(&self.words_path)?;
        Ok(match &self.notes {
            Some(notes) => {
                decoder.num_classes(notes.classes).word_times(notes.blank, &notes.separators)
            }
            None => decoder,
        })
    }
}

fn format() -> GraphFormat<'static> {
    GraphFormat::new(Format::Fst).output_labels(Numbering::EpsilonZero)
}

/// The token that ends every word, if it is a mark such as `|` and not a letter or a phone.
fn guess_delimiter(vocabulary: &Vocabulary) -> Option<Label> {
    let spellings = vocabulary.words().iter().flat_map(|(_, id)| vocabulary.spellings(id));
    let mut endings = spellings.filter_map(|spelling| spelling.tokens[1..].last().copied());
    let token = endings.next()?;
    let is_mark = !vocabulary.tokens().symbol(token)?.chars().all(char::is_alphanumeric);
    (is_mark && endings.all(|ending| ending == token)).then_some(token)
}

/// FNV-1a over the ids and words, so that line ends and the order of lines do not matter.
fn checksum(words: &SymbolTable) -> u32 {
    let bytes =
        words.iter().flat_map(|(word, id)| id.to_le_bytes().into_iter().chain(word.bytes()));
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
