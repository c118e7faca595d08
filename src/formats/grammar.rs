//! Reading word grammars in OpenFst's binary or text format. In text, the meaning of the columns
//! has to be inferred.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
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

/// Reads a word grammar in OpenFst's text or binary format. In text, each arc has one label, or the
/// word that is spoken and the one that is written. In a binary file, labels are ids of the embedded symbol table, or else of
/// `words`.
///
/// Labels in text are words, and spoken ones must be in `words` if that is given. But if all labels are numbers
/// and most are not in `words`, they are read as its ids, as in kaldilm's `G.fst.txt`.
///
/// # Errors
/// Fails if the file cannot be read, is empty or malformed, has a label that
/// cannot be resolved to a word, or is rejected by [`Grammar::new`].
pub fn read_grammar(path: impl AsRef<Path>, words: Option<&SymbolTable>) -> Result<Grammar> {
    let file = GrammarFile { words, allows_ids: true, units: None };
    Ok(file.read(Input::open(path)?, UTF_8)?.0)
}

/// How the labels of a grammar name words.
pub(crate) struct GrammarFile<'a> {
    pub(crate) words: Option<&'a SymbolTable>,
    /// Whether the user supplied the ids of `words`, so that the grammar may refer to them.
    pub(crate) allows_ids: bool,
    /// Used to normalize words before lookup.
    pub(crate) units: Option<&'a GraphCompiler>,
}

/// Normalizes a language model word for lookup in the word table. Without a lexicon, the word keeps
/// its case and punctuation, and only its spelling in tokens is affected.
pub(crate) fn as_listed<'a>(units: &GraphCompiler, word: &'a str) -> Cow<'a, str> {
    match units.vocabulary() {
        Some(_) => units.tokenizer().prepare(word),
        None => units.tokenizer().normalize(word),
    }
}

impl GrammarFile<'_> {
    /// Gives the grammar, and whether the labels of a text were read as ids.
    pub(crate) fn read(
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
        let name = |names: &HashMap<i64, &[u8]>, label: Label| -> Result<String> {
            if label == EPSILON {
                return Ok("<eps>".into());
            }
            let name = names.get(&label.into()).ok_or(GrammarError::UnknownWordId(label))?;
            let name = encoding.decode_without_bom_handling_and_without_replacement(name);
            Ok(name.ok_or(TextError::Encoding { encoding: encoding.name() })?.into())
        };
        let mut used = HashMap::default();
        for &Arc { input, output, .. } in fsa.arcs() {
            if let Entry::Vacant(slot) = used.entry((input, output)) {
                let (input, output) = (name(&inputs, input)?, name(&outputs, output)?);
                slot.insert(self.words_of(&input, &output).map(Cow::into_owned));
            }
        }
        let table = self.table_of(used.values().flatten().map(String::as_str))?;
        let arcs = fsa.arcs_with_sources().map(|(state, arc)| {
            let [spoken, written] = &used[&(arc.input, arc.output)];
            let [input, output] = [spoken, written].map(|word| table.id(word).unwrap_or(EPSILON));
            self.check_spoken(spoken).map(|()| (state, Arc { input, output, ..arc }))
        });
        let arcs = arcs.collect::<Result<Vec<_>, _>>()?;
        Grammar::new(&Fsa::new(fsa.final_scores().to_vec(), arcs)?, table)
    }

    /// The words that are spoken and written on an arc with these labels.
    fn words_of<'a>(&self, input: &'a str, output: &'a str) -> [Cow<'a, str>; 2] {
        [self.word(input), if input == output { self.word(output) } else { output.into() }]
    }

    fn table_of<'a>(&self, used: impl Iterator<Item = &'a str>) -> Result<SymbolTable> {
        let listed = self.words.iter().flat_map(|words| words.iter()).map(|(word, _)| word);
        let used: HashSet<&str> = used.collect();
        Ok(SymbolTable::of_words(listed.chain(used.iter().copied()))?)
    }

    fn check_spoken(&self, word: &str) -> Result<(), GrammarError> {
        match self.words.is_none_or(|words| words.id(word).is_some()) || Grammar::is_marker(word) {
            true => Ok(()),
            false => Err(GrammarError::UnknownWord(word.into())),
        }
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

        // Two fields are two labels, or a label and a weight. If no line shows which, a word before a
        // number has a weight.
        let is_number = |field: &str| field.parse::<Label>().is_ok();
        let shown = arcs().find_map(|(_, fields)| match fields[..] {
            [_] => Some(1),
            [first, last] if first == last => (!is_number(last)).then_some(2),
            [_, last] => last.parse::<f32>().is_err().then_some(2),
            _ => Some(2),
        });
        let are_numbers = || arcs().all(|(_, fields)| fields.into_iter().all(is_number));
        let columns = shown.unwrap_or_else(|| if are_numbers() { 2 } else { 1 });
        let labels = || arcs().flat_map(|(_, fields)| fields.into_iter().take(columns));
        let look_like_ids = words.is_some_and(|words| {
            let distinct: HashSet<&str> = labels().collect();
            distinct.iter().all(|label| label.parse::<Label>().is_ok())
                && 2 * distinct.iter().filter_map(|label| words.id(label)).count() < distinct.len()
        });
        let are_ids = look_like_ids && self.allows_ids;
        for (number, fields) in arcs() {
            let has_id = |id: &&str| {
                id.parse()
                    .is_ok_and(|id| id == 0 || words.is_some_and(|it| it.symbol(id).is_some()))
            };
            let checked = match fields.iter().take(columns).find(|id| are_ids && !has_id(id)) {
                Some(&id) => Err(GrammarError::UnknownWord(id.into())),
                None if are_ids => Ok(()),
                None => self.check_spoken(&self.word(fields[0])).map_err(|_| match look_like_ids {
                    true => GrammarError::IdWithoutTable(fields[0].into()),
                    false => GrammarError::UnknownWord(fields[0].into()),
                }),
            };
            checked.map_err(|cause| Error::at(Place::Line(path.into(), number), cause))?;
        }

        let is_respelled = !are_ids && labels().any(|label| self.word(label) != label);
        let text = if is_respelled { self.with_words(&text, columns) } else { text };
        let table = match words.filter(|_| are_ids) {
            Some(words) => words.clone(),
            None => self.table_of(
                text.lines().flat_map(|line| line.split_whitespace().skip(2).take(columns)),
            )?,
        };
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
            if let Some(labels) = fields.get_mut(2..).filter(|labels| !labels.is_empty()) {
                let output = labels.get(columns - 1).unwrap_or(&labels[0]);
                let words = self.words_of(&labels[0], output).map(Cow::into_owned);
                labels
                    .iter_mut()
                    .zip(words)
                    .take(columns)
                    .for_each(|(label, word)| *label = word.into());
            }
            fields.join(" ") + "\n"
        };
        text.lines().map(rewrite).collect()
    }
}
