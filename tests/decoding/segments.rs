//! Segmentation of made-up recordings, in which the true place of every sentence is known.

use std::ops::Range;
use std::sync::LazyLock;

use ctcgraph::{
    AlignOptions, Device, Emissions, SearchWarning, SegmentOptions, Segmentation, SymbolTable,
    Tokenizer, TokenizerOptions, Topology, align, ctc_graphs, segment,
};
use fastrand::Rng;

const SYMBOLS: &str = "_|ABCDEFGHIJKLMNOPQRSTUVWXYZ'";
const CLASSES: usize = SYMBOLS.len();

static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
    let table = SymbolTable::from_symbols(SYMBOLS.chars().map(String::from)).unwrap();
    Tokenizer::new(table, &TokenizerOptions::default().blank("_").delimiter("|")).unwrap()
});

/// A model that is sure of each frame.
#[derive(Default)]
struct Audio(Vec<f32>);

impl Audio {
    fn len(&self) -> usize {
        self.0.len() / CLASSES
    }

    fn frames(&mut self, symbols: impl IntoIterator<Item = char>) {
        for symbol in symbols {
            self.0.extend(SYMBOLS.chars().map(|class| if class == symbol { 0.0 } else { -12.0 }));
        }
    }

    /// Each letter takes a frame and a blank, and a pause follows. Gives the frames of the speech.
    fn say(&mut self, text: &str) -> Range<usize> {
        let start = self.len();
        self.frames(text.replace(' ', "|").chars().flat_map(|letter| [letter, '_']));
        let end = self.len() - 1;
        self.frames("_|_______".chars());
        start..end
    }

    fn emissions(&self) -> Emissions<'_, f32> {
        Emissions::new(&self.0, [1, self.len(), CLASSES]).unwrap()
    }

    fn segment(&self, sentences: &[impl AsRef<str> + Sync]) -> Segmentation {
        self.segment_with(sentences, SegmentOptions::default())
    }

    fn segment_with(
        &self,
        texts: &[impl AsRef<str> + Sync],
        options: SegmentOptions,
    ) -> Segmentation {
        segment(&TOKENIZER, texts, &self.emissions(), options).unwrap()
    }
}

fn spans(found: &Segmentation) -> Vec<Option<Range<usize>>> {
    found.segments.iter().map(|segment| segment.span.clone()).collect()
}

fn random_sentence(rng: &mut Rng) -> String {
    let word = |rng: &mut Rng| (0..rng.usize(2..7)).map(|_| rng.uppercase()).collect::<String>();
    (0..rng.usize(4..9)).map(|_| word(rng)).collect::<Vec<_>>().join(" ")
}

/// Changes one letter in ten, other than three at each end, where that could move the best boundary.
fn misheard(rng: &mut Rng, text: &str) -> String {
    let is_inner = |at| (3..text.len() - 3).contains(&at);
    let hear =
        |(at, letter)| if is_inner(at) && rng.u8(..10) == 0 { rng.uppercase() } else { letter };
    text.char_indices().map(hear).collect()
}

#[test]
fn runs_of_any_length_may_be_unspoken_or_untranscribed_anywhere() {
    for seed in 0..12 {
        let (mut rng, mut audio) = (Rng::with_seed(seed), Audio::default());
        let (mut texts, mut expected) = (Vec::new(), Vec::new());
        // A long run at the start, in the middle or at the end: of text, of speech, or of both.
        let (place, kind) = ([0, 20, 40][seed as usize % 3], seed / 3);
        for position in 0..=40 {
            let long = if position == place { 100 } else { 0 };
            for _ in 0..usize::from(rng.u8(..10) == 0) + long * (kind as usize & 1) {
                texts.push(random_sentence(&mut rng));
                expected.push(None);
            }
            for _ in 0..usize::from(rng.u8(..10) == 0) + long * (kind as usize >> 1) {
                audio.say(&random_sentence(&mut rng));
            }
            if position < 40 {
                texts.push(random_sentence(&mut rng));
                expected.push(Some(audio.say(&misheard(&mut rng, &texts[texts.len() - 1]))));
            }
        }
        let found = audio.segment(&texts);
        assert_eq!(spans(&found), expected, "seed {seed}");
        assert_eq!(found.unspoken, texts.len() - 40);
    }
}

#[test]
fn repeated_passages_and_lines_of_one_word_find_their_own_place() {
    let mut rng = Rng::with_seed(0);
    let verses: Vec<_> = (0..3).map(|_| random_sentence(&mut rng)).collect();
    let digits = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"];
    for texts in [
        verses.iter().map(String::as_str).cycle().take(150).collect::<Vec<_>>(),
        (0..400).map(|_| digits[rng.usize(..10)]).collect(),
        vec!["HEY COMPUTER"; 200],
    ] {
        let mut audio = Audio::default();
        let expected: Vec<_> = texts.iter().map(|text| Some(audio.say(text))).collect();
        assert_eq!(spans(&audio.segment(&texts)), expected, "{}", texts[0]);
    }
}

#[test]
fn a_text_that_repeats_with_faults_is_not_shifted_by_a_copy() {
    let (mut rng, mut audio) = (Rng::with_seed(4), Audio::default());
    let verses: Vec<_> = (0..8).map(|_| random_sentence(&mut rng)).collect();
    let (mut texts, mut expected) = (Vec::new(), Vec::new());
    for (at, verse) in verses.iter().enumerate().cycle().take(8 * 40) {
        let span = (at != 2).then(|| audio.say(verse));
        if at != 5 {
            texts.push(verse);
            expected.push(span);
        }
    }
    assert_eq!(spans(&audio.segment(&texts)), expected);
}

#[test]
fn a_false_start_is_left_in_the_gap() {
    let (text, mut audio) =
        ("IT WAS THE BEST OF TIMES IT WAS THE WORST OF TIMES", Audio::default());
    audio.say(&text[..40]);
    let retake = audio.say(text);
    assert_eq!(spans(&audio.segment(&[text])), [Some(retake)]);
}

#[test]
fn words_and_confidence_are_those_of_forced_alignment() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20 {
        let (text, mut audio) = (random_sentence(&mut rng), Audio::default());
        let end = audio.say(&text).end;
        audio.0.truncate(end * CLASSES);
        audio.0.iter_mut().for_each(|logit| *logit = *logit / 3.0 + rng.f32());
        let targets = TOKENIZER.encode(&[&text]).unwrap().0;
        let graphs = ctc_graphs(&targets, Topology::Standard, Device::Cpu).unwrap();
        let forced = align(&graphs, &audio.emissions(), AlignOptions::default().logits(true));
        let forced = &forced.unwrap()[0];
        let found = audio.segment_with(&[&text], SegmentOptions::default().logits(true));
        assert_eq!(found.segments[0].words.len(), forced.words.len());
        for (own, other) in found.segments[0].words.iter().zip(&forced.words) {
            assert_eq!((&own.word, own.start, own.end), (&other.word, other.start, other.end));
            assert!((own.score - other.score).abs() < 1e-5);
        }
        assert!((found.segments[0].confidence - forced.confidence()).abs() < 1e-5);
    }
}

#[test]
fn confidence_falls_for_a_missing_an_extra_or_a_wrong_word() {
    let mut audio = Audio::default();
    let span = audio.say("SHE SOLD SEVEN SMALL SHELLS BY THE SHORE LAST SUMMER");
    let confidence = |middle: &str| {
        let found = audio.segment(&[format!("She sold seven {middle} by the shore last summer.")]);
        assert_eq!(found.segments[0].span, Some(span.clone()), "{middle}");
        found.segments[0].confidence
    };
    assert_eq!(confidence("small shells"), 1.0);
    for middle in ["shells", "small pink shells", "large shells"] {
        assert!(confidence(middle) < 0.5, "{middle}");
    }
    for cut in ["seven small shells by the shore last summer", "She sold seven small shells by the"]
    {
        let found = &audio.segment(&[cut]).segments[0];
        assert!(found.span.is_some() && found.confidence < 0.5, "{cut}");
    }
}

#[test]
fn raw_text_keeps_its_spelling_and_wildcards_take_their_speech() {
    let mut audio = Audio::default();
    let spoken = [
        "IN NINETEEN EIGHTY FOUR WE'LL MEET AT THE CAFE",
        "TWELVE MEN AND WOMEN PAID FIVE DOLLARS",
        "NOBODY WROTE THIS DOWN NOT A SINGLE WORD OF IT OR OF WHAT CAME AFTER IT",
        "HE SAID ALL MANNER OF THINGS AND LEFT",
        "FORTY TWO",
        "THEN SHE WENT ON AND ON AND ON",
    ]
    .map(|text| Some(audio.say(text)));
    let texts = [
        "In 1984, we’ll meet at the café.",
        "— 12 men & women paid $5",
        "He said * and left!",
        "* * *",
        "42",
        "“Then she went *”",
    ];
    let found = audio.segment(&texts);
    let [first, second, _, third, fourth, fifth] = spoken;
    assert_eq!(spans(&found), [first, second, third, None, fourth, fifth]);
    assert!(found.segments.iter().map(|segment| &segment.text).eq(texts));
    let words = &found.segments[0].words;
    assert!(words.iter().map(|word| &word.word).eq(texts[0].split(' ')));
    assert_eq!((words[1].start, words[1].end, words[1].wildcard), (6, 45, false));
    assert!(words[6].wildcard);
    let confidences: Vec<_> = found.segments.iter().map(|segment| segment.confidence).collect();
    assert_eq!(confidences, [1.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
    assert!(found.unknowns.unwrap().iter().any(|(unit, _)| unit == "É"));
    assert!(audio.segment(&texts[1..]).unknowns.is_none());
}

#[test]
fn unrelated_text_gives_a_warning_and_not_even_a_chance_match() {
    let (mut rng, mut audio) = (Rng::with_seed(2), Audio::default());
    let mut texts: Vec<_> = (0..60).map(|_| random_sentence(&mut rng)).collect();
    for _ in 0..60 {
        audio.say(&(random_sentence(&mut rng) + " HE SAID NO MORE"));
    }
    texts[3] = "He said no more.".into();
    let found = audio.segment(&texts);
    assert!(matches!(found.warnings[..], [SearchWarning::UnrelatedText { .. }]));
    assert_eq!(found.unspoken, 60);
}

#[test]
fn padding_stops_halfway_to_other_speech_and_the_filter_counts_what_it_drops() {
    let mut audio = Audio::default();
    let spoken =
        ["ONE FINE DAY", "UNTRANSCRIBED", "THE LAST GOOD LINE OF ALL"].map(|it| audio.say(it));
    let texts = ["One fine day", "Never spoken", "The last line of all"];
    let padded =
        |frames| spans(&audio.segment_with(&texts, SegmentOptions::default().padding(frames)));
    let (first, last) = (spoken[0].end, spoken[2].clone());
    assert_eq!(padded(2), [Some(0..first + 2), None, Some(last.start - 2..last.end + 2)]);
    assert_eq!(padded(99), [Some(0..first + 5), None, Some(last.start - 5..audio.len())]);

    let kept = audio.segment_with(&texts, SegmentOptions::default().min_confidence(0.5));
    assert_eq!((spans(&kept), kept.unspoken, kept.rejected), (vec![Some(0..first)], 1, 1));
}

#[test]
fn any_scores_and_text_give_ordered_spans() {
    let mut rng = Rng::with_seed(3);
    let words = ["A", "AA", "B", "AB", "*", "7", "a7b", "&", "-", "|", "é", ""];
    for _ in 0..500 {
        let mut audio = Audio::default();
        audio.frames(
            (0..rng.usize(..60))
                .filter_map(|_| rng.choice(['_', '_', '|', 'A', 'B', 'C']))
                .collect::<Vec<_>>(),
        );
        for score in &mut audio.0 {
            *score = if rng.u8(..50) == 0 { f32::NEG_INFINITY } else { *score - rng.f32() };
        }
        let line = |rng: &mut Rng| {
            (0..rng.usize(..5)).map(|_| words[rng.usize(..12)]).collect::<Vec<_>>().join(" ")
        };
        let texts: Vec<_> = (0..rng.usize(..6)).map(|_| line(&mut rng)).collect();
        let options = SegmentOptions::default().padding(rng.usize(..3)).logits(rng.bool());
        let mut times = Vec::new();
        for segment in audio.segment_with(&texts, options).segments {
            assert!((0.0..=1.0).contains(&segment.confidence));
            let Some(span) = segment.span else { continue };
            assert!(!span.is_empty());
            let words = segment.words.iter().flat_map(|word| [word.start, word.end]);
            times.extend([span.start].into_iter().chain(words).chain([span.end]));
        }
        times.push(audio.len());
        assert!(times.is_sorted(), "{texts:?}");
    }
}

#[test]
fn bad_scores_and_options_are_errors() {
    let error = |scores: &[f32], shape, options| {
        let emissions = Emissions::new(scores, shape).unwrap();
        segment(&TOKENIZER, &["Z"], &emissions, options).unwrap_err().to_string()
    };
    let (mut scores, options) = (vec![0.0; 4 * CLASSES], SegmentOptions::default());
    assert!(error(&scores, [2, 2, CLASSES], options).contains("a batch of 2"));
    assert!(error(&scores, [1, CLASSES, 4], options).contains("have 4 classes"));
    assert!(
        error(&scores, [1, 4, CLASSES], options.min_confidence(f64::NAN)).contains("from 0 to 1")
    );
    scores[2 * CLASSES] = f32::NAN;
    assert!(error(&scores, [1, 4, CLASSES], options).contains("frame 2"));
}
