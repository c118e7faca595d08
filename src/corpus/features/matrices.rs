//! Matrices by key, from whichever kind of file or folder holds them.

use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use ctcgraph_lexicon::LineReader;
use encoding_rs::{Encoding, UTF_8};

use super::entry::{Location, MatrixFile, Span};
use super::file::Fault;
use super::kaldi::{self, Archive};
use super::script::ScriptParser;
use super::{MatrixEntry, Spooled, is_npy, npy, npz};
use crate::corpus::file_names::unescape_file_name;
use crate::corpus::keys::{KeyTable, Scope, files_below, unpacked_name};
use crate::corpus::mlf::HEADER;
use crate::corpus::seekable::Seekable;
use crate::corpus::{CorpusError, Keys, OnFault, ReadOptions, ScriptDialect, Specifier};
use crate::error::InFile;
use crate::threads::check_interrupt_at;
use crate::{Error, Input, Place, Result, TextError};

/// The number of bytes needed to detect a file's format.
const SNIFFED_BYTES: u64 = 2 * kaldi::MAX_KEY_BYTES as u64;

/// The features or scores of a corpus. Each matrix is read on demand, by any thread.
///
/// ```
/// use ctcgraph::corpus::{Matrices, ReadOptions};
///
/// let features = Matrices::open("fixtures/librivox/chunk_dots.scp", &ReadOptions::default())?;
/// let matrix = features.get("ss-0880").unwrap().read::<f32>()?;
/// assert_eq!((features.len(), matrix.rows(), matrix.cols()), (5, 297, 13));
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matrices {
    path: Arc<Path>,
    entries: Vec<MatrixEntry>,
    keys: KeyTable,
}

impl Matrices {
    /// Lists the matrices of an HTK, CNTK, TNet or Kaldi script, a Kaldi archive, an `.npz` file,
    /// one HTK or `.npy` file, or a folder of `KEY.npy` with its subfolders. The format is detected
    /// from the content, and the name may have Kaldi's prefix `ark:` or `scp:`.
    ///
    /// A pipe or a `.gz` file is first copied to a temporary file.
    ///
    /// # Errors
    /// Fails if `path` cannot be read, a script or archive is malformed or names a command, a key
    /// is repeated, or there are no matrices.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::open_with(path.as_ref(), options, &mut |_, error| Err(error))
    }

    /// As `open`, but continues after each error that `on_fault` accepts.
    pub(crate) fn open_with(path: &Path, options: &ReadOptions, on_fault: OnFault) -> Result<Self> {
        let Specifier { path, is_script, .. } = Specifier::parse(path)?;
        let scp_dialect = options.scp_dialect.or(is_script.then_some(ScriptDialect::Kaldi));
        let options = &ReadOptions { scp_dialect, ..options.clone() };
        let mut has_faults = false;
        let on_fault: OnFault = &mut |key, error| {
            has_faults = true;
            on_fault(key, error)
        };
        let mut matrices =
            Self { path: path.into(), entries: Vec::new(), keys: KeyTable::default() };
        match path.to_str().filter(|_| options.scp_dialect == Some(ScriptDialect::Tnet)) {
            Some(list) if !path.exists() => {
                let mut scripts = list.split(',');
                scripts.try_for_each(|path| matrices.add_file(path.as_ref(), options, on_fault))?;
            }
            _ if path.is_dir() => matrices.add_folder(path, options.keys, on_fault)?,
            _ => matrices.add_file(path, options, on_fault)?,
        }
        if matrices.is_empty() && !has_faults {
            let what = if path.is_dir() { ".npy files" } else { "entries" };
            return Err(Error::at(matrices.place(), TextError::Empty(what)));
        }
        Ok(matrices)
    }

    /// The scores of the audio that `path` lists, each with its key and its place.
    pub(in crate::corpus) fn of_spooled<'a>(
        path: &Path,
        all: impl Iterator<Item = (&'a str, Place, Spooled)>,
    ) -> Result<Self> {
        let mut matrices =
            Self { path: path.into(), entries: Vec::new(), keys: KeyTable::default() };
        let file = MatrixFile::new(Seekable::at(path));
        for (key, place, scores) in all {
            let entry = MatrixEntry::new(key, file.clone(), Location::Spooled(scores));
            matrices.add(MatrixEntry { line: Some(place), ..entry }, &mut |_, error| Err(error))?;
        }
        Ok(matrices)
    }

    /// The file or folder that was opened.
    pub(crate) fn place(&self) -> Place {
        Place::File(self.path.clone())
    }

    /// The number of matrices.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entries in the order of their file. Those of a folder are sorted by name.
    pub fn entries(&self) -> &[MatrixEntry] {
        &self.entries
    }

    /// The number of columns of the first matrix that has any, if it can be read.
    pub(crate) fn columns(&self) -> Option<usize> {
        self.entries
            .iter()
            .map_while(|entry| entry.shape().ok())
            .map(|shape| shape.dim)
            .find(|&dim| dim > 0)
    }

    /// The position of the entry with exactly this key, in constant time.
    #[doc(hidden)]
    pub fn position(&self, key: &str) -> Option<usize> {
        self.keys.position(key)
    }

    /// The entry with exactly this key.
    pub fn get(&self, key: &str) -> Option<&MatrixEntry> {
        self.position(key).map(|position| &self.entries[position])
    }

    /// The position of the entry with this key or, failing that, with its last component.
    pub(crate) fn find(&self, key: &str) -> Option<usize> {
        self.keys.find(key)
    }

    fn add(&mut self, entry: MatrixEntry, on_fault: OnFault) -> Result<()> {
        check_interrupt_at(self.len());
        let Err(first) = self.keys.push(entry.key.clone(), Scope::default()) else {
            self.entries.push(entry);
            return Ok(());
        };
        let cause = CorpusError::repeated(entry.key(), self.entries[first].place(), &entry.place());
        on_fault(Some(entry.key()), Error::at(entry.place(), cause))
    }

    fn add_folder(&mut self, folder: &Path, keys: Keys, on_fault: OnFault) -> Result<()> {
        for (name, path) in files_below(folder, is_npy)? {
            let key = unescape_file_name(&Keys::Path.of_name(&name));
            let file = MatrixFile::new(Seekable::at(&path));
            self.add(MatrixEntry::new(keys.of_key(&key), file, Location::Npy), on_fault)?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, options: &ReadOptions, on_fault: OnFault) -> Result<()> {
        let bytes = Seekable::from_input(path)?;
        let mut file = bytes.open().in_file(path)?;
        let mut start = Vec::new();
        (&file).take(SNIFFED_BYTES).read_to_end(&mut start).in_file(path)?;
        file.rewind().in_file(path)?;
        let after_mark = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);

        let location = if start.starts_with(npy::MAGIC) || is_npy(path) {
            Location::Npy
        } else if npz::is_archive(&start) {
            let members = npz::members(file).map_err(|fault| fault.of(path))?;
            let file = MatrixFile::new(bytes);
            return members.into_iter().try_for_each(|(key, member)| {
                let key = options.keys.of_key(&key);
                self.add(MatrixEntry::new(key, file.clone(), Location::Npz(member)), on_fault)
            });
        } else if kaldi::is_archive(after_mark) {
            let offset = (start.len() - after_mark.len()) as u64;
            return self.add_archive(&MatrixFile::new(bytes), offset, options, on_fault);
        } else if start.iter().take(12).any(|&byte| byte == 0)
            && Encoding::for_bom(&start).is_none()
        {
            // An HTK header always has a zero byte, since its period is at most one second.
            Location::Htk { rows: Span::default() }
        } else {
            return self.add_script(Input::new(path, file), options, on_fault);
        };
        let key = options.keys.of_name(unpacked_name(&path.to_string_lossy()));
        self.add(MatrixEntry::new(&key, MatrixFile::new(bytes), location), on_fault)
    }

    fn add_script(&mut self, input: Input, options: &ReadOptions, on_fault: OnFault) -> Result<()> {
        let path = input.path().clone();
        let mut lines = LineReader::new(input, options.encoding);
        if let Some(first) = lines.peek_line()?.filter(|l| kaldi::is_archive(l.text.as_bytes())) {
            return Err(first.unexpected("a script, or an archive in UTF-8 and not UTF-16").into());
        }
        let mut parser = ScriptParser::new(&path, options);
        while let Some(line) = lines.next_line()? {
            if line.text.trim() == HEADER {
                return Err(line.unexpected("features or their script, not an MLF").into());
            }
            match parser.parse(line) {
                Ok(entries) => entries.into_iter().try_for_each(|e| self.add(e, on_fault))?,
                Err(error) => on_fault(None, error)?,
            }
        }
        Ok(())
    }

    /// The first key is at `start`, after any byte order mark.
    fn add_archive(
        &mut self,
        file: &Arc<MatrixFile>,
        start: u64,
        options: &ReadOptions,
        on_fault: OnFault,
    ) -> Result<()> {
        let path = &*file.bytes.path;
        let fail = |fault: Fault| Error::from(fault.of(path));
        let mut archive = Archive::at(file.bytes.open().in_file(path)?, start).map_err(fail)?;
        let encoding = if start > 0 { UTF_8 } else { options.encoding };
        loop {
            let (key, offset) = match archive.next_key() {
                Ok(Some(found)) => found,
                Ok(None) => return Ok(()),
                Err(fault) => return on_fault(None, fail(fault)),
            };
            let (key, encoding, is_malformed) = encoding.decode(&key);
            if is_malformed {
                return Err(TextError::Encoding { encoding: encoding.name() }).in_file(path);
            }
            let key = options.keys.of_key(&key);
            if let Err(fault) = archive.skip() {
                // The start of the next key is unknown, so reading cannot continue.
                return on_fault(Some(key), fail(fault));
            }
            let location = Location::Kaldi { offset, rows: Span::default(), cols: Span::default() };
            self.add(MatrixEntry::new(key, file.clone(), location), on_fault)?;
        }
    }
}
