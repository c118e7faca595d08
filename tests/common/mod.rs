//! What the test programs share.
#![allow(dead_code, unreachable_pub, reason = "each program uses a part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use ctcgraph::{Fsa, Label, Result, Side, Topology, algo};
use rustfst::prelude::{ILabelCompare, LogWeight, VectorFst, tr_sort};
use tempfile::TempDir;

pub const TOPOLOGIES: [Topology; 4] =
    [Topology::Standard, Topology::Modified, Topology::Compact, Topology::Minimal];

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: impl AsRef<Path>) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A file of the data that may not be copied into this repository, if it lies beside it.
///
/// With `CTCGRAPH_STRICT=1` it must lie there.
#[track_caller]
pub fn outside_data(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name);
    if !path.exists() {
        let why = format!("../shared/data/{name} is not there");
        let is_strict = std::env::var_os("CTCGRAPH_STRICT").is_some_and(|value| value == "1");
        assert!(!is_strict, "{why}, and CTCGRAPH_STRICT=1 allows no skip");
        say_skipped(&why);
    }
    path.exists().then_some(path)
}

/// Goes around the harness, which hides what a passing test prints.
pub fn say_skipped(why: &str) {
    use std::io::Write;
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}

/// Tokens from `0..classes`, none of them `blank`.
pub fn random_target(
    rng: &mut fastrand::Rng,
    len: usize,
    classes: Label,
    blank: Label,
) -> Vec<Label> {
    (0..len).map(|_| (blank + rng.u32(1..classes)) % classes).collect()
}

/// Our operations, without their arc maps.
pub trait Unmapped {
    fn connect(&self) -> Result<Fsa>;
    fn arc_sort(&self, side: Side) -> Result<Fsa>;
    fn invert(&self) -> Result<Fsa>;
    fn top_sort(&self) -> Result<Fsa>;
}

impl Unmapped for Fsa {
    fn connect(&self) -> Result<Fsa> {
        Ok(algo::connect(self)?.fsa)
    }

    fn arc_sort(&self, side: Side) -> Result<Fsa> {
        Ok(algo::arc_sort(self, side)?.fsa)
    }

    fn invert(&self) -> Result<Fsa> {
        Ok(algo::invert(self).fsa)
    }

    fn top_sort(&self) -> Result<Fsa> {
        Ok(algo::top_sort(self)?.fsa)
    }
}

/// Composition by rustfst, as an oracle that shares no code with ours.
pub fn rustfst_compose(left: &Fsa, right: &Fsa) -> Fsa {
    let [left, mut right] = [left, right].map(|fsa| fsa.to_rustfst::<LogWeight>().unwrap());
    tr_sort(&mut right, ILabelCompare {});
    let composed: VectorFst<_> = rustfst::algorithms::compose::compose(left, right).unwrap();
    Fsa::from_rustfst(&composed).unwrap()
}

/// A temporary directory in which programs are run.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names in the directory `name`, less its record of what has been written.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| name != ".ctcgraph.json");
        names.sort();
        names
    }

    /// `program` with `args`, which are split at spaces. `@` stands for the fixtures.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        let expand = |arg: &str| arg.strip_prefix("@/").map_or(arg.into(), fixture);
        command.args(args.split_whitespace().map(expand)).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, args: &str) -> Ran {
        match self.command(program, args).output() {
            Ok(output) => output.into(),
            Err(error) => panic!("{program}: {error}; scripts/test installs what the tests need"),
        }
    }
}

/// What a program did.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    /// The output of a run that succeeded without a warning.
    #[track_caller]
    pub fn clean(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// The output of a run that succeeded, with each of `parts` in its warnings.
    #[track_caller]
    pub fn warns(self, parts: &[&str]) -> String {
        assert!(
            self.status == Some(0) && parts.iter().all(|p| self.stderr.contains(p)),
            "{self:?}"
        );
        self.stdout
    }

    /// Checks for an error of one line with each of `parts`. Its status is 1, or 2 for a needless flag.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) {
        let error = self.stderr.lines().last().unwrap_or_default();
        assert!(
            self.status == Some(1 + i32::from(error.contains(" no effect without ")))
                && error.starts_with("error: "),
            "{self:?}"
        );
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    }
}
