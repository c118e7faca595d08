//! A decoding graph on disk: `HLG.fst`, `words.txt`, `tokens.txt`, and the metadata in `HLG.json`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc as Shared;

use ctcgraph_lexicon::opened::unnoted;

use crate::error::InFile;
use crate::formats::{Format, GraphFormat, Metadata, Numbering, StoredSplit, Versioned, checksum};
use crate::lm::ScoreSplit;
use crate::pipeline::{OutputDir, PipelineWarning};
use crate::{DecodeError, Decoder, Fsa, GrammarError, Label, Result, SymbolTable, Vocabulary};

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

/// A decoding graph: a WFST from frame labels to words, with its word table.
#[derive(Clone, Debug)]
pub struct DecodingGraph {
    fsa: Fsa,
    words: SymbolTable,
    words_path: PathBuf,
    /// These three are present only for graphs that this library built.
    metadata: Option<Metadata>,
    tokens: Option<SymbolTable>,
    score_split: Option<Shared<ScoreSplit>>,
}

impl DecodingGraph {
    /// Wraps a graph that [`hlg`](crate::hlg) built from `vocabulary`. A symbol such as `|` that
    /// ends every pronunciation is assumed to be the word delimiter. Its lattices cannot be
    /// rescored, as those of a graph from [`HlgRecipe`](super::HlgRecipe) can.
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
        let metadata = Metadata {
            classes: vocabulary.tokens().num_classes(),
            blank: vocabulary.blank(),
            separators: silence.into_iter().chain(delimiter).collect(),
            states: fsa.num_states(),
            arcs: fsa.num_arcs(),
            words_checksum: checksum(vocabulary.words()),
            tokens_checksum: None,
            rescoring: None,
            frame_shift: vocabulary.frame_shift(),
        };
        let (words, words_path) = (vocabulary.words().clone(), "words.txt".into());
        Self {
            fsa,
            words,
            words_path,
            metadata: Some(metadata),
            tokens: tokens_for_sherpa(vocabulary),
            score_split: None,
        }
    }

    pub(super) fn with_score_split(self, split: ScoreSplit) -> Self {
        Self { score_split: Some(split.into()), ..self }
    }

    pub(super) fn with_frame_shift(self, frame_shift: Option<f64>) -> Self {
        Self {
            metadata: self.metadata.map(|metadata| Metadata { frame_shift, ..metadata }),
            ..self
        }
    }

    /// The seconds from one frame to the next, if the graph was built from a model folder that tells.
    pub fn frame_shift(&self) -> Option<f64> {
        self.metadata.as_ref()?.frame_shift
    }

    /// Reads `HLG.fst` from the directory at `path`, or else the OpenFst binary file at `path`,
    /// whose input labels are classes plus one. The word table is the `words.txt` beside it, unless
    /// `words` names another.
    ///
    /// # Errors
    /// Fails if a file cannot be read or is malformed, the graph is empty, or `HLG.json` was
    /// written for another graph or word table.
    pub fn read(path: impl AsRef<Path>, words: Option<&Path>) -> Result<Self> {
        let path = path.as_ref();
        let graph_path = if path.is_dir() { path.join("HLG.fst") } else { path.into() };
        let words_path = words.map_or_else(|| graph_path.with_file_name("words.txt"), Into::into);
        let metadata_path = graph_path.with_extension("json");
        let (fsa, words) =
            rayon::join(|| format().read(&graph_path), || SymbolTable::read_numbered(&words_path));
        let fsa = fsa?;
        if fsa.num_states() == 0 {
            return Err(DecodeError::EmptyGraph).in_file(graph_path);
        }
        let words = words?;
        if !metadata_path.exists() {
            return Ok(Self {
                fsa,
                words,
                words_path,
                metadata: None,
                tokens: None,
                score_split: None,
            });
        }
        let metadata = Metadata::read(&metadata_path)?;
        if (metadata.states, metadata.arcs) != (fsa.num_states(), fsa.num_arcs()) {
            return Err(DecodeError::OtherGraph).in_file(metadata_path);
        }
        if metadata.words_checksum != checksum(&words) {
            return Err(DecodeError::OtherWordTable).in_file(words_path);
        }
        let tokens = metadata.own_tokens(&graph_path.with_file_name("tokens.txt"));
        let split = metadata.rescoring.as_ref().map(|stored| stored.read(&graph_path));
        let score_split = split.transpose()?.flatten().map(Shared::new);
        Ok(Self { fsa, words, words_path, metadata: Some(metadata), tokens, score_split })
    }

    /// Writes `HLG.fst`, `words.txt`, `tokens.txt`, `HLG.json` and, if rescoring needs it,
    /// `HLG.scores`, and closes the directory.
    ///
    /// A `words.txt` in a lang directory (one with a lexicon or L) is never replaced. Nor is a
    /// `tokens.txt`, unless it was written with an earlier graph.
    ///
    /// # Errors
    /// Fails if the directory is a lang directory whose `words.txt` differs from the graph's, a
    /// word cannot be written in a table, or a file cannot be written.
    pub fn write(&self, directory: OutputDir) -> Result<()> {
        let table = directory.path().join("words.txt");
        let lang_file = LANG_FILES.into_iter().find(|name| directory.path().join(name).exists());
        match lang_file.filter(|_| table.exists()) {
            _ if self.words.is_stored_at(&table) => directory.keep("words.txt"),
            None => _ = directory.write_with("words", "txt", |out| self.words.write(out))?,
            Some(name) => return Err(GrammarError::TableInUse(name)).in_file(table),
        }
        directory.write_with("HLG", "fst", |out| format().write(&self.fsa, out))?;
        if let Some(metadata) = &self.metadata {
            let tokens = self.tokens.as_ref().filter(|_| !has_users_tokens(directory.path()));
            match tokens {
                Some(tokens) => {
                    _ = directory.write_with("tokens", "txt", |out| tokens.write(out))?
                }
                None if directory.path().join("tokens.txt").exists() => {
                    directory.keep("tokens.txt")
                }
                None => {}
            }
            let (rescoring, scores) = self.score_split.as_deref().map(StoredSplit::of).unzip();
            if let Some(scores) = scores.filter(|scores| !scores.is_empty()) {
                directory.write_with("HLG", "scores", |out| out.write_all(&scores))?;
            }
            let tokens_checksum = tokens.map(checksum);
            let metadata = Metadata { tokens_checksum, rescoring, ..metadata.clone() };
            directory.write_with("HLG", "json", |out| -> io::Result<()> {
                // Earlier releases can open a graph that has no frame shift.
                let version =
                    if metadata.frame_shift.is_some() { Versioned::V3 } else { Versioned::V2 };
                serde_json::to_writer(&mut *out, &version(metadata))?;
                writeln!(out)
            })?;
        }
        directory.close();
        Ok(())
    }

    /// A warning, if `directory` will lack the `tokens.txt` that sherpa-onnx needs.
    #[doc(hidden)]
    pub fn tokens_warning(&self, directory: &Path) -> Option<PipelineWarning> {
        let (path, ours) = (directory.join("tokens.txt"), self.tokens.as_ref());
        let is_alike =
            |theirs: SymbolTable| ours.is_some_and(|ours| ours.tokens().eq(theirs.tokens()));
        let warning = match ours {
            None if self.metadata.is_some() => PipelineWarning::TokensNotWritten(path),
            Some(_)
                if has_users_tokens(directory)
                    && !unnoted(|| SymbolTable::read_numbered(&path)).is_ok_and(is_alike) =>
            {
                PipelineWarning::TokensNotReplaced(path)
            }
            _ => return None,
        };
        Some(warning)
    }

    /// The graph.
    pub fn fsa(&self) -> &Fsa {
        &self.fsa
    }

    /// The names of its output labels.
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// Prepares the graph for beam search. For graphs that this library built, the decoder also
    /// gives word timestamps and checks the number of classes.
    ///
    /// # Errors
    /// Fails as [`Decoder::new`] does, for example if the word table lacks an output label.
    pub fn decoder(&self) -> Result<Decoder> {
        let decoder = Decoder::new(self.fsa.clone(), Some(self.words.clone()));
        let decoder = decoder.in_file(&self.words_path)?.with_score_split(self.score_split.clone());
        Ok(match &self.metadata {
            Some(metadata) => decoder
                .num_classes(metadata.classes)
                .with_frame_shift(metadata.frame_shift)
                .word_times(metadata.blank, &metadata.separators),
            None => decoder,
        })
    }
}

fn has_users_tokens(directory: &Path) -> bool {
    let (tokens, metadata) = (directory.join("tokens.txt"), directory.join("HLG.json"));
    let is_own =
        || Metadata::read(&metadata).is_ok_and(|metadata| metadata.own_tokens(&tokens).is_some());
    tokens.exists() && !unnoted(is_own)
}

/// The token table for sherpa-onnx, if it can be written as text. sherpa-onnx recognizes the blank
/// only under one of three names.
fn tokens_for_sherpa(vocabulary: &Vocabulary) -> Option<SymbolTable> {
    let mut tokens = SymbolTable::from_pairs(vocabulary.tokens().tokens()).ok()?;
    let taken_for_blank =
        ["<blk>", "<eps>", "<blank>"].into_iter().find_map(|name| tokens.id(name));
    if taken_for_blank != Some(vocabulary.blank()) {
        tokens = tokens.with_symbol("<blk>", vocabulary.blank()).ok()?;
    }
    tokens.write(io::sink()).is_ok().then_some(tokens)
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
