//! Converting features between formats.

use std::io::Write;
use std::path::Path;

use crate::corpus::{
    CorpusError, FeatureConfig, HtkFormat, Matrix, MatrixEntry, ParameterKind, Real, Shape,
    Specifier, Splice,
};
use crate::error::InFile;
use crate::pipeline::{Destination, Job, PipelineError};
use crate::{Device, Result};

/// Reads features, converts them as an HTK configuration says, and splices them.
#[derive(Clone, Debug, Default)]
#[must_use]
#[doc(hidden)]
pub struct Converter {
    config: FeatureConfig,
    splice: Splice,
    device: Device,
}

/// The features of one utterance, with what is known about them.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Converted<T> {
    /// The key of the utterance.
    pub key: String,
    /// The kind is that of the frames before they were spliced.
    pub shape: Shape,
    /// The values.
    pub matrix: Matrix<T>,
    is_spliced: bool,
}

impl Converter {
    /// Sets the configuration.
    #[doc(hidden)]
    pub fn config(self, config: FeatureConfig) -> Self {
        Self { config, ..self }
    }

    /// Sets the frame splicing, and the device on which it runs.
    #[doc(hidden)]
    pub fn splice(self, splice: Splice, device: Device) -> Self {
        Self { splice, device, ..self }
    }

    /// Reads and converts one entry.
    ///
    /// # Errors
    /// Fails as [`FeatureConfig::apply`] or [`Splice::apply_on`] does.
    #[doc(hidden)]
    pub fn convert<T: Real>(&self, entry: &MatrixEntry) -> Result<Converted<T>> {
        let mut shape = self.config.shape(entry)?;
        let matrix = (self.splice.apply_on(self.config.apply(entry)?, self.device))
            .map_err(|error| error.map_place(|place| place.unwrap_or_else(|| entry.place())))?;
        let is_spliced = matrix.cols() != shape.dim;
        (shape.frames, shape.dim) = (matrix.rows(), matrix.cols());
        Ok(Converted { key: entry.key().into(), shape, matrix, is_spliced })
    }
}

impl<T: Real> Converted<T> {
    /// Writes `key`, `frames`, `dim` and `kind`: a JSON object, or columns separated by tabs.
    /// `rows` adds the values, of which JSON has null for those that are not finite.
    ///
    /// # Errors
    /// Fails if the key contains a tab or a line break and `json` is false, or if writing to `out`
    /// fails.
    pub(crate) fn describe(&self, json: bool, rows: bool, mut out: impl Write) -> Result<()> {
        let Self { key, shape: Shape { frames, dim, kind, .. }, matrix, .. } = self;
        let kind = kind.map(|kind| kind.to_string());
        if !json {
            if key.contains(['\t', '\n', '\r']) {
                return Err(CorpusError::KeyNeedsJson(key.clone()).into());
            }
            writeln!(out, "{key}\t{frames}\t{dim}\t{}", kind.as_deref().unwrap_or("-"))?;
            for row in matrix.iter_rows().filter(|_| rows) {
                row.iter().try_for_each(|value| write!(out, " {value:?}"))?;
                writeln!(out)?;
            }
            return Ok(());
        }
        #[derive(serde::Serialize)]
        struct Object<'a, T> {
            key: &'a str,
            frames: usize,
            dim: usize,
            kind: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            rows: Option<Vec<&'a [T]>>,
        }
        let rows = rows.then(|| matrix.iter_rows().collect());
        let object = Object { key, frames: *frames, dim: *dim, kind, rows };
        serde_json::to_writer(&mut out, &object).map_err(std::io::Error::from)?;
        Ok(writeln!(out)?)
    }
}

/// How matrices are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub(crate) enum MatrixFormat {
    /// A NumPy file for each
    Npy,
    /// An HTK file for each
    Htk,
    /// One binary Kaldi archive
    Ark,
    /// One Kaldi text archive
    ArkText,
}

/// Writes matrices to a file or a folder, as a part of a job.
#[derive(Debug)]
pub(crate) struct MatrixWriter {
    format: MatrixFormat,
    sink: Destination,
    compressed: bool,
    checksum: bool,
    little_endian: bool,
}

impl MatrixWriter {
    /// Starts `path` for `count` matrices.
    ///
    /// A path that is a folder, ends with `/` or has no extension gets one `KEY.npy` per matrix.
    /// Otherwise the extension selects the format: `.npy` is NumPy, `.ark` a binary Kaldi archive,
    /// `.txt` or the name `-` a text archive, and any other HTK. Kaldi's prefix `ark:` or `ark,t:`
    /// overrides the extension, and `format` overrides both.
    ///
    /// # Errors
    /// Fails if the extension implies an unsupported format (such as `.json`, `.csv`, `.gz`, `.npz`
    /// or `.scp`), if several matrices would go into one NumPy or HTK file, or if the output cannot
    /// be created.
    pub(crate) fn create(
        job: &Job,
        path: impl AsRef<Path>,
        format: Option<MatrixFormat>,
        count: usize,
    ) -> Result<Self> {
        use MatrixFormat::{Ark, ArkText, Htk, Npy};
        let Specifier { path, is_archive, is_text, .. } = Specifier::parse_output(path.as_ref())?;
        let format = format.or(is_archive.then_some(if is_text { ArkText } else { Ark }));
        let is_stream = path.as_os_str() == "-";
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let extension = path.extension().filter(|_| !is_folder).map(|e| e.to_ascii_lowercase());
        let format = match (format, extension.as_ref().and_then(|e| e.to_str())) {
            (Some(format), _) => format,
            _ if is_stream => ArkText,
            (_, None | Some("npy")) => Npy,
            (_, Some("ark")) => Ark,
            (_, Some("txt")) => ArkText,
            (_, Some("json" | "jsonl" | "csv" | "tsv")) => {
                let what = "JSON or a table; those go to standard output, so redirect that";
                return Err(CorpusError::Unwritable { format: "the output", what }).in_file(path);
            }
            _ => Htk,
        };
        let sink = match format {
            _ if extension.as_ref().is_some_and(|e| e == "gz" || e == "npz" || e == "scp") => {
                let what = "its matrices under the extension .gz, .npz or .scp";
                return Err(CorpusError::Unwritable { format: "the output", what }).in_file(path);
            }
            Npy | Htk if extension.is_none() && !is_stream => Destination::create(job, path, true)?,
            Npy | Htk if count > 1 => {
                return Err(PipelineError::SeveralMatrices(count)).in_file(path);
            }
            _ => Destination::create(job, path, false)?,
        };
        Ok(Self { format, sink, compressed: false, checksum: false, little_endian: false })
    }

    /// Sets how HTK files are stored, which by default is as plain big-endian floats.
    ///
    /// # Errors
    /// Fails if any of the three is set and the format is not HTK.
    pub(crate) fn htk_storage(
        self,
        compressed: bool,
        checksum: bool,
        little_endian: bool,
    ) -> Result<Self> {
        if self.format != MatrixFormat::Htk && (compressed || checksum || little_endian) {
            let what = "HTK's compression, checksum or byte order; add --format htk";
            return Err(CorpusError::Unwritable { format: "this format", what }.into());
        }
        Ok(Self { compressed, checksum, little_endian, ..self })
    }

    /// Adds a matrix. In an HTK file, spliced features and those without a kind are `USER`.
    ///
    /// # Errors
    /// Fails if the format cannot represent the key or the matrix, or on an I/O error.
    pub(crate) fn write<T: Real>(&mut self, features: &Converted<T>) -> Result<()> {
        let Converted { key, shape, matrix, is_spliced } = features;
        let htk = HtkFormat::new(shape.kind.filter(|_| !is_spliced).unwrap_or(ParameterKind::USER))
            .period(shape.period_or_usual())
            .compressed(self.compressed)
            .checksum(self.checksum)
            .little_endian(self.little_endian);
        let format = self.format;
        let write = |out: &mut dyn Write| match format {
            MatrixFormat::Npy => matrix.write_npy(out),
            MatrixFormat::Htk => htk.write(matrix, out),
            MatrixFormat::Ark => matrix.write_kaldi(key, out),
            MatrixFormat::ArkText => matrix.write_kaldi_text(key, out),
        };
        let extension = if format == MatrixFormat::Htk { "htk" } else { "npy" };
        self.sink.write_with(key, extension, write)
    }

    /// Hands the files to the job.
    ///
    /// # Errors
    /// Fails on an I/O error.
    pub(crate) fn close(self) -> Result<()> {
        self.sink.close()
    }
}
