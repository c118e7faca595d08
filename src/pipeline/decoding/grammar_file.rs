//! Reading word grammars in OpenFst's binary or text format. In text, the meaning of the columns
//! has to be inferred.

use std::borrow::Cow;
use std::io::Cursor;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use foldhash::{HashMap, HashSet};

use crate::error::InFile;
use crate::formats::{Format, GraphFormat, Numbering, Symbols};
use crate::{
    Arc, EPSILON, Error, Fsa, Grammar, GrammarError, GraphCompiler, Input, Label, LineReader,
    Place, Result, SymbolTable, TextError,
};

/// Reads a word grammar in OpenFst's text or binary format. In text, each arc has one label or the
/// same label twice. In a binary file, labels are ids of the embedded symbol table, or else of
/// `words`.
///
/// Labels in text are words, and must be in `words` if that is given. But if all labels are numbers
/// and most are not in `words`, they are read as its ids, as in kaldilm's `G.fst.txt`.
///
/// # Errors
/// Fails if the file cannot be read, is empty or malformed, is not an acceptor, has a label that
/// cannot be resolved to a word, or is rejected by [`Grammar::new`].
pub fn read_grammar(path: impl AsRef<Path>, words: Option<&SymbolTable>) -> Result<Grammar> {
    let file = GrammarFile { words, allows_ids: true, units: None };
    Ok(file.read(Input::open(path)?, UTF_8)?.0)
}

/// How the labels of a grammar name words.
pub(super) struct GrammarFile<'a> {
    pub(super) words: Option<&'a SymbolTable>,
    /// Whether the user supplied the ids of `words`, so that the grammar may refer to them.
    pub(super) allows_ids: bool,
    /// Used to normalize words before lookup.
    pub(super) units: Option<&'a GraphCompiler>,
}

/// Normalizes a language model word for lookup in the word table. Without a lexicon, the word keeps
/// its case and punctuation, and only its spelling in tokens is affected.
pub(super) fn as_listed<'a>(units: &GraphCompiler, word: &'a str) -> Cow<'a, str> {
    match units.vocabulary() {
        Some(_) => units.tokenizer().prepare(word),
        None => units.tokenizer().normalize(word),
    }
}

impl GrammarFile<'_> {
    /// Gives the grammar, and whether the labels of a text were read as ids.
    pub(super) fn read(
        &self,
        mut input: Input,
        encoding: &'static Encoding,
    ) -> Result<(Grammar, bool)> {
        let path = input.path().clone();
        match GraphFormat::is_binary(&mut input)? {
            true => Ok((self.read_binary(input, encoding).in_file(path)?, false)),
            false => self.read_text(LineReader::new(input, encoding)),
        }
    }

    fn read_binary(&self, input: Input, encoding: &'static Encoding) -> Result<Grammar> {
        let format = GraphFormat::new(Format::Fst).labels(Numbering::EpsilonZero);
        let (fsa, [inputs, outputs]) = format.read_with_symbols(input)?;
        let Some(rows) = inputs.as_ref().or(outputs.as_ref()) else {
            let words = self.words.filter(|_| self.allows_ids);
            return Grammar::new(&fsa, words.ok_or(GrammarError::BinaryWithoutTable)?.clone());
        };
        let [inputs, outputs] = [rows, outputs.as_ref().unwrap_or(rows)]
            .map(|rows| rows.iter().map(|(name, id)| (*id, &**name)).collect::<HashMap<_, _>>());
        let word = |names: &HashMap<i64, &[u8]>, label: Label| -> Result<String> {
            let name = names.get(&label.into()).ok_or(GrammarError::UnknownWordId(label))?;
            let name = encoding.decode_without_bom_handling_and_without_replacement(name);
            Ok(self.word(&name.ok_or(TextError::Encoding { encoding: encoding.name() })?).into())
        };
        let mut used = [HashMap::default(), HashMap::default()];
        for arc in fsa.arcs() {
            let sides = used.iter_mut().zip([(&inputs, arc.input), (&outputs, arc.output)]);
            for (used, (names, label)) in sides {
                if label != EPSILON && !used.contains_key(&label) {
                    used.insert(label, word(names, label)?);
                }
            }
        }
        let table = match self.words {
            Some(words) => SymbolTable::of_words(words.iter().map(|(word, _)| word))?,
            None => SymbolTable::of_words(used.iter().flatten().map(|(_, word)| &**word))?,
        };
        let id = |side: usize, label: Label| match used[side].get(&label) {
            Some(word) => table.id(word).ok_or_else(|| GrammarError::UnknownWord(word.clone())),
            None => Ok(EPSILON),
        };
        let arcs = fsa.arcs_with_sources().map(|(state, arc)| {
            Ok((state, Arc { input: id(0, arc.input)?, output: id(1, arc.output)?, ..arc }))
        });
        let arcs = arcs.collect::<Result<Vec<_>>>()?;
        Grammar::new(&Fsa::new(fsa.final_scores().to_vec(), arcs)?, table)
    }

    fn read_text(&self, lines: LineReader) -> Result<(Grammar, bool)> {
        let (path, words) = (&*lines.input().path().clone(), self.words);
        // Standard input can be read only once.
        let text = lines.into_text(usize::MAX)?;
        if text.is_empty() {
            return Err(TextError::Empty("grammar")).in_file(path);
        }
        let arcs = || {
            let rows = text.lines().map(|line| line.split_whitespace().skip(2).collect::<Vec<_>>());
            (1..).zip(rows).filter(|(_, fields)| !fields.is_empty())
        };

        // Two fields are two labels or a label and a weight. The first unambiguous line decides.
        let is_acceptor = arcs().find_map(|(_, fields)| match fields[..] {
            [_] => Some(true),
            [first, last] if first == last => last.parse::<Label>().is_err().then_some(false),
            [_, last] if last.parse::<f32>().is_err() => Some(false),
            [_, last] if last.parse::<Label>().is_err() => Some(true),
            [first, _] if first.parse::<Label>().is_err() => Some(true),
            [_, _] => None,
            _ => Some(false),
        });
        let columns = if is_acceptor == Some(true) { 1 } else { 2 };
        let labels = || arcs().flat_map(|(_, fields)| fields.into_iter().take(columns));
        let look_like_ids = words.is_some_and(|words| {
            let distinct: HashSet<&str> = labels().collect();
            distinct.iter().all(|label| label.parse::<Label>().is_ok())
                && 2 * distinct.iter().filter_map(|label| words.id(label)).count() < distinct.len()
        });
        let are_ids = look_like_ids && self.allows_ids;
        let table = match words {
            Some(words) if are_ids => words.clone(),
            Some(words) => SymbolTable::of_words(words.iter().map(|(word, _)| word))?,
            None => SymbolTable::of_words(labels())?,
        };

        for (number, fields) in arcs() {
            let at_line = |cause| Error::at(Place::Line(path.into(), number), cause);
            let word = |label: &str| {
                let id = if are_ids { label.parse().ok() } else { table.id(&self.word(label)) };
                match id.and_then(|id| table.symbol(id)) {
                    _ if id == Some(0) => Ok(None),
                    Some(word) => Ok((!Grammar::is_marker(word)).then_some(word)),
                    None if look_like_ids && !are_ids => {
                        Err(GrammarError::IdWithoutTable(label.into()))
                    }
                    None => Err(GrammarError::UnknownWord(label.into())),
                }
            };
            let input = word(fields[0]).map_err(at_line)?;
            if let Some(output) = fields.get(1).filter(|_| columns == 2)
                && word(output).map_err(at_line)? != input
            {
                return Err(at_line(GrammarError::NotAcceptor));
            }
        }

        let is_respelled = !are_ids && labels().any(|label| self.word(label) != label);
        let text = if is_respelled { self.with_words(&text, columns) } else { text };
        let symbols = Symbols::of_words(&table);
        let numbering = if are_ids { Numbering::EpsilonZero } else { Numbering::Symbols(&symbols) };
        let format = GraphFormat::new(Format::OpenFst).labels(numbering);
        let format = if columns == 1 { format.acceptor() } else { format };
        let fsa = format.read_from(Input::new(path, Cursor::new(text)))?;
        Ok((Grammar::new(&fsa, table).in_file(path)?, are_ids))
    }

    fn word<'a>(&self, label: &'a str) -> Cow<'a, str> {
        let units = self.units.filter(|_| !Grammar::is_marker(label));
        // A label that punctuation would split into several words cannot be a lexicon word.
        let prepared = units.map(|units| as_listed(units, label));
        prepared.filter(|word| !word.contains(' ')).unwrap_or(label.into())
    }

    /// `text` with each label as the table spells it.
    fn with_words(&self, text: &str, columns: usize) -> String {
        let rewrite = |line: &str| {
            let mut fields: Vec<_> = line.split_whitespace().map(Cow::from).collect();
            for label in fields.iter_mut().skip(2).take(columns) {
                *label = self.word(label).into_owned().into();
            }
            fields.join(" ") + "\n"
        };
        text.lines().map(rewrite).collect()
    }
}
