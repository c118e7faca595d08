use std::io::Cursor;

use ctcgraph::formats::{Format, GraphFormat, Numbering, Symbols};
use ctcgraph::{Arc, Fsa, Input, NOT_FINAL, Result, SymbolTable, Topology, WILDCARD};

use crate::common::fixture;
use crate::{compile, random_fsa};

pub(crate) fn written(format: GraphFormat<'_>, fsa: &Fsa) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write(fsa, &mut bytes).unwrap();
    bytes
}

fn read(format: GraphFormat<'_>, bytes: impl Into<Vec<u8>>) -> Result<Fsa> {
    format.read_from(Input::new("g", Cursor::new(bytes.into())))
}

#[test]
fn text_agrees_with_what_k2_prints() {
    let fsa = compile(&[&[1, 2, 2]], Topology::Standard, 0).get(0).unwrap();
    let [k2, openfst] = [Format::K2, Format::OpenFst].map(GraphFormat::new);
    let printed = std::fs::read_to_string(fixture("k2/122.k2.txt")).unwrap();
    assert_eq!(String::from_utf8(written(k2, &fsa)).unwrap().trim(), printed.trim());
    assert_eq!(k2.read(fixture("k2/122.k2.txt")).unwrap(), fsa);
    assert_eq!(openfst.read(fixture("k2/122.k2_openfst.txt")).unwrap(), fsa);
}

#[test]
fn what_is_written_reads_back() {
    let table = SymbolTable::from_symbols(["<eps>", " ", "<space>"]).unwrap();
    let symbols = Symbols::of_tokens(&table);
    let mut rng = fastrand::Rng::with_seed(7);
    let awkward = [
        (0, Arc::new(WILDCARD, 0, 0).with_score(-1e-30)),
        (0, Arc::new(1, 1, 0).with_score(NOT_FINAL)),
    ];
    let special = [Fsa::default(), Fsa::new(vec![1.0 / 3.0, NOT_FINAL], awkward).unwrap()];
    for fsa in (0..200).map(|_| random_fsa(&mut rng)).chain(special) {
        for format in [Format::OpenFst, Format::K2, Format::Fst] {
            for numbering in [Numbering::Shifted, Numbering::Symbols(&symbols)] {
                let format = GraphFormat::new(format).labels(numbering);
                assert_eq!(read(format, written(format, &fsa)).unwrap(), fsa, "{format:?}");
            }
        }
    }
}

#[test]
fn an_acceptor_has_one_label_and_the_first_line_names_the_start() {
    let format = GraphFormat::new(Format::OpenFst).acceptor();
    let fsa = read(format, "\u{feff}1 0 5 0.5\r\n\r\n 0 ").unwrap();
    let expected = Fsa::new(vec![NOT_FINAL, 0.0], [(0, Arc::new(5, 5, 1).with_score(-0.5))]);
    assert_eq!(fsa, expected.unwrap());
    assert_eq!(written(format, &fsa), b"0\t1\t5\t0.5\n1\n");
    let transducer = compile(&[&[1]], Topology::Standard, 0).get(0).unwrap();
    let format = format.labels(Numbering::Ids);
    assert!(format.write(&transducer, Vec::new()).unwrap_err().to_string().contains("acceptor"));
}

#[test]
fn a_bad_text_is_named_with_line_and_cause() {
    for (format, text, message) in [
        (Format::OpenFst, "0 1 1 1\n\n1 2 3\n2", "g:3: expected an arc"),
        (Format::OpenFst, "0 1 1 1 0 0", "g:1: expected an arc"),
        (Format::OpenFst, "0 1 a a", "g:1: expected a label"),
        (Format::OpenFst, "0 1 -1 -1", "g:1: expected a label"),
        (Format::OpenFst, "0 1 4294967295 1", "g:1: expected a label"),
        (Format::OpenFst, "0 1 1 1\n1 nan", "g:2: expected a weight"),
        (
            Format::OpenFst,
            "0 1 1 1\n1 4000000000 1 1\n1",
            "g:2: the state id 4000000000 is far too",
        ),
        (Format::OpenFst, "0 99999999999999 1 1", "g:1: expected a state id"),
        (Format::OpenFst, "0 1\n0 2", "g:2: state 0 is made final twice"),
        (Format::K2, "0 1 1 1 0\n1 2 -1 -1 0", "g:2: k2's form ends with"),
        (Format::K2, "0 1 -1 -1 0\n1\n0 0 1 1 0", "g:3: k2's form ends with"),
        (Format::K2, "0 1 1 1 0\n0 1 -1 -1 0\n1", "g:1: in k2's form"),
        (Format::K2, "0 1 -1 -1 0\n2", "g:2: in k2's form"),
        (Format::K2, "4000000000", "g:1: the state id"),
        (Format::Fst, "0 1 1 1\n1\n", "g: this is not an OpenFst binary file"),
    ] {
        let error = read(GraphFormat::new(format), text).unwrap_err().to_string();
        assert!(error.starts_with(message), "{text:?}: {error}");
    }
}

#[test]
fn a_cut_binary_is_an_error_and_a_changed_one_never_panics() {
    let symbols = Symbols::of_tokens(&SymbolTable::from_symbols(["_", "a", "b"]).unwrap());
    let format = GraphFormat::new(Format::Fst).labels(Numbering::Symbols(&symbols));
    let bytes = written(format, &compile(&[&[1, 2]], Topology::Compact, 0).get(0).unwrap());
    for at in 0..bytes.len() {
        assert!(read(format, &bytes[..at]).is_err(), "cut at {at}");
        for value in [0x7f, 0xff] {
            let mut changed = bytes.clone();
            changed[at] = value;
            if let Ok(fsa) = read(format, changed) {
                assert!(fsa.arcs().iter().all(|arc| fsa.states().contains(&arc.next)));
            }
        }
    }
}
