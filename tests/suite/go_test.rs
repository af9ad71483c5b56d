//! `--go-test` under a real `go test`, on the packages in `tests/go/packages`. Run these with
//! `cargo test -- --ignored`.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use crate::live_go::{go, toolchains};
use crate::shell::{Running, outputs, run};
use crate::support::corpus;

const OURS: &str = env!("CARGO_BIN_EXE_trace2pprof");

/// Whether it passed, and all that it printed, with single spaces.
fn go_test(toolchain: &Path, ours: &str, arguments: &str) -> (bool, String) {
    let mut command = go(toolchain);
    command.args(["test", "-exec", &format!("{OURS} --go-test {ours}")]);
    command.args(arguments.split(' ')).current_dir(corpus("../tests/go/packages"));
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn newest() -> std::path::PathBuf {
    toolchains().pop().unwrap()
}

#[test]
#[ignore = "needs Go"]
fn a_clean_package_passes_and_prints_nothing_more() {
    for toolchain in toolchains() {
        for flags in ["-count=2", "-bench=. -benchtime=1000x"] {
            let (has_passed, text) =
                go_test(&toolchain, "", &format!("{flags} -v ./clean ./allowed"));
            assert!(
                has_passed && !text.contains("trace2pprof") && !text.contains("leak"),
                "{text}"
            );
        }
    }
}

#[test]
#[ignore = "needs Go"]
fn each_leak_is_told_with_its_test_and_fails_the_package() {
    for toolchain in toolchains() {
        let (has_passed, text) = go_test(&toolchain, "", "./leaks");
        assert!(!has_passed && text.matches("CRITICAL leak").count() == 4, "{text}");
        for (test, function) in [
            ("TestSend", "leaks.fetch"),
            ("TestPool", "leaks.work"),
            ("TestTicker", "leaks.tick"),
            ("TestServer", "http.(*Server).Serve"),
        ] {
            let words = format!("leaks.{test} leaves 1 goroutine behind: {function} is still");
            assert!(text.contains(&words), "{words}: {text}");
        }
        assert!(!text.contains("$ trace2pprof"), "{text}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_pattern_allows_only_its_own_goroutines() {
    let allow = "--allow leaks.startPool --allow httptest.* --allow tick";
    let (has_passed, text) = go_test(&newest(), allow, "./leaks");
    assert!(
        !has_passed && text.matches("CRITICAL").count() == 1 && text.contains("fetch"),
        "{text}"
    );
}

#[test]
#[ignore = "needs Go"]
fn a_timeout_is_explained_in_place_of_the_dump() {
    for toolchain in toolchains() {
        let (has_passed, text) = go_test(&toolchain, "", "-timeout=1500ms ./hangs");
        assert!(!has_passed && text.contains("panic: test timed out after 1.5s"), "{text}");
        assert!(text.contains("1. CRITICAL stuck, in hangs.TestTransfer"), "{text}");
        assert!(text.contains("hangs.transfer is blocked on a lock"), "{text}");
        assert!(!text.contains("suspect hangs.abandon") && !text.contains("[running]"), "{text}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_package_that_fails_has_its_trace_and_page_kept() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own.out");
    let keep = format!("--out-dir {}", folder.path().display());
    assert!(go_test(&newest(), &keep, &format!("-o /dev/null -trace={} ./clean", own.display())).0);
    let (_, text) = go_test(&newest(), &keep, "-json -run=Send ./leaks");
    assert!(text.contains("$ trace2pprof") && text.contains(r#""Action":"fail""#), "{text}");
    assert_eq!(outputs(&folder), ["leaks.html", "leaks.trace"]);
    let again = run(&folder, "leaks.trace --fail-on critical --format json");
    assert_eq!(again.json()["findings"][0]["test"], "example.com/packages/leaks.TestSend");
    assert_eq!(run(&folder, "own.out --fail-on critical").code, 0);
}

#[test]
#[ignore = "needs Go"]
fn tests_with_a_trace_of_their_own_pass_unjudged() {
    for toolchain in toolchains() {
        let (has_passed, text) = go_test(&toolchain, "", "-v ./traces ./profiles");
        assert!(has_passed && text.matches("could not judge").count() == 2, "{text}");
    }
}

#[test]
#[ignore = "needs Go"]
fn the_binary_has_its_arguments_signals_and_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("ends.test");
    let mut build = go(&newest());
    build.args(["test", "-c", "-o"]).arg(&binary).current_dir(corpus("../tests/go/packages/ends"));
    assert!(build.status().unwrap().success());
    let command = |test: &str| {
        let mut command = Command::new(OURS);
        command.arg("--go-test").arg(&binary).arg(format!("-test.run={test}"));
        command.env("TMPDIR", folder.path());
        command
    };
    for (test, code, is_judged) in [("Fails", 1, true), ("Panics", 2, false), ("Exits", 7, false)] {
        let output = command(test).output().unwrap();
        let says_so = String::from_utf8_lossy(&output.stderr).contains("could not judge");
        assert_eq!((output.status.code(), says_so), (Some(code), !is_judged), "{output:?}");
    }
    let words = ["--", "--help", "", "-pprof=x", "--"];
    let output = command("Arguments").args(words).output().unwrap();
    assert_eq!(output.stdout, b"[\"--help\" \"\" \"-pprof=x\" \"--\"]\nPASS\n");

    let running = Running::start(command("Signal"));
    running.line_with("waiting");
    running.signal("HUP");
    running.line_with("got hangup");
    running.signal("TERM");
    assert_eq!(running.finish().0.signal(), Some(15));
    assert_eq!(outputs(&folder), ["ends.test"]);
}
