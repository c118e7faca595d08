//! The configurations of HTK, of CNTK and our own, means and variances, and state lists.
#![no_main]

use std::path::Path;

use ctcgraph::corpus::{CntkReader, FeatureConfig, Matrices, ReadOptions, ReaderConfig, StateList};
use ctcgraph_fuzz::{accepted, file, fixture, size, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (path, options) = (file("input", bytes), ReadOptions::default());
    for config in [ReaderConfig::read(path), ReaderConfig::read_cntk(path, None, &[])] {
        accepted(config).inspect(read_sequences);
    }
    accepted(ReaderConfig::read_cntk(path, Some("test.reader"), &[("Name", "htk")]));
    if let Some(states) = accepted(StateList::read(path, &options)) {
        assert!(states.names().zip(0..).all(|(name, id)| states.id(name) == Some(id)));
    }

    // The masks of `norm.conf` pick these letters of `feats`.
    file("ats", bytes);
    convert(file(
        "statistics.conf",
        b"CMEANMASK = ??%%%*\nVARSCALEMASK = ??%%%*\nVARSCALEFN = ats",
    ));
    file("ats", b"<MEAN> 2 1 2 <VARIANCE> 6 1 2 3 4 5 6 <VARSCALE> 6 1 2 3 4 5 6");
    // Without these characters, no path leaves the folder.
    let confined: Vec<u8> = bytes.iter().copied().filter(|byte| !b"./\\".contains(byte)).collect();
    convert(file("confined", &confined));
});

fn convert(config: &Path) {
    let Some(config) = accepted(FeatureConfig::read(config)) else { return };
    let features = Matrices::open(fixture("feats.htk"), &ReadOptions::default()).unwrap();
    let entry = &features.entries()[0];
    let shape = accepted(config.shape(entry));
    // Valid settings can ask for hours of work.
    if let Some(shape) = shape.filter(|shape| shape.frames * shape.dim < 2000)
        && let Some(matrix) = accepted(config.apply(entry))
    {
        assert_eq!((shape.frames, shape.dim), size(&matrix));
    }
}

fn read_sequences(config: &ReaderConfig) {
    if let Some(text) = written(|out| config.to_toml().map(|text| *out = text.into())) {
        let again = ReaderConfig::read(file("again", &text)).unwrap();
        assert_eq!(again.to_toml().unwrap().as_bytes(), text);
    }
    let mut config = config.clone();
    for stream in &mut config.streams {
        let confine = |path: &mut std::path::PathBuf, name: &str| *path = name.into();
        stream.scp_file.iter_mut().for_each(|path| confine(path, "htk.scp"));
        stream.mlf_files.iter_mut().for_each(|path| confine(path, "labels.mlf"));
        stream.label_mapping_file.iter_mut().for_each(|path| confine(path, "states.list"));
        (stream.prefix_path, stream.mlf_file_list) = (None, None);
    }
    if let Some(reader) = accepted(CntkReader::open(&config, &ReadOptions::default())) {
        reader.sweep(0).take(10).for_each(|sequence| drop(accepted(sequence)));
    }
}
