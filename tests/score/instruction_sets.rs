//! This program's other tests, run again on each instruction set.

use std::env;
use std::process::Command;

use fearless_simd::Level;

use crate::common::{Ran, Scratch, say_skipped};

const VARIABLE: &str = "CTCGRAPH_SIMD";

/// The tests that are not run again: these, the commands, and all but two of the slowest.
const LEFT_OUT: [&str; 5] = [
    "instruction_sets::",
    "commands::",
    "accuracy::noise_is_accurate",
    "accuracy::logits_spread_over_300_are_accurate",
    "accuracy::a_chain_with_checkpoints",
];

/// Those of this machine, from the plainest to the one that is picked by default.
fn available() -> Vec<&'static str> {
    let level = Level::new();
    let sets = [
        #[cfg(target_arch = "aarch64")]
        ("neon", level.as_neon().is_some()),
        #[cfg(target_arch = "x86_64")]
        ("sse2", level.as_sse2().is_some()),
        #[cfg(target_arch = "x86_64")]
        ("sse4.2", level.as_sse4_2().is_some()),
        #[cfg(target_arch = "x86_64")]
        ("avx2", level.as_avx2().is_some()),
        #[cfg(target_arch = "x86_64")]
        ("avx512", level.as_avx512().is_some()),
    ];
    sets.into_iter().filter_map(|(name, is_there)| is_there.then_some(name)).collect()
}

fn run_tests_on(set: &str) {
    if !available().contains(&set) {
        return say_skipped(&format!("this machine has no {set}"));
    }
    if available().last() == Some(&set) && env::var_os(VARIABLE).is_none() {
        return say_skipped(&format!("the other tests run on {set} already"));
    }
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.env(VARIABLE, set).args(LEFT_OUT.iter().flat_map(|name| ["--skip", name]));
    let ran = Ran::from(tests.output().unwrap());
    assert!(ran.status == Some(0), "{}{}", ran.stdout, ran.stderr);
    assert!(ran.stdout.contains("chains_equal_the_reference_in_both_kernels ... ok"), "{ran:?}");
}

#[cfg(target_arch = "aarch64")]
#[test]
fn neon() {
    run_tests_on("neon");
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::run_tests_on;

    #[test]
    fn sse2() {
        run_tests_on("sse2");
    }

    #[test]
    fn sse4_2() {
        run_tests_on("sse4.2");
    }

    #[test]
    fn avx2() {
        run_tests_on("avx2");
    }

    #[test]
    fn avx512() {
        run_tests_on("avx512");
    }
}

fn score_speech(command: &str, set: &str) -> Ran {
    let arguments = format!(
        "{command} --tokens @/speech/tokens.txt --delimiter | --delimiter-at after @/speech/text \
         --emissions @/speech --logits"
    );
    let scratch = Scratch::new();
    let mut command = scratch.command(env!("CARGO_BIN_EXE_ctcgraph"), &arguments);
    command.env(VARIABLE, set).output().unwrap().into()
}

/// Wider vectors sum a softmax in another order, which shows in the last digits.
#[test]
fn the_variable_picks_the_instructions() {
    if !available().contains(&"avx2") {
        return say_skipped("this machine has no avx2");
    }
    for command in ["loss", "align"] {
        let on = |set| score_speech(command, set).clean();
        assert_ne!(on("sse2"), on("avx2"));
        assert_eq!(on(""), on(available().last().unwrap()));
    }
}

#[test]
fn an_unknown_instruction_set_is_an_error() {
    let names = available().join(", ");
    let message = format!("error: {VARIABLE} is \"mmx\", but this machine has only {names}\n");
    for command in ["loss", "align"] {
        let ran = score_speech(command, "mmx");
        assert!(ran.status == Some(1) && ran.stderr == message, "{ran:?}");
    }
}
