//! OpenFst's binary graphs, and graphs and ids through serde.
#![no_main]

use ctcgraph::formats::{Format, GraphFormat};
use ctcgraph::{Device, FsaVec, TokenIds, Topology, ctc_graphs};
use ctcgraph_fuzz::{accepted, input, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let format = GraphFormat::new(Format::Fst);
    if let Some(fsa) = accepted(format.read_from(input(bytes))) {
        let again = written(|out| format.write(&fsa, out)).unwrap();
        assert_eq!(format.read_from(input(&again)).unwrap(), fsa);
    }
    let stored = [accepted(serde_json::from_slice(bytes)), accepted(postcard::from_bytes(bytes))];
    for graphs in stored.iter().flatten() {
        let again: FsaVec = postcard::from_bytes(&postcard::to_allocvec(graphs).unwrap()).unwrap();
        assert_eq!(again.to_fsas().unwrap(), FsaVec::to_fsas(graphs).unwrap());
    }
    if let Some(ids) = accepted(serde_json::from_slice::<TokenIds>(bytes)) {
        let graphs = accepted(ctc_graphs(&ids, Topology::Standard, Device::Cpu));
        assert!(graphs.is_none_or(|graphs| graphs.len() == ids.len()));
    }
});
