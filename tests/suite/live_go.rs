//! A real Go server as the target. `TRACE2PPROF_GO` lists toolchains as `PATH` does, the newest
//! last. Run these with `cargo test -- --ignored`.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::shell::{Running, command, get, outputs, run, serve, wait_until};
use crate::support::{corpus, pprof};

pub struct Go {
    toolchain: PathBuf,
    pub folder: tempfile::TempDir,
}

pub fn go(toolchain: &Path) -> Command {
    let mut go = Command::new(toolchain);
    go.env("GOTOOLCHAIN", "local").env("CGO_ENABLED", "0");
    go
}

pub fn toolchains() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("TRACE2PPROF_GO").unwrap()).collect()
}

fn each_go(test: impl Fn(&Go)) {
    with_each(toolchains(), test)
}

fn with_each(toolchains: impl IntoIterator<Item = PathBuf>, test: impl Fn(&Go)) {
    for toolchain in toolchains {
        let (folder, source) = (tempfile::tempdir().unwrap(), corpus("../tests/go/server.go"));
        assert!(
            go(&toolchain)
                .args(["build", "-o", "server.out"])
                .arg(source)
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        test(&Go { toolchain, folder });
    }
}

impl Go {
    /// The server, and its address.
    pub fn start(&self, flags: &str) -> (Running, String) {
        let mut command = Command::new(self.folder.path().join("server.out"));
        command.args(flags.split_whitespace()).current_dir(&self.folder);
        let server = Running::start(command);
        let address = server.line_with("://").split("://").nth(1).unwrap().to_owned();
        (server, address)
    }

    pub fn ours(&self, arguments: &str) -> Running {
        Running::start(command(self.folder.path(), arguments))
    }
}

pub fn await_tracing(address: &str, is_on: bool) {
    wait_until(|| get(address, "/tracing").1 == is_on.to_string().as_bytes());
}

#[test]
#[ignore = "needs Go"]
fn ctrl_c_gives_a_whole_trace_and_frees_the_target() {
    each_go(|go| {
        let (_server, address) = go.start("");
        let capture = go.ours(&format!("http://{address} --seconds 10 --diagnose"));
        await_tracing(&address, true);
        assert!(run(".", &format!("http://{address}")).stderr.contains("already running"));
        get(&address, "/stall");
        thread::sleep(Duration::from_secs(1));
        capture.signal("INT");
        let (status, lines) = capture.finish();
        assert!(status.success() && lines.concat().contains("reload holds a lock"), "{lines:#?}");
        assert!(!lines.concat().contains("truncated"), "{lines:#?}");
        assert_eq!(get(&address, "/tracing").1, b"false");
    });
}

#[test]
#[ignore = "needs Go"]
fn https_takes_only_a_trusted_certificate_and_a_write_timeout_is_named() {
    each_go(|go| {
        let (_server, address) = go.start("-tls cert.pem -write-timeout 1s");
        let fetch = |seconds, is_trusted: bool| {
            let mut command = command(
                go.folder.path(),
                &format!("https://{address} --seconds {seconds} -o /dev/null"),
            );
            let output =
                command.envs(is_trusted.then_some(("SSL_CERT_FILE", "cert.pem"))).output().unwrap();
            (output.status.success(), String::from_utf8(output.stderr).unwrap())
        };
        assert!(fetch(0.2, false).1.contains("SSL_CERT_FILE"));
        let (is_ok, summary) = fetch(0.2, true);
        assert!(is_ok, "{summary}");
        let (is_ok, message) = fetch(1.5, true);
        assert!(
            is_ok && message.contains("WriteTimeout") == summary.contains("Go 1.21"),
            "{message}"
        );
    });
}

#[test]
#[ignore = "needs Go"]
fn a_watch_catches_a_stall_and_outlives_a_restart() {
    each_go(|go| {
        let (server, address) = go.start("");
        let watch = go
            .ours(&format!("http://{address} --watch --seconds 3 --out-dir . --slower-than 300ms"));
        watch.line_with("watching");
        // In the old format, the next trace has only just been asked for.
        await_tracing(&address, true);
        thread::sleep(Duration::from_millis(300));
        get(&address, "/stall");
        assert!(watch.line_with("warning lock").contains("reload holds a lock"));
        let slow = watch.line_with("slow request: quote");
        assert!(slow.contains("main.reload"), "{slow}");
        drop(server);
        watch.line_with("trying again");
        let _server = go.start(&format!("-address {address}"));
        watch.line_with("missed");
        watch.signal("TERM");
        let (status, lines) = watch.finish();
        assert!(status.signal() == Some(15) && !lines.concat().contains("reload"), "{lines:#?}");
        await_tracing(&address, false);

        let saved = outputs(&go.folder);
        let newest = toolchains().pop().unwrap();
        let opens = |trace: &&String| {
            self::go(&newest)
                .args(["tool", "trace", "-pprof=sync", trace])
                .current_dir(&go.folder)
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(
            saved.len() >= 2 && saved.iter().filter(opens).count() == saved.len() / 2,
            "{saved:?}"
        );
    });
}

#[test]
#[ignore = "needs Go"]
fn scrapes_that_overlap_each_get_their_time_and_then_tracing_stops() {
    each_go(|go| {
        let (_target, target) = go.start("");
        let (_server, address) = serve(&format!("http://{target}"));
        let scrapes = [(0, 4), (2, 5)].map(|(delay, seconds)| {
            let address = address.clone();
            thread::spawn(move || {
                thread::sleep(Duration::from_secs(delay));
                let profile = pprof::decode(
                    &get(&address, &format!("/debug/pprof/wall?seconds={seconds}")).1,
                );
                assert!(
                    (profile.duration_nanos as f64 / 1e9 - seconds as f64).abs() < 1.5,
                    "{}",
                    profile.duration_nanos
                );
                assert!(
                    profile.time_nanos > 0
                        && profile.comments().iter().all(|line| !line.contains("offset"))
                );
            })
        });
        scrapes.into_iter().for_each(|scrape| scrape.join().unwrap());

        let mut pprof = self::go(&go.toolchain);
        pprof.args([
            "tool",
            "pprof",
            "-top",
            "-symbolize=none",
            &format!("http://{address}/debug/pprof/latency?seconds=1"),
        ]);
        let top = pprof.env("PPROF_TMPDIR", go.folder.path()).output().unwrap();
        assert!(String::from_utf8_lossy(&top.stdout).contains("main.quote"), "{top:?}");

        let mut impatient = std::net::TcpStream::connect(&address).unwrap();
        std::io::Write::write_all(
            &mut impatient,
            b"GET /debug/pprof/sync?seconds=300 HTTP/1.0\r\n\r\n",
        )
        .unwrap();
        await_tracing(&target, true);
        drop(impatient);
        await_tracing(&target, false);
    });
}

/// The seconds that the server was asked for next.
fn asked(server: &Running) -> f64 {
    server.line_with("asked ")[6..].parse().unwrap()
}

pub fn newest_go(test: impl Fn(&Go)) {
    with_each(toolchains().pop(), test)
}

#[test]
#[ignore = "needs Go"]
fn only_a_target_that_streams_and_stops_is_asked_for_a_minute() {
    newest_go(|go| {
        for front in ["", "-front proxy"] {
            let (server, address) = go.start(front);
            let capture = go.ours(&format!("http://{address} --seconds 600 --fail-on critical"));
            assert_eq!([asked(&server), asked(&server)], [5.0, 0.01]);
            let next = std::iter::repeat_with(|| asked(&server)).find(|&seconds| seconds != 0.01);
            assert_eq!(next, Some(60.0), "{front}");
            thread::sleep(Duration::from_millis(2500));
            capture.signal("INT");
            let (status, lines) = capture.finish();
            let text = lines.join(" ");
            assert!(status.code() == Some(1) && text.contains("ended early"), "{lines:#?}");
            assert!(
                !text.contains("truncated") && text.contains("proxy") != front.is_empty(),
                "{lines:#?}"
            );
            await_tracing(&address, false);
        }
    });
}

#[test]
#[ignore = "needs Go"]
fn behind_a_proxy_that_buffers_a_capture_takes_short_turns_and_ctrl_c_keeps_the_last() {
    each_go(|go| {
        let (server, address) = go.start("-front buffering-proxy");
        let capture = go.ours(&format!("http://{address} --seconds 8000 --format json -t wall -q"));
        assert_eq!(asked(&server), 5.0);
        let second = asked(&server);
        assert!((9.9..=10.0).contains(&second), "{second}");
        capture.signal("INT");
        let profile: serde_json::Value =
            serde_json::from_str(&capture.line_with("\"type\"")).unwrap();
        let seconds = profile["duration_ns"].as_f64().unwrap() / 1e9;
        assert!((seconds - 15.0).abs() < 0.5, "{seconds}");
        assert_eq!(profile["traces"][0]["spans"].as_array().unwrap().len(), 2);
        assert_eq!(get(&address, "/tracing").1, b"false");
    });
}

#[test]
#[ignore = "needs Go"]
fn a_watch_behind_a_proxy_that_buffers_sees_a_stall_and_leaves_no_trace_running() {
    newest_go(|go| {
        let (server, address) = go.start("-front buffering-proxy");
        let watch = go.ours(&format!("http://{address} --watch"));
        assert_eq!(asked(&server), 5.0);
        thread::sleep(Duration::from_secs(1));
        get(&address, "/stall");
        assert!(watch.line_with("warning lock").contains("reload holds a lock"));
        assert_eq!(asked(&server), 5.0);
        drop(watch);
        await_tracing(&address, false);
    });
}

#[test]
#[ignore = "needs Go"]
fn a_timeout_in_front_of_the_handler_is_named_and_the_rest_is_taken_in_turns() {
    newest_go(|go| {
        for front in ["timeout-handler", "context-timeout"] {
            let (_server, address) = go.start(&format!("-front {front}"));
            let run = run(".", &format!("http://{address} --format json -t wall"));
            let seconds = run.json()["duration_ns"].as_f64().unwrap() / 1e9;
            assert!(run.code == 0 && (seconds - 5.0).abs() < 0.5, "{front}: {seconds}");
            assert_eq!(run.stderr.matches("as at a timeout").count(), 1, "{}", run.stderr);
        }
    });
}

#[test]
#[ignore = "needs Go"]
fn a_watch_holds_up_a_graceful_shutdown_for_one_turn_at_most() {
    newest_go(|go| {
        let (server, address) = go.start("");
        let _watch = go.ours(&format!("http://{address} --watch"));
        assert_eq!([asked(&server), asked(&server)], [5.0, 10.0]);
        get(&address, "/shutdown");
        assert_eq!(server.line_with("shut down"), "shut down, with error <nil>");
    });
}

#[test]
#[ignore = "needs Go"]
fn a_gate_does_not_pass_a_server_that_died_during_the_capture() {
    newest_go(|go| {
        let (_server, address) = go.start("-life 3s");
        let run = run(".", &format!("http://{address} --seconds 10 --fail-on critical"));
        assert!(run.code == 1 && run.stderr.contains("broke off"), "{}", run.stderr);
    });
}
