//! The k2 layer's text, and the arcs of a stored graph or batch.
#![no_main]

use ctcgraph::k2::arcs::{Splits, parse};
use ctcgraph_fuzz::{accepted, input, pick};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let columns = pick(bytes, &[0, 1, 2]);
    if let Some((rows, aux_labels, splits)) = accepted(parse(input(bytes), columns)) {
        assert_eq!(aux_labels.len(), rows.len() * columns);
        covers(&splits, rows.len());
    }
    let wide = bytes.as_chunks().0.iter().map(|&value| i32::from_le_bytes(value)).collect();
    let narrow = bytes.iter().map(|&byte| i32::from(byte as i8)).collect();
    for values in [wide, narrow] as [Vec<i32>; 2] {
        let (rows, _) = values.as_chunks();
        accepted(Splits::of_graph(rows)).inspect(|splits| covers(splits, rows.len()));
        if let Some((splits, start)) = accepted(Splits::of_stored_batch(&values)) {
            covers(&splits, (values.len() - start) / 4);
        }
    }
});

fn covers(Splits { states, arcs, .. }: &Splits, rows: usize) {
    assert!(states.is_sorted() && arcs.is_sorted());
    assert_eq!(
        (states.last(), arcs.last()),
        (Some(&(arcs.len() as i32 - 1)), Some(&(rows as i32)))
    );
}
