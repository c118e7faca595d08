//! Help, bad usage, pictures and devices.

use crate::common::{Ran, say_skipped};
use crate::{PROGRAM, scratch};

#[test]
fn every_command_shows_an_example() {
    let dir = scratch();
    let help = dir.ctcgraph("--help").clean();
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let commands: Vec<_> = listed
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|&name| !name.is_empty() && name != "help")
        .collect();
    assert!(commands.contains(&"compile"));
    for command in commands {
        let help = dir.ctcgraph(&format!("{command} --help")).clean();
        assert!(help.contains(&format!("\n  ctcgraph {command} ")), "{help}");
    }
}

#[test]
fn bash_completes_commands_and_their_values() {
    let dir = scratch();
    let script = dir.ctcgraph("completions bash").clean();
    let complete = |words: &[&str]| {
        let (last, before) = (words[words.len() - 1], words[words.len() - 2]);
        let (line, index) = (words.join(" "), words.len() - 1);
        let call =
            format!("COMP_WORDS=({line}); COMP_CWORD={index}; _ctcgraph ctcgraph {last} {before}");
        dir.write("complete.sh", format!("{script}\n{call}; echo \"${{COMPREPLY[@]}}\""));
        dir.run("bash", "complete.sh").clean()
    };
    assert_eq!(complete(&["ctcgraph", "al"]), "align\n");
    assert_eq!(complete(&["ctcgraph", "compile", "--topology", "m"]), "modified minimal\n");
}

#[test]
fn bad_usage_has_status_2() {
    for (args, mention) in [
        ("compile text", "--tokens"),
        ("compile --tokens tokens.txt text --format fst", "--output"),
        ("compile --tokens tokens.txt text --device gpu", "cuda:N"),
        ("ids --tokens tokens.txt text --encoding klingon", "encoding"),
        ("ids --tokens tokens.txt text --level 0", "from 1"),
        ("draw --tokens tokens.txt A -o a.png", ".svg"),
    ] {
        let ran = scratch().ctcgraph(args);
        assert!(ran.status == Some(2) && ran.stderr.contains(mention), "{ran:?}");
    }
}

#[test]
fn draw_writes_what_the_extension_says() {
    let dir = scratch();
    dir.ctcgraph("draw --tokens tokens.txt A? -o a.dot").warns(&["`?`"]);
    assert!(dir.read("a.dot").contains("1 -> 3 [label=\"<unk>:<unk>\"]"));
    dir.ctcgraph("draw --tokens @/speech/tokens.txt SEE -o see.svg").clean();
    assert_eq!(
        dir.read("see.svg"),
        include_str!("../../docs/see.svg"),
        "the README's picture is stale"
    );
}

#[test]
fn cuda_without_a_gpu_says_why_in_one_line() {
    if ctcgraph::gpus().is_ok() {
        return say_skipped("this machine has a GPU");
    }
    let dir = scratch();
    dir.write("text", "a A\n");
    let ran = dir.ctcgraph("compile --tokens tokens.txt text --device cuda");
    assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("", 1));
    ran.fails(&["CUDA is not usable: "]);
    assert!(dir.ctcgraph("devices").clean().contains("\ncuda\tCUDA is not usable: "));
    assert!(dir.ctcgraph("devices --json").clean().starts_with(r#"{"device":"cpu","threads":"#));
}

#[test]
#[ignore = "needs the stand-in driver"]
fn cuda_prints_what_the_cpu_prints() {
    let dir = scratch();
    let compile = "compile --tokens @/speech/tokens.txt @/librivox/text --device";
    let [cpu, cuda] =
        ["cpu", "cuda:1"].map(|device| dir.ctcgraph(&format!("{compile} {device}")).clean());
    assert_eq!(cuda, cpu);
    assert!(dir.ctcgraph("devices").clean().contains("\ncuda:1\tstand-in"));
    for (variable, value, message) in [
        ("STAND_IN_GPUS", "0", "finds no GPU"),
        ("STAND_IN_ERROR", "34", "no NVIDIA driver"),
        ("STAND_IN_ERROR", "803", "(error 803)"),
        ("STAND_IN_VERSION", "11060", "offers CUDA 11.6"),
    ] {
        let mut failing = dir.command(PROGRAM, &format!("{compile} cuda"));
        Ran::from(failing.env(variable, value).output().unwrap()).fails(&[message]);
    }
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_toolkits_stub_library_is_named_as_the_cause() {
    let dir = scratch();
    // Any library that is not the driver will do for the stub.
    let libraries = std::fs::read_to_string("/proc/self/maps").unwrap();
    let stub = libraries.split_whitespace().find(|path| path.contains("/libc.so")).unwrap();
    std::fs::copy(stub, dir.path("libcuda.so")).unwrap();
    let search =
        format!("{}:{}", dir.path("").display(), std::env::var("LD_LIBRARY_PATH").unwrap());
    let compile = "compile --tokens @/speech/tokens.txt @/librivox/text --device cuda";
    let ran = dir.command(PROGRAM, compile).env("LD_LIBRARY_PATH", search).output().unwrap();
    Ran::from(ran).fails(&["a toolkit's stub", "LD_LIBRARY_PATH"]);
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let decode = "decode --tokens tokens.txt --emissions scores";
    for (command, flag) in [
        (decode, "--case lower"),
        (decode, "--on-oov skip"),
        (decode, "--special-tokens"),
        (decode, "--delimiter-at after"),
        (decode, "--level 2"),
        (decode, "--errors errors"),
        (decode, "--compare exact"),
        (decode, "--overwrite"),
        ("hlg --tokens tokens.txt -o graph", "--oov A"),
        ("segment --tokens tokens.txt text --emissions scores", "--punctuation keep"),
        ("text text", "--scp-dialect htk"),
        ("feats feats", "--level 1"),
        ("lang char --text text -o lang", "--encoding gbk"),
        ("lang bpe --bpe bpe.model --words words -o lang", "--level 2"),
    ] {
        let ran = scratch().ctcgraph(&format!("{command} {flag}"));
        assert!(
            ran.status == Some(2) && ran.stderr.contains(flag.split(' ').next().unwrap()),
            "{ran:?}"
        );
    }
}
