use ctcgraph::Ragged;

#[test]
fn rows_are_indexed_sorted_and_compared() {
    let rows = Ragged::from_parts(vec![0, 3, 3, 6, 7], vec![5, 9, 9, 5, 9, 9, 1]).unwrap();
    assert_eq!(Vec::from_iter(rows.iter()), [&[5, 9, 9][..], &[], &[5, 9, 9], &[1]]);
    assert_eq!(rows.row_ids(), [0, 0, 0, 2, 2, 2, 3]);
    assert_eq!(
        Ragged::positions_of(rows.starts(), &[3, u32::MAX, 0]).unwrap().into_parts(),
        (vec![0, 1, 1, 4], vec![6, 0, 1, 2])
    );
    for (starts, row) in [([0, 3, 2], 1), ([0, 3, 2], 0)] {
        assert!(Ragged::positions_of(&starts, &[row]).is_err());
    }
    assert_eq!(rows.argsort_by(|a, b| b.cmp(a)), [1, 2, 0, 4, 5, 3, 6]);
    assert_eq!(rows.argmax(&2), [Some(2), None, Some(5), None]);
    assert_eq!(rows.distinct_rows(0..4), [(0, 2), (1, 1), (3, 1)]);
}

#[test]
fn starts_must_fit_the_values() {
    for starts in [vec![], vec![1, 2], vec![0, 1], vec![0, 3, 2]] {
        let error = Ragged::from_parts(starts, vec![(); 2]).unwrap_err();
        assert!(error.to_string().starts_with("the row starts must rise from 0 to 2"));
    }
}
