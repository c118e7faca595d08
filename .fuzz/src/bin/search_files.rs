//! Lists of hotwords, and the HLG.json and HLG.scores of a graph directory.
#![no_main]

use std::sync::LazyLock;

use ctcgraph::pipeline::DecodingGraph;
use ctcgraph::{
    DecodeOptions, Emissions, Hotword, LmDecoder, LmOptions, NgramLm, SymbolTable, Tokenizer,
    decode,
};
use ctcgraph_fuzz::{accepted, encoding, file, fixture, input};
use serde_json::Value;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/formats/hlg.v2");
const ARPA: &str = "\\data\\\nngram 1=4\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 a\n-1 ab\n\\end\\\n";

static MODELS: LazyLock<(NgramLm, LmDecoder)> = LazyLock::new(|| {
    for name in ["HLG.fst", "words.txt", "tokens.txt"] {
        file(name, &sample(name));
    }
    let lm = NgramLm::read_from(input(ARPA.as_bytes()), encoding(b""), |_| ()).unwrap();
    let table = SymbolTable::from_symbols(["<blk>", "|", "a", "b"]).unwrap();
    let decoder = LmDecoder::new(&Tokenizer::new(table, &Default::default()).unwrap(), &lm);
    (lm, decoder.unwrap())
});

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{SAMPLE}/{name}")).unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let ((lm, decoder), emissions) =
        (&*MODELS, Emissions::new(&[-1.0_f32; 20], [1, 5, 4]).unwrap());
    let options = accepted(Hotword::read_list(file("hotwords", bytes)))
        .map(|hotwords| LmOptions::default().hotwords(hotwords));
    if let Some(decoder) = options.and_then(|options| accepted(decoder.with_options(options))) {
        accepted(decoder.decode(&emissions));
    }

    // The bytes are tried as each file. As the scores, they get their right checksum.
    let fnv1a = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let mut json: Value = serde_json::from_slice(&sample("HLG.json")).unwrap();
    json["ctcgraph.hlg.v2"]["rescoring"]["scores_checksum"] =
        bytes.iter().fold(0x811c_9dc5, fnv1a).into();
    for (json, scores) in [(bytes, &*sample("HLG.scores")), (json.to_string().as_bytes(), bytes)] {
        file("HLG.json", json);
        file("HLG.scores", scores);
        let graph = accepted(DecodingGraph::read(fixture("."), None));
        let Some(decoder) = graph.and_then(|graph| accepted(graph.decoder())) else { continue };
        accepted(decode(&decoder, &emissions, &DecodeOptions::default().rescore(lm, None)));
    }
});
