//! Our side of `score.py`.

fn main() {}
