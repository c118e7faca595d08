//! Reading a lang directory.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use byteorder::{LittleEndian, ReadBytesExt};

use super::{L, LEXICON, TOKENS, WORDS, l_format};
use crate::error::InFile;
use crate::{
    Label, Lexicon, LexiconFormat, LexiconOptions, ModelUnits, Result, Silence, SymbolTable,
    TokenizerOptions, Vocabulary, WordsError, vocabulary_from_fsa,
};

/// Where icefall keeps L.
const SAVED_L: &str = "L.pt";

/// Reads `tokens.txt`, `words.txt`, and `lexicon.txt` or `L.fst.txt`. `options` name the blank.
///
/// Only L has probabilities and optional silence, so it is used if it exists. Of icefall's `L.pt`,
/// the optional silence is read.
///
/// # Errors
/// Fails if a file is missing or malformed, no blank is found, a pronunciation uses a symbol that
/// its table lacks, or `lexicon.txt` and L have different pronunciations.
pub fn read_lang(directory: impl AsRef<Path>, options: &TokenizerOptions) -> Result<Vocabulary> {
    let [tokens, words, lexicon, l, saved_l] =
        [TOKENS, WORDS, LEXICON, L, SAVED_L].map(|f| directory.as_ref().join(f));
    let (table, words) = (SymbolTable::read(&tokens)?, SymbolTable::read_numbered(words)?);
    // The labels of L are ids of the table as it is.
    let columns = (l.exists() || saved_l.exists()).then(|| table.num_classes());
    let units = ModelUnits::from(table).with_columns(columns);
    let (table, blank) = units.classes(options).in_file(tokens)?;
    let from_lexicon = || -> Result<Vocabulary> {
        let plain = LexiconOptions::default().format(LexiconFormat::Plain);
        let lexicon = Lexicon::read_with(&lexicon, &plain)?;
        Ok(Vocabulary::new(&lexicon, table.clone(), blank, Some(words.clone()))?)
    };
    let from_l = || {
        vocabulary_from_fsa(&l_format().read(&l)?, table.clone(), blank, words.clone()).in_file(&l)
    };
    match (lexicon.exists(), l.exists()) {
        (_, false) if saved_l.exists() => {
            let listed = from_lexicon()?;
            saved_silence(&saved_l).and_then(|it| Ok(listed.with_silence(it)?)).in_file(saved_l)
        }
        (_, false) => from_lexicon(),
        (false, true) => from_l(),
        (true, true) => {
            let (listed, compiled) = rayon::join(from_lexicon, from_l);
            let (listed, compiled) = (listed?, compiled?);
            check_alike(&listed, &compiled).in_file(lexicon)?;
            Ok(compiled)
        }
    }
}

/// `torch.save` writes a zip archive, whose first tensor is here the arcs: source, destination, label
/// and score. With optional silence, the first two leave state 0 with ε, and state 2 has one arc.
fn saved_silence(path: &Path) -> Result<Option<Silence>> {
    ctcgraph_lexicon::opened::note(&path.into());
    let damaged = || WordsError::UnreadableSavedL;
    let mut archive = zip::ZipArchive::new(File::open(path)?).map_err(|_| damaged())?;
    let name =
        archive.file_names().flatten().find(|name| name.ends_with("/data/0")).map(String::from);
    let arcs = archive.by_name(&name.ok_or_else(damaged)?).map_err(|_| damaged())?;
    let mut arcs = std::io::BufReader::new(arcs.take(u32::MAX.into()));
    let mut arcs = std::iter::from_fn(|| {
        let mut fields = [0; 4];
        arcs.read_u32_into::<LittleEndian>(&mut fields).ok().map(|()| fields)
    });
    let (Some([0, 1, 0, _]), Some([0, 2, 0, score])) = (arcs.next(), arcs.next()) else {
        return Ok(None);
    };
    let token: Label = arcs.find(|&[source, ..]| source == 2).ok_or_else(damaged)?[2];
    Ok(Some(Silence::with_score(token, f32::from_bits(score))?))
}

fn check_alike(one: &Vocabulary, other: &Vocabulary) -> Result<(), WordsError> {
    let tokens = |vocabulary, id| Vocabulary::spellings(vocabulary, id).map(|s| s.tokens);
    match one.words().iter().find(|&(_, id)| tokens(one, id).ne(tokens(other, id))) {
        Some((word, _)) => Err(WordsError::StaleLexicon { word: word.into() }),
        None => Ok(()),
    }
}
