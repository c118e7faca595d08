//! Our side of `words.py`.

mod worker;

use std::hint::black_box;
use std::path::PathBuf;

use ctcgraph::formats::{Format, GraphFormat};
use ctcgraph::pipeline::{Lang, Units};
use ctcgraph::{FsaVec, Lexicon, MmiCompiler, Result, Silence};
use worker::Job;

/// The graphs of so many texts are handed over to be checked.
const CHECKED: usize = 4;

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Workload {
    Lang { lexicon: PathBuf, silence: Option<String>, output: PathBuf },
    Numerators { lang: PathBuf, bigram: PathBuf, texts: Vec<String> },
    Denominator { lang: PathBuf, bigram: PathBuf },
    Words { lang: PathBuf, texts: Vec<String> },
}

fn main() {
    let format = GraphFormat::new(Format::OpenFst);
    let compiler = |lang: PathBuf| Units::default().lang(lang).compiler();
    worker::serve(|workload| match workload {
        Workload::Lang { lexicon, silence, output } => {
            let silence = silence.as_deref().map(|symbol| (symbol, Silence::DEFAULT_PROBABILITY));
            Lang::of_phones(Lexicon::read(lexicon)?, silence)?.write(output)?;
            Ok(Job { answer: ().into(), run: Box::new(|| ()) })
        }
        Workload::Numerators { lang, bigram, texts } => {
            let mmi = MmiCompiler::new(compiler(lang)?, &format.read(bigram)?)?;
            job(move || mmi.numerators(&mmi.compiler().encode(&texts)?.0))
        }
        Workload::Denominator { lang, bigram } => {
            let (compiler, bigram) = (compiler(lang)?, format.read(bigram)?);
            job(move || MmiCompiler::new(compiler.clone(), &bigram)?.denominator())
        }
        Workload::Words { lang, texts } => {
            let compiler = compiler(lang)?;
            job(move || compiler.compile(&compiler.encode(&texts)?.0))
        }
    });
}

/// The answer is the first graphs as k2's text.
fn job(compile: impl Fn() -> Result<FsaVec> + 'static) -> Result<Job> {
    let mut texts = Vec::new();
    for fsa in compile()?.to_fsas()?.iter().take(CHECKED) {
        let mut text = Vec::new();
        GraphFormat::new(Format::K2).write(fsa, &mut text)?;
        texts.push(String::from_utf8(text).unwrap());
    }
    Ok(Job { answer: texts.into(), run: Box::new(move || drop(black_box(compile().unwrap()))) })
}
