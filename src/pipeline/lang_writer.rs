//! Writing a lang directory.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::Job;
use crate::lang::{L, L_DISAMBIG, LEXICON, LEXICON_DISAMBIG, Lang, TOKENS, WORDS, l_format};
use crate::{Result, SymbolTable};

impl Lang {
    /// Writes both tables, both lexicons, and L and L_disambig as OpenFst text. All six appear, or
    /// none; other files in the directory stay.
    ///
    /// # Errors
    /// Fails if L cannot be built, or as [`Job::commit`] does.
    pub fn write(&self, directory: impl AsRef<Path>) -> Result<()> {
        let job = Job::new("lang");
        self.write_in(&job, directory.as_ref()).and_then(|()| job.commit())
    }

    /// As [`write`](Self::write), as a part of `job`. A `lexicon.txt` or a `words.txt` that is there
    /// and says the same stays as it is, since icefall keeps its inputs in the directory.
    ///
    /// # Errors
    /// Fails if L cannot be built, or a file cannot be written.
    pub(crate) fn write_in(&self, job: &Job, path: &Path) -> Result<()> {
        let directory = job.directory(path)?;
        let write = |name: &str, write: &dyn Fn(&mut dyn Write) -> Result<()>| {
            match name {
                LEXICON if self.has_lexicon_at(&path.join(name)) => directory.keep(name),
                WORDS if self.has_words_at(&path.join(name)) => directory.keep(name),
                _ => drop(directory.write_named(name, write)?),
            }
            Result::<()>::Ok(())
        };
        let plain = || {
            write(TOKENS, &|out| Ok(self.vocabulary().tokens().write(out)?))?;
            write(LEXICON, &|out| Ok(self.lexicon().write(out)?))?;
            write(WORDS, &|out| Ok(self.vocabulary().words().write(out)?))?;
            write(L, &|out| l_format().write(&self.l()?, out))
        };
        let disambiguated = || {
            write(LEXICON_DISAMBIG, &|out| self.write_lexicon_disambig(out))?;
            write(L_DISAMBIG, &|out| l_format().write(&self.l_disambig()?, out))
        };
        let (plain, disambiguated) = rayon::join(plain, disambiguated);
        plain.and(disambiguated)?;
        directory.close();
        Ok(())
    }

    fn has_lexicon_at(&self, path: &Path) -> bool {
        let text = fs::read_to_string(path).unwrap_or_default();
        let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.filter(|line| !line.is_empty()).eq(self.lexicon().iter().map(ToString::to_string))
    }

    fn has_words_at(&self, path: &Path) -> bool {
        SymbolTable::is_stored_at(self.vocabulary().words(), path)
    }
}
