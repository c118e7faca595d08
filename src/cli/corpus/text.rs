use std::path::PathBuf;

use super::Console;
use crate::cli::{NO_SCRIPT, refused};
use crate::corpus::{ReadOptions, Transcripts};
use crate::pipeline::Job;
use crate::{Error, Place, Result, TextError};

/// The number of transcripts between progress reports.
const STEP: usize = 4096;

/// Print transcripts as Kaldi text: `key word word ...`
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph text words.mlf --encoding gbk -o text
  ctcgraph text aligned.mlf --level 2 --json")]
#[command(mut_arg("scp_dialect", |arg| refused(arg, NO_SCRIPT)))]
pub(in crate::cli) struct Args {
    /// Kaldi `text`, an HTK MLF, a JSON manifest, a .lab file or a folder of them
    transcripts: PathBuf,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, and labels of name, start, end (in 100 ns) and
    /// score
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: ReadOptions,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let mut transcripts = Transcripts::open(&self.transcripts, &self.options)?;
        let mut output = job.file(&self.output)?;
        let mut done = 0;
        while let Some(transcript) = transcripts.next().transpose()? {
            output.write_with(|out| match self.json {
                true => transcript.write_json(out),
                false => transcript.write_text(out),
            })?;
            done += 1;
            if done % STEP == 0 {
                let printed = self.output.as_os_str() == "-";
                console.progress(
                    format_args!("{done} utterances"),
                    transcripts.progress(),
                    printed,
                );
            }
        }
        if done == 0 {
            return Err(Error::at(Place::file(self.transcripts), TextError::Empty("transcripts")));
        }
        transcripts.warning().into_iter().for_each(|warning| console.warn(warning));
        output.close()
    }
}
