//! Our side of `words.py`.

fn main() {}
