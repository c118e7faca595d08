//! Each toolkit's way to name the blank and to mark words, with no option.

use std::path::Path;

use ctcgraph_lexicon::{Label, ModelUnits, SentencePiece, Tokenizer, TokenizerOptions};
use serde_json::json;
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");
const LETTERS: [&str; 5] = ["a", "b", "c", "é", "'"];

fn tokenizer(units: impl Into<ModelUnits>) -> Tokenizer {
    Tokenizer::new(units, &TokenizerOptions::default()).unwrap()
}

fn folder(files: &[(&str, String)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn read(path: &Path, columns: Option<usize>) -> Tokenizer {
    tokenizer(ModelUnits::read(path, &TokenizerOptions::default()).unwrap().with_columns(columns))
}

fn names(tokenizer: &Tokenizer, text: &str) -> String {
    let (ids, _) = tokenizer.encode(&[text]).unwrap();
    ids[0].iter().map(|&id| tokenizer.table().symbol(id).unwrap()).collect::<Vec<_>>().join(" ")
}

fn random_word(rng: &mut fastrand::Rng, longest: usize) -> String {
    (0..rng.usize(1..=longest)).map(|_| rng.choice(LETTERS).unwrap()).collect()
}

/// Letters and random pieces, each with and without its mark, in any order.
fn random_pieces(rng: &mut fastrand::Rng, prefix: &str, suffix: &str) -> Vec<String> {
    let mut texts: Vec<_> =
        (0..30).map(|_| random_word(rng, 4)).chain(LETTERS.map(Into::into)).collect();
    texts.sort();
    texts.dedup();
    let mut pieces: Vec<_> =
        texts.iter().flat_map(|text| [text.clone(), format!("{prefix}{text}{suffix}")]).collect();
    rng.shuffle(&mut pieces);
    pieces
}

#[test]
fn ids_to_text_undoes_text_to_ids() {
    let mut rng = fastrand::Rng::with_seed(22);
    let marks = [
        ("▁", ""),
        ("", "▁"),
        ("_", ""),
        ("", "_"),
        ("|", ""),
        ("", "|"),
        (" ", ""),
        ("", "</w>"),
        ("##", ""),
        ("", "@@"),
    ];
    let delimiters = ["|", " ", "<space>", "<SPACE>", "▁", "_"];
    for _ in 0..4 {
        let pieces = marks.map(|(prefix, suffix)| random_pieces(&mut rng, prefix, suffix));
        let letters = delimiters
            .map(|delimiter| LETTERS.iter().chain([&delimiter]).map(|&it| it.into()).collect());
        for mut labels in pieces.into_iter().chain(letters) {
            labels.insert(rng.usize(..=labels.len()), "<blank>".into());
            let tokenizer =
                tokenizer(ModelUnits::of_labels(labels.iter().map(String::as_str)).unwrap());
            let mut text = || {
                (0..rng.usize(..6)).map(|_| random_word(&mut rng, 9)).collect::<Vec<_>>().join(" ")
            };
            let texts: Vec<_> = (0..50).map(|_| text()).collect();
            let (ids, unknowns) = tokenizer.encode(&texts).unwrap();
            assert!(unknowns.is_empty(), "{labels:?}");
            let decoded: Vec<_> = ids.to_lists().iter().map(|ids| tokenizer.decode(ids)).collect();
            assert_eq!(decoded, texts, "{labels:?}");
        }
    }
}

#[test]
fn each_mark_goes_where_its_toolkit_puts_it() {
    for (labels, expected) in [
        ("▁the ▁cat s the cat", "▁the ▁cat s"),
        ("the</w> cat s</w> the cat</w>", "the</w> cat s</w>"),
        ("the cat ##s ##cat s", "the cat ##s"),
        ("the cat@@ s cat the@@", "the cat@@ s"),
        ("_the _cat s _s _", "_the _cat s"),
        ("the Ġcat s Ġthe cat", "the Ġcat s"),
    ] {
        let tokenizer = tokenizer(
            ModelUnits::of_labels(["<blk>"].into_iter().chain(labels.split(' '))).unwrap(),
        );
        assert_eq!(names(&tokenizer, "the cats"), expected);
        assert_eq!(tokenizer.decode(&tokenizer.encode(&["the cats"]).unwrap().0[0]), "the cats");
    }
}

#[test]
fn chinese_characters_beside_pieces_take_no_mark() {
    for labels in ["<blank> 你 好 ▁OK ▁G O", "<blank> 你 好 OK G@@ O"] {
        let tokenizer = tokenizer(ModelUnits::of_labels(labels.split(' ')).unwrap());
        assert_eq!(tokenizer.encode(&["你好 OK GO"]).unwrap().0[0], [1, 2, 3, 4, 5]);
        assert_eq!(tokenizer.decode(&[3, 4, 5]), "OK GO");
    }
}

#[test]
fn two_kinds_of_marks_are_an_error_that_names_the_flag() {
    let units = ModelUnits::of_labels(["<blk>", "##a", "##b", "a@@", "b@@"]).unwrap();
    let error = Tokenizer::new(units.clone(), &TokenizerOptions::default()).unwrap_err();
    assert!(error.to_string().contains("--word-mark"), "{error}");
    let options = TokenizerOptions::default().word_mark("join-right:@@".parse().unwrap());
    assert_eq!(Tokenizer::new(units, &options).unwrap().decode(&[3, 4]), "ab");
}

#[test]
fn the_blank_is_where_each_toolkit_has_it() {
    let cases: [(&str, &str, Option<usize>, Label, Label); 9] = [
        ("tokens.txt", "<blank>\n<unk>\na\n<sos/eos>\n", None, 0, 2),
        ("units.txt", "a 1\nb 2\n", None, 0, 1),
        ("tokens.txt", "<eps> 0\n<blk> 1\na 2\n#0 3\n", None, 0, 1),
        ("dict.ltr.txt", "| 900\ne 500\na 400\n", None, 0, 6),
        ("vocab.json", r#"{"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "a": 4}"#, None, 0, 4),
        ("vocab.json", r#"{"a": 0, "[UNK]": 1, "[PAD]": 2}"#, None, 2, 0),
        ("vocab.txt", "<unk>\n<pad>\na\nb\n", Some(5), 4, 2),
        ("alphabet.txt", "# A comment.\n \na\n# The end.\n", Some(3), 2, 1),
        ("alphabet.json", r#"{"labels": [" ", "a", "", ""], "is_bpe": false}"#, None, 2, 1),
    ];
    for (name, text, columns, blank, a) in cases {
        let folder = folder(&[(name, text.into())]);
        for path in [folder.path(), &folder.path().join(name)] {
            let tokenizer = read(path, columns);
            assert_eq!((tokenizer.blank(), tokenizer.table().id("a")), (blank, Some(a)), "{text}");
        }
    }
}

#[test]
fn the_models_configuration_outranks_the_tokenizers_padding() {
    let vocabulary = json!({"<blank>": 0, "<pad>": 1, "a": 2, "<b2>": 3}).to_string();
    for (config, blank) in [
        (json!({"pad_token_id": 0}), 0),
        (json!({"pad_token_id": 1, "blank_token_id": 3}), 3),
        (json!({}), 1),
    ] {
        let padding = ("tokenizer_config.json", json!({"pad_token": "<pad>"}).to_string());
        let folder = folder(&[
            ("vocab.json", vocabulary.clone()),
            padding,
            ("config.json", config.to_string()),
        ]);
        assert_eq!(read(folder.path(), None).blank(), blank, "{config}");
    }
}

#[test]
fn the_frame_shift_is_the_architectures_or_unknown() {
    let strides = json!([5, 2, 2, 2, 2, 2, 2]);
    for (config, features, expected) in [
        (json!({"conv_stride": strides}), json!({"sampling_rate": 16000}), Some(0.02)),
        (json!({"conv_stride": strides}), json!({"sampling_rate": 8000}), Some(0.04)),
        (
            json!({"conv_stride": strides, "add_adapter": true, "adapter_stride": 2, "num_adapter_layers": 3}),
            json!({"sampling_rate": 16000}),
            Some(0.16),
        ),
        (
            json!({"encoder_config": {"subsampling_factor": 8}}),
            json!({"sampling_rate": 16000, "hop_length": 160}),
            Some(0.08),
        ),
        (
            json!({"model_type": "wav2vec2-bert"}),
            json!({"sampling_rate": 16000, "stride": 2}),
            Some(0.02),
        ),
        (json!({"conv_stride": strides}), json!({}), None),
        (json!({"model_type": "other"}), json!({"sampling_rate": 16000, "hop_length": 160}), None),
    ] {
        let table = ("vocab.json", json!({"<pad>": 0, "a": 1}).to_string());
        let folder = folder(&[
            table,
            ("config.json", config.to_string()),
            ("preprocessor_config.json", features.to_string()),
        ]);
        assert_eq!(read(folder.path(), None).frame_shift(), expected, "{config}");
    }
}

#[test]
fn a_table_of_pieces_finds_its_model_or_says_that_it_guesses() {
    let path = format!("{FIXTURES}/pieces/unigram.model");
    let (model, mut table) = (SentencePiece::read(&path).unwrap(), Vec::new());
    model.table().write(&mut table).unwrap();
    let folder = folder(&[("tokens.txt", String::from_utf8(table).unwrap())]);
    assert!(
        read(&folder.path().join("tokens.txt"), None)
            .warning()
            .unwrap()
            .to_string()
            .contains("--bpe")
    );
    std::fs::copy(path, folder.path().join("bpe.model")).unwrap();
    let (found, text) =
        (read(&folder.path().join("tokens.txt"), None), "HE WAS NOT AN ILL DISPOSED YOUNG MAN");
    assert_eq!(
        (found.warning(), &found.encode(&[text]).unwrap().0[0]),
        (None, &model.encode(text).unwrap()[..])
    );
}

#[test]
fn a_table_in_the_order_of_its_merges_is_a_bpe_model() {
    let units = ModelUnits::of_labels("<blk> <unk> bc ab ▁a ▁ a b c".split(' ')).unwrap();
    let tokenizer = tokenizer(units);
    assert_eq!(
        (names(&tokenizer, "abc cab").as_str(), tokenizer.warning()),
        ("▁a bc ▁ c ab", None)
    );
}

#[test]
fn a_stored_tokenizer_opens() {
    let stored = std::fs::read(format!("{FIXTURES}/formats/tokenizer.v1.json")).unwrap();
    let tokenizer = Tokenizer::from_bytes(&stored).unwrap();
    assert_eq!(names(&tokenizer, "The cats"), "the cat ##s");
    assert_eq!(tokenizer.to_bytes(), stored);
}
