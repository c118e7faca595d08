use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

use super::Console;
use super::units::{self, Units, symbols};
use crate::formats::{to_dot, to_svg};
use crate::pipeline::Job;
use crate::{Result, Topology};

/// Draw the training graph of one text
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph draw --tokens tokens.txt SEE -o see.svg")]
pub(super) struct Args {
    /// The text itself
    text: String,

    /// The picture: a .svg file, a .dot file for Graphviz, or - to print SVG
    #[arg(short, long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(Picture::new))]
    output: Picture,

    /// The CTC topology
    #[arg(long, value_enum, default_value_t)]
    topology: Topology,

    #[command(flatten)]
    units: Units,
}

#[derive(Clone)]
enum Picture {
    Svg(PathBuf),
    Dot(PathBuf),
}

impl Picture {
    fn new(path: PathBuf) -> Result<Self, &'static str> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => Ok(Self::Svg(path)),
            Some("dot" | "gv") => Ok(Self::Dot(path)),
            _ if path.as_os_str() == "-" => Ok(Self::Svg(path)),
            _ => Err("the name must end in .svg or .dot"),
        }
    }
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let compiler = units::compiler(&self.units, console)?.topology(self.topology);
        let (ids, unknowns) = compiler.encode(&[self.text])?;
        if !unknowns.is_empty() {
            console.warn(unknowns);
        }
        let fsa = compiler.compile(&ids)?.get(0)?;
        let (tokens, words) = symbols(&compiler);
        let (input, output) = (Some(&tokens), words.as_ref().or(Some(&tokens)));
        let (path, picture) = match self.output {
            Picture::Svg(path) => (path, to_svg(&fsa, input, output)?),
            Picture::Dot(path) => (path, to_dot(&fsa, input, output)?),
        };
        job.write(path, |out| out.write_all(picture.as_bytes()))
    }
}
