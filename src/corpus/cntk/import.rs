//! Converts CNTK's reader blocks, new and legacy, to a `ReaderConfig`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block::{Block, Text, without_comments};
use super::streams::{FEATURES, LABELS};
use super::{ContextWindow, Precision, ReaderConfig, StreamConfig};
use crate::corpus::{CorpusError, CorpusWarning};
use crate::error::InFile;
use crate::{Error, Excerpt, Result};

/// The deepest nesting at which a reader block is searched for.
const MAX_DEPTH: usize = 16;
/// Limits on the expansion of one value, since variables may be recursive.
const MAX_VARIABLES: usize = 256;
const MAX_VALUE_BYTES: usize = 1 << 20;
const LEGACY_MAX_FRAMES: usize = 10_000;

impl ReaderConfig {
    /// Reads a reader block, new or legacy, from a CNTK configuration file.
    ///
    /// `block` names it, as `train.reader` or just `cvReader` does; by default it is the first.
    /// `variables` give the values of `$Name$`, and override any that the file assigns.
    ///
    /// # Errors
    /// Fails if the file cannot be read or exceeds 1 MiB, if it has no such reader block, or on an
    /// unmatched bracket, an undefined or recursive variable, or an invalid or conflicting setting.
    pub fn read_cntk(
        path: impl AsRef<Path>,
        block: Option<&str>,
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        let path: Arc<Path> = path.as_ref().into();
        let text = without_comments(&super::read_text(&path)?);
        let mut scopes = vec![Text::whole(&text, &path).assignments()?];
        if !find_reader(&mut scopes, "", block.map(str::to_ascii_lowercase).as_deref()) {
            let which = block.map_or(String::new(), |name| format!(" named {}", Excerpt(name)));
            return Err(CorpusError::Config(format!(
                "there is no reader block{which} within {MAX_DEPTH} levels"
            )))
            .in_file(&path);
        }
        let reader = scopes[scopes.len() - 1].clone();
        let mut importer =
            Importer { scopes, variables, config: Self::default(), warnings: Vec::new() };
        importer.reader(reader)?;
        Ok(importer.config.with_warnings(&importer.warnings))
    }
}

/// On success, `scopes` ends with the enclosing blocks and then the reader block.
fn find_reader(scopes: &mut Vec<Block<'_>>, name: &str, wanted: Option<&str>) -> bool {
    let block = scopes[scopes.len() - 1].clone();
    let is_reader = block.get("deserializers").or(block.get("readerType")).is_some()
        || name.ends_with("reader");
    if is_reader && wanted.is_none_or(|wanted| format!("{name}.").contains(&format!(".{wanted}.")))
    {
        return true;
    }
    for inner in block.inner_names().take(if scopes.len() <= MAX_DEPTH { usize::MAX } else { 0 }) {
        let Ok(inner_block) = block.merged(inner) else { continue };
        scopes.push(inner_block);
        if find_reader(scopes, &format!("{name}.{}", inner.to_ascii_lowercase()), wanted) {
            return true;
        }
        scopes.pop();
    }
    false
}

struct Importer<'a> {
    scopes: Vec<Block<'a>>,
    variables: &'a [(&'a str, &'a str)],
    config: ReaderConfig,
    warnings: Vec<CorpusWarning>,
}

impl<'a> Importer<'a> {
    fn reader(&mut self, mut reader: Block<'a>) -> Result<()> {
        let deserializers = reader.take("deserializers");
        let is_legacy = deserializers.is_none();
        self.one_of(
            reader.take("readerType"),
            "HTKMLFReader",
            &["HTKMLFReader", "HTKDeserializers", "CompositeDataReader"],
        )?;
        let precision = self.setting(&mut reader, "precision");
        if self.one_of(precision, "float or double", &["float", "double"])? == Some(1) {
            self.config.precision = Precision::Double;
        }
        self.config.frame_mode =
            self.flag(self.setting(&mut reader, "frameMode"))?.unwrap_or(is_legacy);
        self.truncation(&mut reader)?;
        self.randomization(&mut reader)?;
        // The streams are always checked against each other.
        if self.flag(reader.get("checkData"))? == Some(true) {
            reader.take("checkData");
        }
        match deserializers {
            Some(list) => list.items()?.into_iter().try_for_each(|item| self.deserializer(item))?,
            None => self.legacy_streams(&mut reader)?,
        }
        self.warnings.extend(reader.ignored());
        Ok(())
    }

    fn truncation(&mut self, reader: &mut Block<'a>) -> Result<()> {
        let Some(truncated) = self.setting(reader, "truncated") else { return Ok(()) };
        if self.flag(Some(truncated))? == Some(true) {
            // The legacy reader truncates at the minibatch size, which the trainer's block sets.
            let trainer = self.inherited("SGD").and_then(|trainer| trainer.block().ok());
            let legacy = || trainer?.get("minibatchSize")?.items().ok()?.first().copied();
            let missing = CorpusError::Config("truncated needs a truncationLength".into());
            let length = self.number(self.setting(reader, "truncationLength").or_else(legacy))?;
            self.config.truncation_length =
                Some(length.ok_or(Error::at(truncated.place(), missing))?);
        }
        Ok(())
    }

    fn randomization(&mut self, reader: &mut Block<'a>) -> Result<()> {
        if let Some(value) = self.setting(reader, "randomize") {
            match self.text(value)?.to_ascii_lowercase().as_str() {
                "auto" | "true" | "t" | "1" => {}
                "none" | "false" | "f" | "0" => self.config.randomize = false,
                _ => self.config.randomization_window = self.number(Some(value))?,
            }
        }
        if let Some(window) = self.number(self.setting(reader, "randomizationWindow"))? {
            self.config.randomization_window = Some(window);
        }
        self.config.seed =
            self.number(self.setting(reader, "randomizationSeed"))?.unwrap_or(0) as u64;
        let methods = ["none", "blockRandomize", "rollingWindow"];
        let method = self.setting(reader, "readMethod");
        let chosen = self.one_of(method, "blockRandomize or none", &methods)?;
        if let Some(method) = method.filter(|_| chosen == Some(1) && !self.config.randomize) {
            let cause =
                CorpusError::Config("blockRandomize conflicts with randomize = none".into());
            return Err(Error::at(method.place(), cause));
        }
        let action = self.inherited("action").map(|action| self.text(action)).transpose()?;
        self.config.randomize &= chosen != Some(0) && action.as_deref() != Some("write");
        Ok(())
    }

    fn deserializer(&mut self, item: Text<'a>) -> Result<()> {
        let mut block = item.block()?;
        let lacking =
            || item.unexpected("a deserializer with a type, and an input that has a stream");
        let type_name = self.text(block.take("type").ok_or_else(lacking)?)?;
        block.take("module");
        let mut input = block.take("input").ok_or_else(lacking)?.block()?;
        if let Some(frames) = self.number(input.take("maxSequenceSize"))? {
            self.config.max_sequence_size = Some(frames);
        }
        let first =
            input.0.iter().position(|stream| stream.value.is_block()).ok_or_else(lacking)?;
        let first = input.0.remove(first);
        self.stream(StreamConfig::new(first.key, type_name), first.value.block()?)?;
        self.warnings.extend(input.ignored().chain(block.ignored()));
        Ok(())
    }

    fn legacy_streams(&mut self, reader: &mut Block<'a>) -> Result<()> {
        self.config.equal_lengths = true;
        if !self.config.frame_mode && self.config.truncation_length.is_none() {
            let limit = self.number(self.setting(reader, "maxUtteranceLength"))?;
            self.config.max_sequence_size = limit.or(Some(LEGACY_MAX_FRAMES));
        }
        // Features come first, since the first stream is the primary one.
        let kinds = [
            (FEATURES, &["scpFile"][..], "real"),
            (LABELS, &["mlfFile", "mlfFileList"], "category"),
        ];
        for (type_name, files, content) in kinds {
            for name in reader.clone().inner_names() {
                let mut block = reader.merged(name)?;
                if files.iter().any(|key| block.get(key).is_some()) {
                    reader.take(name);
                    self.one_of(
                        block.take("labelType").or(block.take("type")),
                        content,
                        &[content],
                    )?;
                    self.stream(StreamConfig::new(name, type_name), block)?;
                }
            }
        }
        Ok(())
    }

    fn stream(&mut self, mut stream: StreamConfig, mut block: Block<'a>) -> Result<()> {
        stream.dim = self.number(block.take("labelDim").or(block.take("dim")))?;
        stream.scp_file = self.path(block.take("scpFile"))?;
        stream.prefix_path = self.path(block.take("prefixPathInSCP"))?;
        stream.expand_to_utterance = self.flag(block.take("expandToUtterance"))?.unwrap_or(false);
        if let Some(window) = block.take("contextWindow") {
            let text = self.text(window)?;
            let sides =
                text.trim_matches(['(', ')']).split(':').map(|side| side.trim().parse().ok());
            stream.context_window = Some(match sides.collect::<Option<Vec<_>>>().as_deref() {
                Some(&[total]) => ContextWindow::Total(total),
                Some(&[left, right]) => ContextWindow::Sides(left, right),
                _ => return Err(window.unexpected("a number of frames, or left:right")),
            });
        }
        stream.mlf_files.extend(self.path(block.take("mlfFile"))?);
        if stream.mlf_files.is_empty()
            && let Some(list) = block.take("mlfFileList")
        {
            let text = self.text(list)?;
            let has_drive = text.get(1..3).is_some_and(|after| after == ":\\" || after == ":/");
            if text.contains(':') && !has_drive {
                let files = text.trim_matches(['(', ')']).split(':');
                stream.mlf_files = files.map(|file| file.trim().into()).collect();
            } else {
                stream.mlf_file_list = Some(text.into());
            }
        }
        stream.label_mapping_file = self.path(block.take("labelMappingFile"))?;
        stream.phone_boundaries = self.flag(block.take("phoneBoundaries"))?.unwrap_or(false);
        self.config.streams.push(stream);
        self.warnings.extend(block.ignored());
        Ok(())
    }

    /// Consumes a reader setting. CNTK also inherits settings from the enclosing blocks.
    fn setting(&self, reader: &mut Block<'a>, key: &str) -> Option<Text<'a>> {
        reader.take(key);
        self.inherited(key)
    }

    /// The value of `key` in the reader, or in the nearest block around it.
    fn inherited(&self, key: &str) -> Option<Text<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.get(key))
    }

    /// The value without quotes, and with its variables replaced.
    fn text(&self, value: Text<'a>) -> Result<String> {
        let refuse = |why: String| Error::at(value.place(), CorpusError::Config(why));
        let mut text = value.text.to_owned();
        for _ in 0..=MAX_VARIABLES {
            let Some(name) = text.split('$').nth(1).filter(|_| text.matches('$').count() > 1)
            else {
                let unquoted = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
                return Ok(unquoted.unwrap_or(&text).replace('"', ""));
            };
            let given = self.variables.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
            let found = given.map(|(_, value)| *value).or_else(|| Some(self.inherited(name)?.text));
            let found = found
                .ok_or_else(|| refuse(format!("the variable {} has no value", Excerpt(name))))?;
            text = text.replacen(&format!("${name}$"), found, 1);
            if text.len() > MAX_VALUE_BYTES {
                break;
            }
        }
        Err(refuse(format!(
            "its variables refer to themselves, or pass the limit of {MAX_VARIABLES} uses or \
             {MAX_VALUE_BYTES} bytes"
        )))
    }

    fn path(&self, value: Option<Text<'a>>) -> Result<Option<PathBuf>> {
        let text = value.map(|value| self.text(value)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()).map(PathBuf::from))
    }

    fn number(&self, value: Option<Text<'a>>) -> Result<Option<usize>> {
        let parse =
            |value| self.text(value)?.parse().map_err(|_| value.unexpected("a whole number"));
        value.map(parse).transpose()
    }

    fn flag(&self, value: Option<Text<'a>>) -> Result<Option<bool>> {
        let spellings = ["false", "true", "f", "t", "0", "1"];
        Ok(self.one_of(value, "true or false", &spellings)?.map(|position| position % 2 == 1))
    }

    /// The position of the value among `choices`.
    fn one_of(
        &self,
        value: Option<Text<'a>>,
        expected: &'static str,
        choices: &[&str],
    ) -> Result<Option<usize>> {
        let Some(value) = value else { return Ok(None) };
        let text = self.text(value)?;
        let position = choices.iter().position(|choice| choice.eq_ignore_ascii_case(&text));
        position.map(Some).ok_or_else(|| value.unexpected(expected))
    }
}
