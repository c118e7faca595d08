//! However a text file was saved, it gives the clean file's result or a message with the cause.

use std::fmt::Debug;
use std::path::Path;

use ctcgraph::LexiconFormat::{self, Cmudict, Htk, Mfa, Plain, Prob};
use ctcgraph::corpus::{
    FeatureConfig, IndexOptions, Matrices, MlfIndex, ReadOptions, ReaderConfig, StateList,
    Transcripts,
};
use ctcgraph::formats::{ClassVocabulary, Format, GraphFormat};
use ctcgraph::pipeline::{read_grammar, words_of_text};
use ctcgraph::{
    ArpaOptions, Grammar, Lexicon, LexiconOptions, Result, SymbolTable, TokenizerOptions,
};
use encoding_rs::{GBK, UTF_8};

use crate::scratch;

/// Gives all that a file says, as text.
type Reader = fn(&Path) -> Result<String>;

/// Each tiny fixture with its reader, and whether that takes UTF-16. An index and an archive are
/// read by byte offsets, so they refuse it.
const INPUTS: [(&str, Reader, bool); 32] = [
    ("tokens.txt", |path| Ok(table(&SymbolTable::read(path)?)), true),
    ("vocab.json", |path| Ok(table(&SymbolTable::read(path)?)), true),
    ("tokens.list", |path| Ok(table(&SymbolTable::read(path)?)), true),
    (
        "nested.json",
        |path| {
            Ok(table(
                ctcgraph::ModelUnits::read(path, &TokenizerOptions::default().language("one"))?
                    .table(),
            ))
        },
        true,
    ),
    ("words.list", |path| Ok(table(&SymbolTable::read_words(path)?)), true),
    ("text", |path| Ok(table(&words_of_text(path)?.table()?)), true),
    ("classes.txt", |path| Ok(table(ClassVocabulary::read(path, UTF_8)?.words())), true),
    ("states.list", states, true),
    ("lexicon.txt", |path| lexicon(path, Plain), true),
    ("lexiconp.txt", |path| lexicon(path, Prob), true),
    ("cmudict.txt", |path| lexicon(path, Cmudict), true),
    ("mfa.dict", |path| lexicon(path, Mfa), true),
    ("htk.dict", |path| lexicon(path, Htk), true),
    ("text", transcripts, true),
    ("cuts.jsonl", transcripts, true),
    ("cuts.json", transcripts, true),
    ("nemo.json", transcripts, true),
    ("data.list", transcripts, true),
    ("labels.mlf", transcripts, true),
    ("one.lab", transcripts, true),
    ("labels.mlf", index, false),
    ("htk.scp", matrices, true),
    ("kaldi.scp", matrices, true),
    ("text.ark", matrices, false),
    ("htk.conf", converted, true),
    ("statistics", scaled, true),
    ("reader.toml", |path| reader(&ReaderConfig::read(path)?), true),
    ("reader.cntk", |path| reader(&ReaderConfig::read_cntk(path, None, &[])?), true),
    ("lm.arpa", |path| Ok(grammar(&Grammar::read_arpa(path, &ArpaOptions::default())?.0)), true),
    ("grammar.txt", |path| Ok(grammar(&read_grammar(path, None)?)), true),
    ("graph.fst.txt", |path| Ok(debug(GraphFormat::new(Format::OpenFst).read(path)?)), true),
    ("graph.k2.txt", |path| Ok(debug(GraphFormat::new(Format::K2).read(path)?)), true),
];

type Change = fn(&str) -> String;

/// Changes that every reader passes over.
const HARMLESS: [(&str, Change); 12] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("CR", |text| text.replace('\n', "\r")),
    ("CRLF twice", |text| text.replace('\n', "\r\r\n")),
    ("mixed line ends", |text| text.replacen('\n', "\r\n", 1)),
    ("no last line end", |text| text.trim_end().into()),
    ("BOM", |text| format!("\u{feff}{text}")),
    ("tabs", |text| text.replace(' ', "\t")),
    ("runs of spaces", |text| text.replace(' ', "   ")),
    ("trailing space", |text| text.replace('\n', " \t\n")),
    ("leading space", |text| format!("  {}", text.replace('\n', "\n  "))),
    ("empty lines", |text| format!("\n{}", text.replace('\n', "\n\n \n"))),
    ("a BOM on an empty line", |text| format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"))),
];

/// What takes the place of `好`. In GBK, the second byte of the first is a backslash; in UTF-8, the
/// last two end with the bytes that Latin-1 has for NEL and a no-break space.
const SCRIPTS: [&str; 7] = ["誠", "عربي", "हिन्दी", "한글", "👩\u{200d}🔬", "休入", "你"];

#[test]
fn every_text_input_gives_the_clean_result_or_names_the_cause() {
    let (dir, mut failures) = (scratch(), Vec::new());
    for (name, reader, takes_utf16) in INPUTS {
        let text = dir.read(name);
        let read = |bytes: &[u8]| reader(&dir.write(name, bytes)).map_err(|e| e.to_string());
        let clean = read(text.as_bytes()).unwrap();
        let mut expect = |variant: &str, bytes: &[u8], expected: Result<&str, &str>| {
            let found = read(bytes);
            let is_right = match (&found, expected) {
                (Ok(found), Ok(expected)) => found == expected,
                (Err(message), Err(cause)) => message.contains(name) && message.contains(cause),
                _ => false,
            };
            if !is_right {
                failures.push(format!("{name}, {variant}: {found:?} in place of {expected:?}"));
            }
        };

        for (variant, change) in HARMLESS {
            // In a bare list, an empty line may be a space that an editor has trimmed.
            let is_ambiguous = name == "tokens.list" && variant.contains("empty line");
            let expected = if is_ambiguous { Err("an empty line") } else { Ok(&*clean) };
            expect(variant, change(&text).as_bytes(), expected);
        }
        for script in SCRIPTS {
            expect(script, text.replace('好', script).as_bytes(), Ok(&clean.replace('好', script)));
        }
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = windows.encode_utf16().flat_map(order).collect();
            expect("UTF-16", &bytes, if takes_utf16 { Ok(&clean) } else { Err("UTF-16") });
            expect("UTF-16 without a BOM", &bytes[2..], Err("UTF-16"));
        }
        if !text.is_ascii() {
            expect("GBK", &GBK.encode(&text).0, Err("is not UTF-8"));
        }
        dir.write(name, text);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn debug(value: impl Debug) -> String {
    format!("{value:?}")
}

fn table(table: &SymbolTable) -> String {
    table.iter().map(|(symbol, id)| format!("{symbol}={id} ")).collect()
}

fn states(path: &Path) -> Result<String> {
    Ok(StateList::read(path, &ReadOptions::default())?.names().collect::<Vec<_>>().join("|"))
}

fn lexicon(path: &Path, format: LexiconFormat) -> Result<String> {
    let lexicon = Lexicon::read_with(path, &LexiconOptions::default().format(format))?;
    Ok(lexicon.iter().map(|entry| format!("{entry} {}\n", entry.probability())).collect())
}

fn transcripts(path: &Path) -> Result<String> {
    let mut json = Vec::new();
    Transcripts::open(path, &ReadOptions::default())?.try_for_each(|t| t?.write_json(&mut json))?;
    Ok(String::from_utf8(json).unwrap())
}

fn index(path: &Path) -> Result<String> {
    let index = MlfIndex::build(path, &IndexOptions::default())?;
    let mut text = debug(index.skipped());
    for entry in index.entries() {
        text += &format!("{} {:?}\n", entry.key(), entry.frames());
        for label in index.labels(entry)?.alternatives.concat() {
            text += &format!("{} {:?}\n", label.name, (label.start, label.end, label.score));
        }
    }
    Ok(text)
}

fn matrices(path: &Path) -> Result<String> {
    let matrices = Matrices::open(path, &ReadOptions::default())?;
    matrices.entries().iter().map(|e| Ok(format!("{} {:?}\n", e.key(), e.read::<f32>()?))).collect()
}

fn converted(path: &Path) -> Result<String> {
    let features = Matrices::open(path.with_file_name("feats.htk"), &ReadOptions::default())?;
    let config = FeatureConfig::read(path)?;
    Ok(debug((config.apply::<f32>(&features.entries()[0])?, config.warnings())))
}

fn scaled(path: &Path) -> Result<String> {
    let config = path.with_file_name("scale.conf");
    std::fs::write(&config, format!("VARSCALEFN = {}", path.display()))?;
    converted(&config)
}

/// Of the warnings, the number: they name lines, which the variants move.
fn reader(config: &ReaderConfig) -> Result<String> {
    Ok(format!("{}{}", config.to_toml()?, config.warnings().len()))
}

fn grammar(grammar: &Grammar) -> String {
    table(grammar.words()) + &debug(grammar.fsa())
}
