//! Against OpenFst's own programs.

use ctcgraph::SymbolTable;
use ctcgraph::formats::{Format, GraphFormat, Numbering, Symbols};

use crate::common::{Scratch, TOPOLOGIES};
use crate::formats::written;
use crate::{compile, random_fsa};

#[test]
fn openfst_accepts_what_we_write_and_we_read_what_it_writes() {
    let dir = Scratch::new();
    let symbols = Symbols::of_tokens(&SymbolTable::from_symbols(["<eps>", " ", "你"]).unwrap());
    symbols.write(std::fs::File::create(dir.path("symbols")).unwrap()).unwrap();
    let named = Numbering::Symbols(&symbols);
    let (text, binary) = (GraphFormat::new(Format::OpenFst), GraphFormat::new(Format::Fst));
    let mut rng = fastrand::Rng::with_seed(8);
    let chains = TOPOLOGIES.map(|topology| compile(&[&[1, 2, 2]], topology, 0).get(0).unwrap());
    for fsa in chains.into_iter().chain((0..6).map(|_| random_fsa(&mut rng))) {
        dir.write("shifted.txt", written(text.labels(Numbering::Shifted), &fsa));
        dir.write("named.txt", written(text.labels(named), &fsa));
        dir.write("ours.fst", written(binary, &fsa));
        dir.write("named.fst", written(binary.labels(named), &fsa));

        let info = dir.run("fstinfo", "--fst_verify_properties named.fst").clean();
        let arcs = info.lines().find_map(|line| line.strip_prefix("# of arcs"));
        assert_eq!(arcs.unwrap().trim(), fsa.num_arcs().to_string());
        let compile =
            |args| dir.run("fstcompile", &format!("--keep_state_numbering {args}")).clean();
        compile("shifted.txt vector.fst");
        compile("--arc_type=log shifted.txt log.fst");
        compile(
            "--isymbols=symbols --osymbols=symbols --keep_isymbols --keep_osymbols named.txt symbols.fst",
        );
        dir.run("fstequal", "ours.fst vector.fst").clean();
        dir.run("fstequal", "named.fst symbols.fst").clean();
        assert_eq!(dir.run("fstprint", "named.fst").clean(), dir.read("named.txt"));

        dir.run("fstconvert", "--fst_type=const symbols.fst const.fst").clean();
        dir.run("fstconvert", "--fst_type=const --fst_align symbols.fst aligned.fst").clean();
        for name in ["vector.fst", "log.fst", "symbols.fst", "const.fst", "aligned.fst"] {
            assert_eq!(binary.read(dir.path(name)).unwrap(), fsa, "{name}");
        }
        dir.run("fstprint", "vector.fst printed.txt").clean();
        assert_eq!(text.labels(Numbering::Shifted).read(dir.path("printed.txt")).unwrap(), fsa);
    }
}

#[test]
fn a_binary_may_start_anywhere_but_must_have_known_arcs() {
    let dir = Scratch::new();
    let text = dir.write("g.txt", "2 0 1 1 0.5\n0 1 2 2\n1\n");
    dir.run("fstcompile", "--keep_state_numbering g.txt g.fst").clean();
    let binary = GraphFormat::new(Format::Fst);
    let expected = GraphFormat::new(Format::OpenFst).labels(Numbering::Shifted).read(text).unwrap();
    assert_eq!(expected.arcs_from(0)[0].score, -0.5);
    assert_eq!(binary.read(dir.path("g.fst")).unwrap(), expected);

    dir.run("fstcompile", "--arc_type=log64 g.txt wide.fst").clean();
    let error = binary.read(dir.path("wide.fst")).unwrap_err().to_string();
    assert!(error.contains("wide.fst: the OpenFst arc type `log64`"), "{error}");
}
