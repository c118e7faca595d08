//! Our side of `decoding.py`.

fn main() {}
