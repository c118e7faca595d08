//! CNTK's deserializers and their configurations.

use ctcgraph::corpus::{CntkReader, ContextWindow, Precision, ReaderConfig, Sequence, StreamData};

use crate::common::{Scratch, fixture};
use crate::{assert_fails, htk, options, ramp};

const STREAMS: &str = "
[[streams]]
name = 'features'
type = 'HTKFeatureDeserializer'
scp_file = '$/scp'
dim = 6

[[streams]]
name = 'labels'
type = 'HTKMLFDeserializer'
mlf_files = ['$/mlf']
label_mapping_file = '$/states'
";

/// Twenty utterances of five frames. A frame's first value is its place in the archive, and its
/// class is that modulo 3.
fn corpus() -> Scratch {
    let dir = Scratch::new();
    dir.write("f.htk", htk(&ramp(0, 100, 2)));
    dir.write("states", "s0\ns1\ns2\n");
    dir.write(
        "scp",
        (0..20)
            .map(|u| format!("d/u{u}.mfc=.../f.htk[{},{}]\n", 5 * u, 5 * u + 4))
            .collect::<String>(),
    );
    let lines = |u: usize| {
        (0..5)
            .map(|t| format!("{t}00000 {}00000 s{}\n", t + 1, (5 * u + t) % 3))
            .collect::<String>()
    };
    dir.write(
        "mlf",
        (0..20)
            .rev()
            .map(|u| format!("#!MLF!#\n\"d/u{u}.lab\"\n{}.\n", lines(u)))
            .collect::<String>(),
    );
    dir
}

fn open(dir: &Scratch, toml: &str) -> ctcgraph::Result<CntkReader> {
    CntkReader::open(&ReaderConfig::read(dir.write_rooted("reader.toml", toml))?, &options())
}

fn sweep(dir: &Scratch, settings: &str, number: u64) -> Vec<Sequence> {
    open(dir, &format!("{settings}\n{STREAMS}"))
        .unwrap()
        .sweep(number)
        .map(Result::unwrap)
        .collect()
}

/// The places of the frames, after checking that each has its own neighbours and class.
fn places(sequences: &[Sequence]) -> Vec<usize> {
    let mut places = Vec::new();
    for sequence in sequences {
        let [StreamData::Floats(features), StreamData::Classes { classes, starts: None }] =
            &sequence.streams[..]
        else {
            panic!("{sequence:?}")
        };
        assert_eq!([features.rows(), classes.len()], [sequence.frames.len(); 2]);
        let first = 5 * sequence.key[3..].parse::<usize>().unwrap();
        for ((row, &class), t) in features.iter_rows().zip(classes).zip(sequence.frames.clone()) {
            let expected = [t.saturating_sub(1), t, 4.min(t + 1)].map(|t| (first + t) as f32);
            assert_eq!(([row[0], row[2], row[4]], class as usize), (expected, (first + t) % 3));
            places.push(first + t);
        }
    }
    places
}

#[test]
fn sequences_frames_and_pieces_each_give_every_frame_once() {
    let dir = corpus();
    for (mode, count) in [("", 20), ("frame_mode = true", 100), ("truncation_length = 2", 60)] {
        let in_order = sweep(&dir, &format!("randomize = false\nchunk_frames = 12\n{mode}"), 0);
        assert_eq!((in_order.len(), places(&in_order)), (count, (0..100).collect()));
        let mut shuffled = places(&sweep(&dir, mode, 0));
        assert!(!shuffled.is_sorted());
        assert_eq!(shuffled, places(&sweep(&dir, mode, 0)));
        assert_ne!(shuffled, places(&sweep(&dir, mode, 1)));
        assert_ne!(shuffled, places(&sweep(&dir, &format!("seed = 1\n{mode}"), 0)));
        assert_eq!(
            shuffled.chunks(5).all(|five| five.is_sorted() && five[4] == five[0] + 4),
            count != 100
        );
        shuffled.sort_unstable();
        assert!(shuffled.into_iter().eq(0..100));
    }
    let mut frames = open(&dir, &format!("frame_mode = true\n{STREAMS}")).unwrap().sweep(0);
    assert_eq!([(); 3].map(|()| frames.next_minibatch(64).unwrap().len()), [64, 36, 0]);
}

#[test]
fn a_window_mixes_only_its_own_chunks() {
    let settings = "frame_mode = true\nchunk_frames = 9\nrandomization_window = 20";
    let chunks: Vec<_> =
        places(&sweep(&corpus(), settings, 0)).into_iter().map(|place| place / 10).collect();
    let mut order = Vec::new();
    for window in chunks.chunks(20) {
        let mut members = window.to_vec();
        members.dedup();
        assert!(members.len() > 2, "{window:?}");
        members.sort_unstable();
        members.dedup();
        assert_eq!(members.len(), 2);
        order.extend(members);
    }
    assert!(!order.is_sorted());
}

#[test]
fn other_streams_are_joined_by_key_and_what_they_lack_is_reported() {
    let dir = corpus();
    dir.write("ivectors", "u2=.../f.htk[70,70]\nu1=.../f.htk[50,50]\nu0=.../f.htk[0,0]\n");
    dir.write("mlf", "#!MLF!#\n\"*/u0.lab\"\n1 5 s0\n.\n\"*/u1.lab\"\n0 2 s2\n2 4 s2\n.\n\"*/u3.lab\"\n0 5 s0\n.\n");
    let streams = format!(
        "precision = 'double'\nrandomize = false\nverbosity = 2\n{STREAMS}phone_boundaries = true
[[streams]]\nname = 'i'\ntype = 'HTKFeatureDeserializer'\nscp_file = '$/ivectors'\nexpand_to_utterance = true"
    );
    let reader = open(&dir, &streams).unwrap();
    assert_eq!(reader.streams().collect::<Vec<_>>(), [("features", 6), ("labels", 3), ("i", 2)]);
    assert_eq!((reader.utterances().len(), reader.left_out()), (2, 18));
    let warnings = reader.warnings();
    assert!(warnings[0].to_string().ends_with("`verbosity` has no effect here"), "{warnings:?}");
    assert!(
        warnings[1]
            .to_string()
            .ends_with("scp:3: `d/u2` is left out: the stream `labels` has no frames for it")
    );

    let mut sweep = reader.sweep(0);
    assert_fails(sweep.next().unwrap(), &["mlf:3:", "starts at frame 1"]);
    let [StreamData::Doubles(features), labels, StreamData::Doubles(i)] =
        &sweep.next().unwrap().unwrap().streams[..]
    else {
        panic!()
    };
    assert_eq!((features.rows(), i.data()), (5, &[50.0, 50.25].repeat(5)[..]));
    assert_eq!(
        *labels,
        StreamData::Classes { classes: vec![2; 4], starts: Some(vec![true, false, true, false]) }
    );
    assert!(sweep.next().is_none());

    let pieces = open(&dir, &format!("truncation_length = 2\n{streams}")).unwrap();
    assert!(
        pieces.warnings()[1].to_string().ends_with("it has 5 frames, and 4 in the stream `labels`")
    );
    assert_eq!(
        pieces.sweep(0).map(|piece| piece.is_err()).collect::<Vec<_>>(),
        [true],
        "a fault is told once"
    );
}

#[test]
fn impossible_configurations_name_their_cause() {
    let dir = corpus();
    for (settings, old, new, cause) in [
        (
            "",
            "HTKMLFD",
            "ImageD",
            "`labels` has the unknown type `ImageDeserializer`; the types are HTKF",
        ),
        ("", "HTKFeatureD", "HTKMLFD", "`features` cannot be the primary"),
        ("", "dim = 6", "dim = 4", "the dim 4, which does not fit files of 2"),
        ("", "dim = 6", "context_window = 4", "odd number"),
        ("", "dim = 6", "dim = 'six'", "reader.toml:7:"),
        ("", "'labels'", "'features'", "named twice"),
        ("", "scp_file", "script", "names no script"),
        ("frame_mode = true\ntruncation_length = 5", "", "", "excludes truncated"),
        ("max_sequence_size = 4", "", "", "all 20 utterances were left out"),
        ("version = 2", "", "", "version 2"),
    ] {
        assert_fails(
            open(&dir, &format!("{settings}\n{}", STREAMS.replacen(old, new, 1))),
            &[cause],
        );
    }
    let narrow = open(&dir, &format!("{STREAMS}dim = 2")).unwrap();
    assert_fails(
        narrow.sweep(0).next().unwrap(),
        &["the class 2 is out of range for a stream of dim 2"],
    );
}

const BLOCKS: &str = r#"
precision = "double"; Lists = "$DataDir$/lists"   # a comment (with a bracket
train = {
    BrainScriptNetworkBuilder = { model (x) = Dense {10} (x) ; z = if a == b then "]" else 0 }
    SGD = [ minibatchSize = 20:40 ]
    reader = {
        verbosity = 0 ; RANDOMIZE = true ; randomizationWindow = 1000 ; randomizationSeed = 7
        truncated = true ; truncationLength = 20
        deserializers = (
            { type = "HTKFeatureDeserializer" ; module = "HTKDeserializers"
              input = { features = { dim = 13 ; contextWindow = 2:1 ; scpFile = "train.scp" } } }:
            { type = "HTKMLFDeserializer" ; module = "HTKDeserializers"
              input = { labels = { mlfFile = "states.mlf" ; labelMappingFile = "state.list" ; phoneBoundaries = true } } }
        )
    }
    cvReader =
    [
        readerType = HTKMLFReader
        readMethod = blockRandomize
        randomize = 1728000
        nbruttsineachrecurrentiter = 8
        labels = [ mlfFileList = "$Lists$/a.mlf:b#1.mlf" ; labelDim = 132 ; labelType = "category" ]
        features = [
            dim = 363
            type = "real"
            scpFile = C:\data\cv.scp
            prefixPathInSCP = $DataDir$
        ]
    ]
}"#;

#[test]
fn cntks_blocks_load_into_the_structure_of_our_toml() {
    let dir = Scratch::new();
    let path = dir.write("a.cntk", BLOCKS.replace('\n', "\r\n"));
    let ours = ReaderConfig::read(fixture("formats/reader.v1.toml")).unwrap();
    assert_eq!(
        (ours.precision, ours.streams[0].context_window),
        (Precision::Double, Some(ContextWindow::Sides(2, 1)))
    );
    let new = ReaderConfig::read_cntk(&path, None, &[]).unwrap();
    assert_eq!(ReaderConfig::read(dir.write("a.toml", new.to_toml().unwrap())).unwrap(), ours);
    assert!(
        matches!(new.warnings(), [only] if only.to_string().ends_with("a.cntk:7: `verbosity` has no effect here"))
    );

    let legacy =
        ReaderConfig::read_cntk(&path, Some("train.cvReader"), &[("datadir", "/d")]).unwrap();
    assert!(
        legacy.frame_mode && legacy.equal_lengths && legacy.randomization_window == Some(1_728_000)
    );
    let [features, labels] = &legacy.streams[..] else { panic!() };
    assert_eq!(
        (features.dim, &features.scp_file, &features.prefix_path),
        (Some(363), &Some(r"C:\data\cv.scp".into()), &Some("/d".into()))
    );
    assert_eq!(
        (labels.dim, &labels.mlf_files),
        (Some(132), &vec!["/d/lists/a.mlf".into(), "b#1.mlf".into()])
    );
    assert!(
        matches!(legacy.warnings(), [only] if only.to_string().contains("a.cntk:21: `nbruttsineachrecurrentiter`"))
    );

    let read = |text: &str, block| ReaderConfig::read_cntk(dir.write("b.cntk", text), block, &[]);
    assert_fails(read(BLOCKS, Some("cvReader")), &["b.cntk:27:", "`DataDir` has no value"]);
    assert_fails(read(BLOCKS, Some("test")), &["no reader block named `test`"]);
    assert_fails(
        read(&BLOCKS.replace("1728000", "none"), Some("cvReader")),
        &["b.cntk:19:", "conflicts"],
    );
    assert_fails(read(BLOCKS.trim_end_matches('}'), None), &["b.cntk:3:", "bracket is unmatched"]);
    assert_fails(read("A = $A$\nreader = [ randomize = $A$ ]", None), &["refer to themselves"]);
    assert_fails(read("reader = [ readerType = UCIFastReader ]", None), &["expected HTKMLFReader"]);
    assert!(
        !read("write = [ action = write ; reader = [ f = [ scpFile = a ] ] ]", None)
            .unwrap()
            .randomize
    );
}

#[test]
fn a_legacy_block_reads_through_its_prefix_and_list_of_mlfs() {
    let dir = corpus();
    dir.write("scp", dir.read("scp").replace(".../", ""));
    dir.write_rooted("list", "$/mlf\n");
    let block = "reader = [ randomize = none ; features = [ dim = 2 ; contextWindow = 3 ; scpFile = $/scp ; prefixPathInSCP = $/ ]
        labels = [ mlfFileList = $/list ; labelMappingFile = $/states ; labelDim = 3 ] ]";
    let config = ReaderConfig::read_cntk(dir.write_rooted("a.cntk", block), None, &[]).unwrap();
    let frames: Vec<_> =
        CntkReader::open(&config, &options()).unwrap().sweep(0).map(Result::unwrap).collect();
    assert_eq!((frames.len(), places(&frames)), (100, (0..100).collect()));
}

#[test]
fn a_reader_inherits_from_the_blocks_around_it_and_may_be_added_to() {
    let text = "frameMode = false ; truncated = true ; randomize = 5
        train = [ SGD = [ minibatchSize = 20 ] ; randomize = 900
                  reader = [ readerType = HTKMLFReader ; f = [ scpFile = 'a.scp' ; dim = 3 ] ] ]
        train = [ reader = [ randomizationSeed = 4 ; f = [ dim = 9 ] ] ]";
    let config = ReaderConfig::read_cntk(Scratch::new().write("a.cntk", text), None, &[]).unwrap();
    assert_eq!(
        (config.frame_mode, config.truncation_length, config.randomization_window, config.seed),
        (false, Some(20), Some(900), 4)
    );
    let [only] = &config.streams[..] else { panic!("{config:?}") };
    assert_eq!((&only.scp_file, only.dim), (&Some("a.scp".into()), Some(9)));
    assert_eq!(config.warnings(), []);
}

#[test]
fn an_error_loses_no_other_sequence_of_its_minibatch() {
    let dir = corpus();
    dir.write("mlf", dir.read("mlf").replace("u2.lab\"\n000000 100000 s1", "u2.lab\"\n0 100000 x"));
    let mut sweep = open(&dir, &format!("randomize = false\n{STREAMS}")).unwrap().sweep(0);
    assert_fails(sweep.next_minibatch(20), &["`x` is not in the state list"]);
    assert!(places(&sweep.next_minibatch(20).unwrap()).into_iter().eq((0..10).chain(15..25)));
}

#[test]
fn an_entry_that_is_listed_or_joined_twice_is_reported() {
    let dir = corpus();
    dir.write("more", "#!MLF!#\n\"d/u19.lab\"\n0 5 s0\n.\n");
    let reader = open(&dir, &STREAMS.replace("'$/mlf'", "'$/mlf', '$/more'")).unwrap();
    let [only] = reader.warnings() else { panic!("{:?}", reader.warnings()) };
    assert!(only.to_string().contains("more:2: the key `d/u19` is repeated from"), "{only}");

    dir.write("scp", "x/a=.../f.htk[0,4]\ny/a=.../f.htk[5,9]\n");
    dir.write("mlf", "#!MLF!#\n\"a.lab\"\n0 5 s0\n.\n");
    assert_fails(open(&dir, STREAMS), &["scp:2:", "`x/a` and `y/a` would both get", "mlf:2"]);
    dir.write("mlf", "#!MLF!#\n\"*/a.lab\"\n0 5 s0\n.\n");
    assert_eq!(open(&dir, STREAMS).unwrap().utterances().len(), 2);
}
