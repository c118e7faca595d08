use ctcgraph::formats::{Symbols, to_dot, to_svg};
use ctcgraph::{SymbolTable, Topology};

use crate::common::Scratch;
use crate::compile;

fn texts(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    let mut texts: Vec<String> = texts.map(|node| node.text().unwrap().into()).collect();
    texts.sort();
    texts
}

#[test]
fn both_pictures_show_every_state_and_arc_with_its_text_intact() {
    let table = SymbolTable::from_symbols(["<blk>", "</text>&amp;", "\"\\N", "你"]).unwrap();
    let symbols = Some(&Symbols::of_tokens(&table));
    let fsa = compile(&[&[1, 2, 3]], Topology::Standard, 0).get(0).unwrap();
    let ours = texts(&to_svg(&fsa, symbols, symbols).unwrap());
    assert_eq!(ours.len(), fsa.num_states() + fsa.num_arcs());
    for caption in ["<blk>:ε", "</text>&amp;:ε", "\"\\N:\"\\N", "你:你", "6"] {
        assert!(ours.iter().any(|text| text == caption), "{caption} in {ours:?}");
    }

    let dir = Scratch::new();
    dir.write("g.dot", to_dot(&fsa, symbols, symbols).unwrap());
    assert_eq!(texts(&dir.run("dot", "-Tsvg g.dot").warns(&[])), ours);
}
