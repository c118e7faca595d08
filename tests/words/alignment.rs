//! Loss and alignment on word graphs.

use ctcgraph::pipeline::Units;
use ctcgraph::{
    AlignOptions, Device, Emissions, GraphCompiler, LossOptions, OnOov, TokenizerOptions, align,
    loss,
};

use crate::common::{TOPOLOGIES, fixture, read_json};
use crate::graphs::Loss;
use crate::lang_phone;
use crate::reference::*;

fn assert_scores_equal_k2s(device: Device) {
    let rows: Vec<Loss> = read_json(fixture("k2/lang_phone/losses.json"));
    let (texts, lengths): (Vec<_>, Vec<_>) = rows.iter().map(|row| (&row.text, row.frames)).unzip();
    let compiler = lang_phone().device(device);
    let graphs = compiler.compile(&compiler.encode(&texts).unwrap().0).unwrap();
    let scores: Vec<f64> = (0..8).flat_map(|row| log_probs(row, 40).concat()).collect();
    let emissions = Emissions::new(&scores, [8, 40, 18]).unwrap().with_lengths(&lengths).unwrap();
    let losses = loss(&graphs, &emissions, LossOptions::default()).unwrap();
    let paths = align(&graphs, &emissions, AlignOptions::default()).unwrap();
    for ((row, &loss), path) in rows.iter().zip(losses.values()).zip(paths) {
        assert_close(loss, row.loss.unwrap_or(f64::INFINITY));
        assert_close(path.score, row.best_path_score.unwrap_or(f64::NEG_INFINITY));
        let words: Vec<_> = path.words.iter().map(|word| &*word.word).collect();
        assert_eq!(words.join(" "), row.loss.map_or("", |_| &row.text));
    }
}

#[test]
fn scores_equal_k2s() {
    assert_scores_equal_k2s(Device::Cpu);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn scores_equal_k2s_on_cuda() {
    assert_scores_equal_k2s(Device::Cuda(0));
}

/// Aligns `text` with frames that plainly say `phones`, where `-` is the blank.
fn spans(options: TokenizerOptions, open_ends: bool, text: &str, phones: &str) -> String {
    let units = Units::default().lang(fixture("k2/lang_phone")).silence("SIL").options(options);
    let compiler = units.compiler().unwrap();
    let ids = phones.split(' ').map(|phone| compiler.tokens().id(phone).unwrap_or(0));
    let scores: Vec<f32> =
        ids.flat_map(|id| (0..18).map(move |class| if class == id { 0.0 } else { -9.0 })).collect();
    let emissions = Emissions::new(&scores, [1, scores.len() / 18, 18]).unwrap();
    let graphs = compiler.compile(&compiler.encode(&[text]).unwrap().0).unwrap();
    let path = align(&graphs, &emissions, AlignOptions::default().open_ends(open_ends)).unwrap();
    let words = path[0].words.iter().map(|word| {
        let variant = word.variant.map_or(String::new(), |variant| format!("/{variant}"));
        format!("{}{variant} {}..{}", word.word, word.start, word.end)
    });
    words.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_spoken_variant_is_reported_and_silence_is_in_no_word() {
    let options = TokenizerOptions::default;
    assert_eq!(
        spans(options(), false, "READ THE A A dog", "SIL R IY IY D - SIL DH AH - AH EY SPN SIL"),
        "READ/1 1..5, THE/0 7..9, A/0 10..11, A/1 11..12, dog/0 12..13"
    );
    assert_eq!(
        spans(options().on_oov(OnOov::Skip), false, "A dog A", "EY - AH"),
        "A/1 0..1, dog 1..1, A/0 2..3"
    );
    assert_eq!(
        spans(options().on_oov(OnOov::Wildcard), true, "TO dog A", "K S T UW B D EY N"),
        "* 0..2, TO/0 2..4, dog 4..6, A/1 6..7, * 7..8"
    );
}

#[test]
fn the_tokens_within_each_word_spell_its_variant() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let vocabulary = random_vocabulary(&mut rng);
        let words = random_words(&mut rng);
        let text: Vec<_> = words.iter().map(|&id| vocabulary.words().symbol(id).unwrap()).collect();
        let compiler = GraphCompiler::for_words(vocabulary.clone(), &Default::default()).unwrap();
        let compiler = compiler.topology(rng.choice(TOPOLOGIES).unwrap());
        let graphs = compiler.compile(&compiler.encode(&[text.join(" ")]).unwrap().0).unwrap();
        let frames = random_frames(&mut rng, compiler.min_frames(&words) + 6);
        let scores = frames.concat();
        let emissions = Emissions::new(&scores, [1, frames.len(), CLASSES as usize]).unwrap();
        let path = align(&graphs, &emissions, AlignOptions::default()).unwrap().remove(0);

        assert_close(path.score, total(&graphs.get(0).unwrap(), &frames, f64::max));
        assert_eq!(path.words.len(), words.len());
        assert!(path.tokens.iter().all(|span| span.token != vocabulary.blank()));
        for (span, &word) in path.words.iter().zip(&words) {
            let within = path.tokens.iter().filter(|t| (span.start..span.end).contains(&t.start));
            let spelling = vocabulary.spellings(word).nth(span.variant.unwrap()).unwrap();
            assert_eq!(within.map(|t| t.token).collect::<Vec<_>>(), spelling.tokens);
        }
    }
}
