//! The texts of `segment`, through to each of its formats.
#![no_main]

use std::sync::LazyLock;

use ctcgraph::corpus::Matrix;
use ctcgraph::pipeline::{Job, Recordings, SegmentFormat, SegmentWriter};
use ctcgraph::{ErrorKind, SegmentOptions, SymbolTable, Tokenizer};
use ctcgraph_fuzz::{accepted, encoding, file, fixture, pick, written};

const SYMBOLS: [&str; 5] = ["<blk>", "|", "a", "b", "e"];
static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
    Tokenizer::new(SymbolTable::from_symbols(SYMBOLS).unwrap(), &Default::default()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The text is read aloud, with mistakes, so that much of it is found.
    let spoken = bytes.iter().enumerate().filter(|(at, _)| at % 23 != 22).take(300);
    let classes = spoken.map(|(_, byte)| b"_ abe".iter().position(|it| it == byte).unwrap_or(0));
    let frame = |best| (0..SYMBOLS.len()).map(move |class| if class == best { 0.0 } else { -9.0 });
    let scores: Vec<f32> = classes.flat_map(frame).collect();
    let matrix = Matrix::new(scores.len() / SYMBOLS.len(), SYMBOLS.len(), scores).unwrap();
    let emissions = file("scores.npy", &written(|out| matrix.write_npy(out)).unwrap());

    let recordings = Recordings::open(file("book.txt", bytes), emissions, encoding(bytes)).unwrap();
    use SegmentFormat::{Ctm, Json, Lhotse, Srt, TextGrid, Vtt};
    let format = pick(bytes, &[Json, Srt, Vtt, TextGrid, Ctm, Lhotse]);
    let job = Job::new("segment");
    let mut writer = SegmentWriter::new(&job, format, fixture("out"), Some(0.02), false).unwrap();
    let options = SegmentOptions::default().padding(bytes.len() % 5);
    let result = recordings.segment(&TOKENIZER, options, &mut writer, drop, |_, _| ());
    // Whatever is found can be written.
    assert!(!result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Format(_))));
    if accepted(result).is_some() && matches!(format, Srt | Vtt) {
        let kept = writer.close().unwrap().kept;
        job.commit().unwrap();
        let text = std::fs::read_to_string(fixture("out")).unwrap();
        let cues = text.matches("-->").count();
        assert!(cues >= kept && text.matches("\n\n").count() >= cues);
        assert_eq!(text.lines().filter(|line| line.contains("-->")).count(), cues);
    }
});
