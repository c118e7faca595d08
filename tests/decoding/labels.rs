//! Plain ids in files, where ε and the id 0 look alike.

use std::io::Cursor;

use ctcgraph::formats::{Format, GraphFormat, Numbering};
use ctcgraph::{Arc, EPSILON, Fsa, Input};

#[test]
fn a_graph_reads_back_unless_it_is_called_ambiguous() {
    let format = GraphFormat::new(Format::OpenFst).labels(Numbering::Ids);
    for (input, output, ambiguous) in [(0, EPSILON, false), (EPSILON, 1, true), (1, 0, true)] {
        let fsa = Fsa::new(vec![0.0], [(0, Arc::new(input, output, 0))]).unwrap();
        let mut text = Vec::new();
        format.write(&fsa, &mut text).unwrap();
        let read = format.read_from(Input::new("graph", Cursor::new(text))).unwrap();
        assert_eq!((format.is_ambiguous(&fsa), read != fsa), (ambiguous, ambiguous));
    }
}
