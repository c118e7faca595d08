//! Texts as people have them, against made-up scores of what was said.

use ctcgraph::Label;
use serde_json::Value;

use crate::common::Scratch;

pub(crate) const LETTERS: &str = "|abcdefghijklmnopqrstuvwxyz'";

/// Each character of `said` takes two frames. A space is the delimiter, and `_` a pause of 20 frames.
pub(crate) fn recording(letters: &str, said: &str) -> Scratch {
    let (dir, letters) = (Scratch::new(), Vec::from_iter(letters.chars()));
    let table: String = letters.iter().map(|letter| format!("{letter}\n")).collect();
    dir.write("tokens.txt", format!("<blk>\n{table}"));
    let frames =
        |c: char| match letters.iter().position(|&letter| letter == if c == ' ' { '|' } else { c })
        {
            Some(at) => vec![at as Label + 1, 0],
            None => vec![0; 20],
        };
    dir.write_scores(
        "scores",
        letters.len() + 1,
        &[("u", &Vec::from_iter(said.chars().flat_map(frames)))],
    );
    dir
}

pub(crate) const SEGMENT: &str = "segment --tokens tokens.txt --emissions scores text";

fn objects(printed: &str) -> Vec<Value> {
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn segments(dir: &Scratch, text: &str, flags: &str) -> Vec<Value> {
    dir.write("text", text);
    objects(&dir.ctcgraph(&format!("{SEGMENT} {flags}")).warns(&[]))
}

/// Each word with what is said in its frames, and `*` for a wildcard.
fn heard(found: &Value, said: &str) -> Vec<String> {
    let frames: Vec<char> =
        said.chars().flat_map(|c| if c == '_' { vec!['_'; 20] } else { vec![c, '_'] }).collect();
    let word = |word: &Value| {
        let [start, end] = ["start", "end"].map(|end| word[end].as_u64().unwrap() as usize);
        let own: String = frames[start..end].iter().filter(|&&c| c != '_').collect();
        format!(
            "{}={own}{}",
            word["word"].as_str().unwrap(),
            if word["wildcard"] == true { "*" } else { "" }
        )
    };
    found["words"].as_array().unwrap().iter().map(word).collect()
}

fn texts(segments: &[Value]) -> Vec<&str> {
    segments.iter().map(|segment| segment["text"].as_str().unwrap()).collect()
}

#[test]
fn the_audio_chooses_the_reading() {
    for (written, spoken) in [
        ("1865", "eighteen sixty five"),
        ("1865", "one thousand eight hundred and sixty five"),
        ("1905,", "nineteen oh five"),
        ("1,200", "twelve hundred"),
        ("150", "a hundred and fifty"),
        ("007", "zero zero seven"),
        ("$3.50", "three dollars and fifty cents"),
        ("$3.50", "three fifty"),
        ("£1", "one pound"),
        ("3.14", "three point one four"),
        ("10:30", "half past ten"),
        ("9:00", "nine o'clock"),
        ("3rd", "third"),
        ("21", "the twenty first"),
        ("15%", "fifteen per cent"),
        ("1960s", "nineteen sixties"),
        ("3/4", "three quarters"),
        ("9-5", "nine to five"),
        ("10km", "ten kilometers"),
        ("XIV", "the fourteenth"),
        ("Mr.", "mister"),
        ("St.", "saint"),
        ("St.", "street"),
        ("&", "and"),
    ] {
        let (expected, words) = (format!("{written}={spoken}"), "we went over it slowly");
        // At the start, the middle and the end, beside speech that the text lacks.
        let said = format!("other talk_{spoken} {words} {spoken} {words} {spoken}_more talk");
        let (dir, text) =
            (recording(LETTERS, &said), format!("{written} {words} {written} {words} {written}"));
        let found = &segments(&dir, &text, "--split lines")[0];
        assert_eq!([0, 6, 12].map(|at| heard(found, &said)[at].clone()), [&*expected; 3]);
        assert!(found["confidence"].as_f64().unwrap() > 0.99, "{found}");
        dir.write("text", format!("u {text}"));
        let aligned =
            dir.ctcgraph("align --tokens tokens.txt --emissions scores text --open-ends").clean();
        assert_eq!(
            heard(&objects(&aligned)[0], &said).iter().filter(|it| **it == expected).count(),
            3,
            "{aligned}"
        );
    }
}

#[test]
fn another_language_has_the_wildcard_or_its_own_list() {
    let said = "il en a vu quatre vingt dix sept hier soir";
    let (dir, text) = (recording(LETTERS, said), "Il en a vu 97 hier soir.");
    assert_eq!(heard(&segments(&dir, text, "")[0], said)[4], "97=quatre vingt dix sept*");
    dir.write("list", "97 nonante-sept\n97\tquatre-vingt-dix-sept\n");
    assert_eq!(
        heard(&segments(&dir, text, "--readings list")[0], said)[4],
        "97=quatre vingt dix sept"
    );
    dir.write("list", "97 nonante-sept\n98\n");
    dir.ctcgraph(&format!("{SEGMENT} --readings list")).fails(&["list:2"]);
}

#[test]
fn what_is_not_spoken_stays_and_takes_no_speech() {
    let said = "we went over it slowly";
    let dir = recording(&format!("{LETTERS}-"), said);
    for text in [
        "{\\an8}<i>We went</i> over <font color=\"red\">it</font> slowly.",
        "JOHN SMITH: We went over [door slams. Twice] it slowly.",
        "utt_0001 We went over it (LAUGHS) slowly[12].",
        "00:01:02 - We went -- over it ♪ slo\u{ad}wly",
        "'We went over it slowly.'",
        "[We went over it slowly.]",
        "[00:00:01] Dr. Ann van Dyke: We went over it slowly.¹",
        "**Ann (00:12):** We went over it slowly.[1]",
        "Q. We went over it slowly.",
        "PART ONE We went over it slowly.",
        "* * * We we\u{200b}nt over it slowly",
    ] {
        let [found] = &segments(&dir, text, "")[..] else { panic!("{text}") };
        let heard = heard(found, said);
        let (written, spoken): (Vec<_>, Vec<_>) =
            heard.iter().map(|it| it.rsplit_once('=').unwrap()).unzip();
        assert_eq!(written.join(" "), text);
        assert!(spoken.into_iter().filter(|it| !it.is_empty()).eq(said.split(' ')), "{heard:?}");
        assert!(found["confidence"].as_f64().unwrap() > 0.99, "{found}");
    }
    // A label or a note that is read after all is timed.
    let found = heard(&segments(&dir, "We: went [over it] slowly", "")[0], said);
    assert_eq!(found, ["We:=we", "went=went", "[over=over", "it]=it", "slowly=slowly"]);
}

#[test]
fn any_layout_gives_the_same_sentences() {
    let sentences = [
        "The miller came down the river with Mr. Brown and a horse.",
        "\"Is there a mill here?\" he asked the man at the ferry.",
        "Nobody read this long sentence aloud, on that day or later.",
        "There was one until the flood took it away in the spring.",
    ];
    let dir = recording(
        LETTERS,
        "the miller came down the river with mister brown and a horse_\
        is there a mill here he asked the man at the ferry_there was one until the flood took it away in the spring",
    );
    let by_line = segments(&dir, &sentences.join("\n"), "");
    assert_eq!(
        (texts(&by_line), by_line.iter().position(|it| it["start"].is_null())),
        (sentences.into(), Some(2))
    );
    let one_line = sentences.join(" ");
    let wrapped = one_line.split(' ').fold(String::new(), |text, word| {
        let is_full = text.len() - text.rfind('\n').unwrap_or(0) + word.len() > 45;
        text + if is_full { "\r\n" } else { " " } + word
    });
    for text in [
        &one_line,
        &wrapped,
        &sentences.chunks(2).map(|two| two.join(" ")).collect::<Vec<_>>().join("\n\n"),
    ] {
        assert_eq!(segments(&dir, text, ""), by_line, "{text}");
    }
    assert_eq!(segments(&dir, &wrapped.replace("\r\n", "\n\n"), ""), by_line);
    let marked = [
        "It was <i>Mr.</i> Brown.[1]",
        "Then—Dr. Ames came.¹",
        "<i>A <3 went by.</i>",
        "So -> it ends.",
    ];
    assert_eq!(texts(&segments(&dir, &marked.join(" "), "")), marked);
    assert_eq!(segments(&dir, &one_line, "--split lines").len(), 1);
    // Where lines are the segments, one with two sentences stays whole.
    let lines = [&sentences[..], &["Oh. Yes."]].concat();
    assert_eq!(texts(&segments(&dir, &lines.join("\n"), "")), lines);
}

#[test]
fn an_unread_passage_without_punctuation_costs_only_itself() {
    let mut rng = fastrand::Rng::with_seed(25);
    let mut words = |count| {
        Vec::from_iter((0..count).map(|_| String::from_iter((0..5).map(|_| rng.lowercase()))))
            .join(" ")
    };
    let (first, unread, last) = (words(150), words(600), words(150));
    let dir = recording(LETTERS, &format!("{first} {last}"));
    let found = segments(&dir, &format!("{first} {unread} {last}"), "--min-confidence 0.9");
    let kept = texts(&found).join(" ");
    assert!(
        kept.len() > (first.len() + last.len()) * 4 / 5
            && kept.split(' ').all(|word| !unread.contains(word))
    );
}

#[test]
fn a_short_unread_line_is_not_found_inside_other_speech() {
    let text = "We went over it slowly.\nTHE END";
    let start = |said| segments(&recording(LETTERS, said), text, "")[1]["start"].clone();
    assert!(start("we went over it slowly_and that was at the end of a long day").is_null());
    assert!(
        !start("we went over it slowly_the end_this recording is in the public domain").is_null()
    );
}

#[test]
fn an_unspaced_sentence_has_times_inside_it() {
    let said = "他说我用gpu训练";
    let found = segments(&recording(said, said), "他说，“我用GPU训练。”", "");
    assert_eq!(
        heard(&found[0], said),
        ["他=他", "说，=说", "“我=我", "用=用", "GPU=gpu", "训=训", "练。”=练"]
    );
}

#[test]
fn marks_that_the_model_lacks_are_no_wildcards() {
    let said = "ذهب الولد";
    let found = segments(&recording("|ذهبالود", said), "ذَهَبَ الْوَلَـدُ", "");
    assert_eq!(heard(&found[0], said), ["ذَهَبَ=ذهب", "الْوَلَـدُ=الولد"]);
}
