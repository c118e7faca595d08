//! Our side of `graphs.py`.

mod worker;

use std::hint::black_box;
use std::path::PathBuf;

use ctcgraph::{
    Device, EPSILON, FsaVec, Label, NOT_FINAL, Result, SymbolTable, TokenIds, Tokenizer,
    TokenizerOptions, Topology, Whitespace, ctc_graphs,
};
use worker::Job;

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Workload {
    Ids { lists: Vec<Vec<Label>> },
    Texts { tokens: PathBuf, texts: Vec<String> },
}

fn main() {
    worker::serve(|workload| match workload {
        Workload::Ids { lists } => job(move || Ok(TokenIds::from_lists(&lists, 0)?)),
        Workload::Texts { tokens, texts } => {
            let options = TokenizerOptions::default().whitespace(Whitespace::SpaceTab);
            let tokenizer = Tokenizer::new(SymbolTable::read(tokens)?, &options)?;
            job(move || Ok(tokenizer.encode(&texts)?.0))
        }
    });
}

fn job(targets: impl Fn() -> Result<TokenIds> + 'static) -> Result<Job> {
    let compile = move || ctc_graphs(&targets()?, Topology::Standard, Device::Cpu);
    let answer = checksum(&compile()?)?.into();
    Ok(Job { answer, run: Box::new(move || drop(black_box(compile().unwrap()))) })
}

/// As `checksum` in graphs.py, over the arcs that k2 would hold.
fn checksum(graphs: &FsaVec) -> Result<i64> {
    let (mut sum, mut position) = (0_i64, 0);
    let mut add = |[source, next, input, output]: [i64; 4]| {
        position += 1;
        sum = sum.wrapping_add(position * (source + 3 * next + 5 * input + 7 * output));
    };
    let number = |label| if label == EPSILON { 0 } else { i64::from(label) };
    for fsa in graphs.to_fsas()? {
        for (state, &final_score) in fsa.states().zip(fsa.final_scores()) {
            for arc in fsa.arcs_from(state) {
                add([state.into(), arc.next.into(), number(arc.input), number(arc.output)]);
            }
            if final_score != NOT_FINAL {
                add([state.into(), fsa.num_states() as i64, -1, -1]);
            }
        }
    }
    Ok(sum)
}
