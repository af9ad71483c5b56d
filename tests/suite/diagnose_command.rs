//! `--diagnose` and `--fail-on`, as a shell sees them.

use crate::shell::{command, outputs, run};
use crate::support::corpus;

#[test]
fn json_has_the_promised_fields() {
    let json = run(corpus("planted"), "shop.trace --diagnose --format json").json();
    for path in [
        "/duration_ns",
        "/findings/0/harm_ns",
        "/findings/0/from_ns",
        "/findings/0/to_ns",
        "/findings/0/stacks/0/goroutines",
        "/findings/0/stacks/0/stack/0/line",
        "/requests/0/count",
        "/requests/0/unfinished",
        "/requests/0/p50_ns",
        "/requests/0/p99_ns",
        "/requests/0/max_ns",
        "/requests/0/causes/0/total_ns",
        "/runtime/gomaxprocs",
        "/runtime/gc_cycles",
    ] {
        assert!(json.pointer(path).is_some_and(|value| value.is_u64()), "{path}");
    }
    let first = &json["findings"][0];
    let words = [&first["kind"], &first["severity"], &first["stacks"][0]["role"]];
    assert_eq!(words, ["lock", "warning", "cause"]);
    assert_eq!(json["traces"][0]["name"], "shop.trace");
}

#[test]
fn each_suggested_command_runs_and_shows_its_cause() {
    let all = run(corpus(""), "faults planted go1.21 work --diagnose --format json");
    let mut count = 0;
    for line in all.text().lines() {
        let json: serde_json::Value = serde_json::from_str(line).unwrap();
        for (rank, finding) in json["findings"].as_array().unwrap().iter().enumerate() {
            let is_fault = finding["severity"] != "info";
            if rank > 0 && !is_fault {
                break;
            }
            let words = shlex::split(finding["command"].as_str().unwrap()).unwrap();
            let more = command(&corpus(""), "").args(&words[1..]).output().unwrap();
            let text = String::from_utf8(more.stdout).unwrap();
            assert!(more.status.success() && text.contains("TOTAL"), "{words:?}: {text}");
            let mut places = finding["stacks"].as_array().unwrap().iter();
            let is_shown = |party: &serde_json::Value| {
                let function = party["location"]["function"].as_str().unwrap();
                text.contains(function.rsplit('/').next().unwrap())
            };
            assert!(!is_fault || places.any(is_shown), "{words:?}: {text}");
            count += u32::from(is_fault);
        }
    }
    assert!(count > 40, "{count}");
}

#[test]
fn fail_on_exits_with_3_at_its_severity() {
    for (arguments, code) in [
        ("abandoned.trace --fail-on critical", 3),
        ("abandoned.trace --fail-on warning", 3),
        ("hog.trace --fail-on critical", 0),
        ("hog.trace --fail-on warning", 3),
        ("calm.trace --fail-on warning", 0),
        ("calm.trace abandoned.trace --fail-on critical", 3),
        ("missing.trace abandoned.trace --fail-on critical", 3),
        ("missing.trace calm.trace --fail-on critical", 1),
        ("abandoned.trace --fail-on critical --request nosuch", 1),
        ("abandoned.trace --fail-on critical --from 100s", 1),
        ("calm.trace --diagnose --blame", 2),
        ("calm.trace --diagnose --format svg", 2),
    ] {
        assert_eq!(run(corpus("faults"), arguments).code, code, "{arguments}");
    }
}

#[test]
fn several_traces_are_ranked_and_each_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = "calm.trace hog.trace send-lock.trace --diagnose --out-dir";
    let ranked = run(corpus("faults"), &format!("{arguments} {}", folder.path().display()));
    let starts: Vec<_> = ranked
        .text()
        .lines()
        .take_while(|line| !line.is_empty())
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(starts, ["critical", "warning", "ok"]);
    let names = ["calm", "hog", "send-lock"].map(|name| format!("{name}.diagnosis.txt"));
    assert_eq!(outputs(&folder), names);
}

#[test]
fn a_redirected_stdout_still_gets_pprof() {
    assert_eq!(run(corpus("faults"), "hog.trace").stdout[..2], [0x1f, 0x8b]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_finding_s_command_runs_for_a_file_with_any_bytes_in_its_name() {
    use std::os::unix::ffi::OsStrExt;
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_trace2pprof"));
    for name in [&b"red\x1b[31m it's"[..], b"two\nlines", b"latin \xe9"] {
        let folder = tempfile::tempdir().unwrap();
        let name = std::ffi::OsStr::from_bytes(name);
        std::fs::write(folder.path().join(name), crate::support::read("planted/convoy.trace"))
            .unwrap();
        let mut diagnose = crate::shell::command(folder.path(), "--diagnose --format json");
        let json: serde_json::Value =
            serde_json::from_slice(&diagnose.arg(name).output().unwrap().stdout).unwrap();
        let command = json["findings"][0]["command"].as_str().unwrap();
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", command]).env("PATH", binary.parent().unwrap()).current_dir(&folder);
        assert!(
            !command.contains(char::is_control) && shell.output().unwrap().status.success(),
            "{command}"
        );
    }
}
