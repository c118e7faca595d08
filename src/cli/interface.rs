//! Checks the commands and their arguments against the snapshot of the release.
//!
//! The snapshot has what `--help` shows, so no hidden flag or alias. Each of its lines is one
//! fact, such as `ctcgraph ids: -o is --output`. `#1` is the first positional argument.

use std::collections::BTreeSet;
use std::{env, fs};

use clap::{Arg, ArgAction, ArgGroup, Command, CommandFactory};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/interface/commands.txt");
const DEFAULTS_TO: &str = " defaults to ";
const REQUIRES: &str = ": requires ";

type Facts = BTreeSet<String>;

fn describe(mut program: Command) -> Facts {
    program.build();
    let mut facts = Facts::new();
    describe_command(program.get_name(), &program, &mut facts);
    facts
}

fn describe_command(path: &str, command: &Command, facts: &mut Facts) {
    facts.insert(path.into());
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    facts.extend(shown.flat_map(describe_arg).map(|of| format!("{path}: {of}")));

    let required_args = command.get_arguments().filter(|arg| arg.is_required_set()).map(spellings);
    let required_groups = command.get_groups().filter(|group| group.is_required_set());
    let members = |group: &ArgGroup| {
        let is_member = |arg: &&Arg| group.get_args().any(|id| id == arg.get_id());
        command.get_arguments().filter(is_member).flat_map(spellings).collect()
    };
    for alternatives in required_args.chain(required_groups.map(members)) {
        facts.insert(format!("{path}{REQUIRES}{}", alternatives.join(" or ")));
    }

    for child in command.get_subcommands().filter(|child| child.get_name() != "help") {
        for name in child.get_visible_aliases().chain([child.get_name()]) {
            describe_command(&format!("{path} {name}"), child, facts);
        }
    }
}

fn describe_arg(arg: &Arg) -> Vec<String> {
    let mut facts = Vec::new();
    if arg.get_action().takes_values() {
        facts.push("takes a value".to_owned());
        let values = arg.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
        facts.extend(values.map(|value| format!("takes {}", value.get_name())));
        let defaults = arg.get_default_values().iter();
        facts.extend(defaults.map(|value| format!("defaults to {}", value.display())));
    }
    let count = arg.get_num_args().expect("the command is built");
    let abilities = [
        (count.min_values() == 0, "needs no value"),
        (count.max_values() > 1, "takes several values"),
        (arg.is_allow_negative_numbers_set(), "takes negative numbers"),
        (matches!(arg.get_action(), ArgAction::Append | ArgAction::Count), "may be repeated"),
    ];
    facts.extend(abilities.into_iter().filter(|&(has, _)| has).map(|(_, fact)| fact.to_owned()));

    let names = spellings(arg);
    let mut lines = Vec::new();
    for name in &names {
        lines.extend(facts.iter().map(|fact| format!("{name} {fact}")));
        lines.extend(names.iter().filter(|&other| other < name).map(|o| format!("{name} is {o}")));
    }
    lines
}

fn spellings(arg: &Arg) -> Vec<String> {
    let longs = arg.get_long().into_iter().chain(arg.get_visible_aliases().unwrap_or_default());
    let shorts =
        arg.get_short().into_iter().chain(arg.get_visible_short_aliases().unwrap_or_default());
    (longs.map(|long| format!("--{long}")))
        .chain(shorts.map(|short| format!("-{short}")))
        .chain(arg.get_index().map(|index| format!("#{index}")))
        .collect()
}

/// The changes that would break a script written against `released`.
fn breaks(released: &Facts, current: &Facts) -> Vec<String> {
    let is_lost = |fact: &&String| match fact.split_once(DEFAULTS_TO) {
        // With no default the command chooses, and its own tests check for the old result.
        Some((arg, _)) => current.iter().any(|now| now.starts_with(&format!("{arg}{DEFAULTS_TO}"))),
        None => requirement(fact).is_none(),
    };
    let is_new_demand = |fact: &&String| {
        requirement(fact).is_some_and(|(command, alternatives)| {
            let mut earlier = released.iter().filter_map(|fact| requirement(fact));
            released.contains(command)
                && !earlier.any(|(of, old)| of == command && old.is_subset(&alternatives))
        })
    };
    let lost = released.difference(current).filter(is_lost).map(|fact| format!("lost: {fact}"));
    lost.chain(current.iter().filter(is_new_demand).map(|fact| format!("new: {fact}"))).collect()
}

/// A command, and the arguments of which it needs one.
fn requirement(fact: &str) -> Option<(&str, BTreeSet<&str>)> {
    let (command, alternatives) = fact.split_once(REQUIRES)?;
    Some((command, alternatives.split(" or ").collect()))
}

/// `CTCGRAPH_NEW_SNAPSHOT=1` first writes the snapshot of a new release.
#[test]
fn every_released_command_line_is_accepted() {
    let current = describe(super::Command::command());
    if env::var_os("CTCGRAPH_NEW_SNAPSHOT").is_some() {
        let lines: String = current.iter().flat_map(|fact| [fact, "\n"]).collect();
        fs::write(SNAPSHOT, lines).unwrap();
    }
    let released = fs::read_to_string(SNAPSHOT).unwrap().lines().map(String::from).collect();
    assert_eq!(breaks(&released, &current), [""; 0]);
}

type Change = fn(Command) -> Command;

/// What `change` to the command `run` breaks.
fn breaks_of(change: Change) -> Vec<String> {
    let run = Command::new("run")
        .arg(Arg::new("input").required(true))
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue))
        .arg(Arg::new("mode").long("mode").short('m').value_parser(["a", "b"]).default_value("a"));
    let program = |run| describe(Command::new("p").subcommand(run));
    breaks(&program(run.clone()), &program(change(run)))
}

#[test]
fn planted_breaks_are_found() {
    let cases: [(Change, &str); 9] = [
        (|run| run.name("go"), "lost: p run"),
        (|run| run.mut_arg("mode", |a| a.long("kind")), "lost: p run: --mode takes a value"),
        (|run| run.mut_arg("mode", |a| a.short('k')), "lost: p run: -m is --mode"),
        (|run| run.mut_arg("mode", |a| a.value_parser(["a"])), "lost: p run: --mode takes b"),
        (|run| run.mut_arg("mode", |a| a.default_value("b")), "lost: p run: --mode defaults to a"),
        (|run| run.mut_arg("input", |a| a.long("input")), "lost: p run: #1 takes a value"),
        (
            |run| run.mut_arg("json", |a| a.action(ArgAction::Set)),
            "lost: p run: --json needs no value",
        ),
        (|run| run.arg(Arg::new("x").long("x").required(true)), "new: p run: requires --x"),
        (
            |run| run.group(ArgGroup::new("one").args(["json", "mode"]).required(true)),
            "new: p run: requires --json or --mode or -m",
        ),
    ];
    for (change, expected) in cases {
        let found = breaks_of(change);
        assert!(found.iter().any(|line| line == expected), "{expected} is not among {found:?}");
    }
}

#[test]
fn additions_break_nothing() {
    let changes: [Change; 7] = [
        |run| run.arg(Arg::new("x").long("x")),
        |run| run.subcommand(Command::new("new").arg(Arg::new("x").required(true))),
        |run| run.name("go").visible_alias("run"),
        |run| run.mut_arg("mode", |a| a.long("kind").visible_alias("mode")),
        |run| run.mut_arg("mode", |a| a.value_parser(["a", "b", "c"])),
        |run| run.mut_arg("mode", |a| a.default_value(None)),
        |run| run.mut_arg("input", |a| a.required(false)),
    ];
    for change in changes {
        assert_eq!(breaks_of(change), [""; 0]);
    }
}
