//! A directory's record of the files that jobs have written into it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(super) const NAME: &str = ".ctcgraph.json";

#[derive(Serialize, Deserialize)]
enum Versioned {
    #[serde(rename = "ctcgraph.written.v1")]
    V1(Ledger),
}

/// For each file's name: the job that wrote it, and what it wrote.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger(pub(super) BTreeMap<String, (String, Digest)>);

impl Ledger {
    /// A record that cannot be read vouches for no file.
    pub(super) fn read(directory: &Path) -> Self {
        let stored =
            fs::read(directory.join(NAME)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        stored.map_or_else(Self::default, |Versioned::V1(ledger)| ledger)
    }

    pub(super) fn write(self, directory: &Path) -> io::Result<()> {
        let mut out = BufWriter::new(File::create(directory.join(NAME))?);
        serde_json::to_writer(&mut out, &Versioned::V1(self))?;
        out.write_all(b"\n").and_then(|()| out.flush())
    }
}

/// The number of bytes, and their CRC-32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digest(u64, u32);

impl Digest {
    pub(super) fn of_file(path: &Path) -> io::Result<Self> {
        let mut digesting = Digesting::new(io::sink());
        io::copy(&mut File::open(path)?, &mut digesting)?;
        Ok(digesting.digest())
    }
}

pub(super) struct Digesting<W> {
    out: W,
    bytes: u64,
    crc: crc32fast::Hasher,
}

impl<W> Digesting<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, bytes: 0, crc: crc32fast::Hasher::new() }
    }

    pub(super) fn digest(&self) -> Digest {
        Digest(self.bytes, self.crc.clone().finalize())
    }
}

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.crc.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
