//! Signals and threads, as the system sees them.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use crate::shell::{Running, outputs, wait_until};
use crate::support::corpus;

/// Runs the command in the place of a shell that has run `before`, once it has begun its work.
fn start(folder: &Path, before: &str, arguments: &str) -> Running {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("{before}; exec $0 {arguments}"), env!("CARGO_BIN_EXE_trace2pprof")])
        .current_dir(folder);
    let running = Running::start(shell);
    wait_until(|| {
        threads(&running).iter().any(|name| name.starts_with("trace2pprof-rea"))
            || !outputs(folder).is_empty()
    });
    running
}

fn threads(running: &Running) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{}/task", running.child.id())).unwrap().flatten();
    tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok()).collect()
}

#[test]
fn it_ends_by_the_signal_itself_unless_that_was_ignored() {
    let folder = tempfile::tempdir().unwrap();
    for (before, signals, number) in [
        (":", &["TERM"][..], 15),
        ("trap '' HUP INT", &["HUP", "INT", "TERM"], 15),
        ("trap '' TERM", &["TERM", "USR1"], 10),
    ] {
        let running = start(folder.path(), before, "- -o x");
        signals.iter().for_each(|signal| running.signal(signal));
        assert_eq!(running.finish().0.signal(), Some(number), "{before}");
    }
}

#[test]
fn a_signal_leaves_no_temporary_file_even_under_nohup() {
    let inputs = format!("{} ", corpus("planted").display()).repeat(100);
    for _ in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let running =
            start(folder.path(), "trap '' HUP INT", &format!("{inputs} -q -t all --out-dir ."));
        running.signal("TERM");
        assert_eq!(running.finish().0.signal(), Some(15));
        assert!(outputs(&folder).iter().all(|name| name.ends_with(".pb.gz")));
    }
}

#[test]
fn the_environment_cannot_pass_the_cap_on_threads() {
    let folder = tempfile::tempdir().unwrap();
    let count = threads(&start(folder.path(), "export RAYON_NUM_THREADS=2000", "- -o x")).len();
    assert!((512..520).contains(&count), "{count}");
}
