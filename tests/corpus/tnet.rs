//! TNet's and NERV's reader.

use std::fs;

use ctcgraph::corpus::{FeatureConfig, HtkFormat, LabelStream, TNetOptions, TNetReader};

use crate::common::{Scratch, outside_data};
use crate::{assert_fails, htk, htk_as, ramp, read};

#[test]
fn tnets_example_reads_whole_with_one_label_a_frame() {
    let Some(root) = outside_data("htk/tnet") else { return };
    let dir = Scratch::new();
    let script = fs::read_to_string(root.join("test.scp")).unwrap();
    let script =
        dir.write("scp", script.replace("features/", &format!("{}/features/", root.display())));
    let (mlf, map) = (root.join("test_3s.mlf"), root.join("mono_state_phn_set_135_phn"));
    let stream = LabelStream::new("states", &mlf, map).directory("*/");
    let reader =
        TNetReader::open(script, &TNetOptions::default().labels(stream).frame_extension(1).trim(1))
            .unwrap();
    assert_eq!(reader.warnings().count(), 0);
    let tags: Vec<_> = reader.states("states").unwrap().names().collect();

    let text = fs::read_to_string(mlf).unwrap();
    let entries: Vec<_> = text.split("\"*/").skip(1).collect();
    assert_eq!((entries.len(), tags.len()), (100, 135));
    for (entry, listed) in entries.into_iter().zip(reader.entries()) {
        let mut expected = Vec::new();
        for line in entry.lines() {
            if let [_, end, tag] = line.split(' ').collect::<Vec<_>>()[..] {
                expected.resize((end.parse::<usize>().unwrap() + 50_000) / 100_000, tag);
            }
        }
        let utterance = reader.next_utterance::<f32>().unwrap().unwrap();
        assert!(
            utterance
                .classes("states")
                .unwrap()
                .iter()
                .map(|&class| tags[class as usize])
                .eq(expected.clone())
        );
        assert_eq!((utterance.features.rows(), utterance.features.cols()), (expected.len(), 69));
        assert_eq!(&utterance.features.row(2)[23..46], read::<f32>(listed.path()).unwrap().row(2));
    }
    assert!(reader.next_utterance::<f32>().is_none());
}

#[test]
fn threads_that_share_a_reader_get_each_utterance_once() {
    let dir = Scratch::new();
    dir.write("f.htk", htk(&ramp(0, 300, 1)));
    let line = |at| format!("u{at}=$/f.htk[{at},{at}] ");
    let scripts = [0..100, 100..300].map(|part| {
        dir.write_rooted(&format!("{}.scp", part.start), &part.map(line).collect::<String>())
    });
    let both = format!("{},{}", scripts[0].display(), scripts[1].display());
    let reader = TNetReader::open(both, &TNetOptions::default()).unwrap();
    for _ in 0..2 {
        let drain = || {
            Vec::from_iter(
                std::iter::from_fn(|| reader.next_utterance::<f64>())
                    .map(|u| u.unwrap().features.data()[0] as usize),
            )
        };
        let mut seen = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(drain)).map(|thread| thread.join().unwrap()).concat()
        });
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..300));
        reader.rewind();
    }
}

#[test]
fn rows_are_extended_spliced_and_labelled_by_each_stream() {
    let dir = Scratch::new();
    dir.write(
        "f.htk",
        htk_as(HtkFormat::new("MFCC_E".parse().unwrap()).period(200_000), &ramp(0, 5, 2)),
    );
    let script =
        dir.write_rooted("scp", "d/a.mfc=$/f.htk[1,3]{2}\nb=$/f.htk\nc=$/f.htk\nx=$/f.htk[0,0]");
    let map = dir.write("map", "p q");
    let phones = dir.write("phones", "#!MLF!#\n\"*/a.lab\"\n0 200000 q\n200000 600000 p\n.\n\"*/b.lab\"\n0 200000 q\n.\n\"x.lab\"\n0 9000000 q\n.\n");
    let speakers = dir.write("speakers", "#!MLF!#\n\"/labels/%.lab\"\n0 2000000 q\n.\n");
    let options = TNetOptions::default()
        .labels(LabelStream::new("phone", phones, &map))
        .labels(LabelStream::new("speaker", speakers, &map).directory("/labels"));
    let reader =
        TNetReader::open(&script, &options.clone().frame_extension(1).rearrange(true).trim(1))
            .unwrap();
    let next = || reader.next_utterance::<f32>().unwrap();

    let a = next().unwrap();
    assert_eq!((a.key.as_str(), a.weight, a.features.rows()), ("d/a", 2.0, 3));
    // The frame before the range is the archive's own.
    assert_eq!(a.features.row(0), [0.0, 1.0, 2.0, 0.25, 1.25, 2.25]);
    assert_eq!(a.labels, [("phone".into(), vec![1, 0, 0]), ("speaker".into(), vec![1, 1, 1])]);
    assert!(a.warnings.is_empty());
    assert_fails(next(), &["phones:6:", "cover 1 frames, but it has 5 rows"]);
    assert_fails(next(), &["scp:3:", "`c` has no entry in the stream `phone`"]);
    assert!(
        matches!(&next().unwrap().warnings[..], [only] if only.to_string().contains("44 frames of labels"))
    );

    let centred = options.config(FeatureConfig::default().target("MFCC_E_Z".parse().unwrap()));
    let a = TNetReader::open(script, &centred).unwrap().next_utterance::<f32>().unwrap().unwrap();
    assert_eq!(
        a.features.data(),
        [-1.0, -1.0, 0.0, 0.0, 1.0, 1.0],
        "unlike HTK, TNet centres the energy"
    );
}
