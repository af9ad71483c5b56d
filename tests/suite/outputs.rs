//! A file is what its name says, tells where it is from, and takes no other's place.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

use crate::shell::run;
use crate::support::{corpus, gzip, pprof, read};

/// Each path gets the corpus beside it.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, name)| put(&folder, path, &read(name)));
    folder
}

fn put(folder: &TempDir, path: &str, bytes: &[u8]) {
    let path = folder.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn get(folder: &TempDir, path: &str) -> Vec<u8> {
    fs::read(folder.path().join(path)).unwrap()
}

/// The files under `out`.
fn written(folder: &TempDir) -> Vec<String> {
    let out = folder.path().join("out");
    let entries = walkdir::WalkDir::new(&out).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(&out).unwrap().to_str().unwrap().to_owned()).collect()
}

fn source_of(folder: &TempDir, path: &str) -> String {
    let profile = pprof::decode(&get(folder, path));
    profile.comments().iter().find_map(|comment| comment.strip_prefix("source: ")).unwrap().into()
}

#[test]
fn each_extension_gets_what_it_stands_for() {
    let folder = folder(&[("t.out", "planted/tasks.trace")]);
    for (name, start) in [
        ("x.html", "<!doctype html>"),
        ("x.html.gz", "<!doctype html>"),
        ("x.trace", "go 1.26 trace"),
        ("x.trace.gz", "go 1.26 trace"),
        ("x.trace.zst", "go 1.26 trace"),
        ("x.json.gz", "{\"type\":\"sync\""),
        ("x.svgz", "<?xml"),
        ("x.collapsed", "main."),
        ("x.log", "t.out: Go"),
    ] {
        assert_eq!(run(&folder, &format!("t.out -o {name}")).code, 0, "{name}");
        let mut bytes = get(&folder, name);
        if name.ends_with("zst") {
            bytes = zstd::decode_all(&bytes[..]).unwrap();
        } else if name.ends_with('z') {
            flate2::read::GzDecoder::new(&std::mem::take(&mut bytes)[..])
                .read_to_end(&mut bytes)
                .unwrap();
        }
        assert!(bytes.starts_with(start.as_bytes()), "{name}");
    }
    let profile = trace2pprof::convert_path(corpus("planted/tasks.trace")).unwrap();
    for name in ["y.csv", "y.html", "y.trace", "t.out"] {
        assert!(profile.save(folder.path().join(name)).is_err(), "{name}");
    }
}

#[test]
fn an_output_replaces_only_its_own_kind_of_file() {
    let folder = folder(&[("t.out", "planted/shop.trace"), ("gos", "planted/shop.sync.pb.gz")]);
    let mut ruined = read("planted/sleep.trace");
    ruined[..4].fill(0xff);
    for (name, bytes) in [
        ("main.go", b"package main\n".to_vec()),
        ("Makefile", b"all:\n".to_vec()),
        ("cpu.pprof", read("planted/shop.cpu.pb.gz")),
        ("encoded", b"Z28gMS4yNiB0cmFjZQAAAA==".to_vec()),
        ("ruined", ruined),
        ("model.pb.gz", gzip(&[0xff; 4096])),
    ] {
        put(&folder, name, &bytes);
        assert_ne!(run(&folder, &format!("t.out -o {name}")).code, 0, "{name}");
        assert!(get(&folder, name) == bytes, "{name}");
    }
    assert_eq!(run(&folder, "t.out --diagnose -o ruined").code, 1);
    put(&folder, "empty", b"");
    for arguments in
        ["-o gos", "-o empty", "-t cpu -o empty", "-o empty", "-o r.txt", "--diagnose -o r.txt"]
    {
        assert_eq!(run(&folder, &format!("t.out {arguments}")).code, 0, "{arguments}");
    }
}

#[test]
fn a_folder_s_outputs_mirror_it_and_a_new_trace_renames_none() {
    let folder = folder(&[
        ("fleet/web2/logs/trace.out", "planted/sleep.trace"),
        ("fleet/web3/logs/trace.out", "planted/tasks.trace"),
    ]);
    assert!(
        run(&folder, "fleet --out-dir out")
            .stderr
            .contains("wrote \"out/web3/logs/trace.sync.pb.gz\"")
    );
    put(&folder, "fleet/web1/logs/trace.out", &read("planted/p99.trace"));
    put(&folder, "fleet/web2/logs/trace.trace", &read("planted/pool.trace"));
    assert!(!run(&folder, "fleet --out-dir out").stderr.contains("stale"));
    let sources: Vec<_> = written(&folder)
        .iter()
        .map(|name| format!("{name} {}", source_of(&folder, &format!("out/{name}"))))
        .collect();
    assert_eq!(
        sources,
        [
            "web1/logs/trace.sync.pb.gz fleet/web1/logs/trace.out",
            "web2/logs/trace.sync.pb.gz fleet/web2/logs/trace.out",
            "web2/logs/trace.trace.sync.pb.gz fleet/web2/logs/trace.trace",
            "web3/logs/trace.sync.pb.gz fleet/web3/logs/trace.out",
        ]
    );
}

#[test]
fn runs_one_after_another_keep_each_other_s_results() {
    let traces =
        [("pods/a/trace.out", "planted/sleep.trace"), ("pods/b/trace.out", "planted/tasks.trace")];
    for options in
        ["", "--format json", "--format svg", "--format text", "--diagnose", "--format html"]
    {
        for input in ["pods/POD/trace.out", "pods/POD", "ROOT/pods/POD/trace.out"] {
            let folder = folder(&traces);
            for pod in ["a", "b", "a", "b"] {
                let input =
                    input.replace("POD", pod).replace("ROOT", folder.path().to_str().unwrap());
                assert_eq!(run(&folder, &format!("{input} --out-dir out {options}")).code, 0);
            }
            let mut results = written(&folder);
            results.retain(|name| name != "index.html");
            assert_eq!(results.len(), 2, "{input} {options}: {results:?}");
        }
    }
}

#[test]
fn stale_results_are_named_and_stale_intervals_are_deleted() {
    let folder = folder(&[
        ("in/a.out", "planted/leak.trace"),
        ("in/b.out", "planted/p99.trace"),
        ("in/c.out", "planted/sleep.trace"),
    ]);
    run(&folder, "in --out-dir out");
    put(&folder, "in/b.out", b"");
    fs::remove_file(folder.path().join("in/c.out")).unwrap();
    let again = run(&folder, "in --out-dir out -q");
    let stale: Vec<_> =
        again.stderr.lines().filter_map(|line| Some(line.split_once(" is stale")?.0)).collect();
    assert_eq!(stale, ["warning: \"out/b.sync.pb.gz\"", "warning: \"out/c.sync.pb.gz\""]);

    fs::remove_dir_all(folder.path().join("out")).unwrap();
    run(&folder, "in/a.out --every 500ms --out-dir out");
    put(&folder, "out/in/a.b.000005.sync.pb.gz", b"");
    run(&folder, "in/a.out --every 2s --out-dir out");
    assert_eq!(
        written(&folder),
        ["in/a.000000.sync.pb.gz", "in/a.000001.sync.pb.gz", "in/a.b.000005.sync.pb.gz"]
    );
}

#[test]
fn the_folder_that_go_test_leaves_converts_and_a_failed_download_does_not() {
    let folder =
        folder(&[("f/trace.out", "planted/sleep.trace"), ("f/cpu.out", "planted/shop.cpu.pb.gz")]);
    for (name, text) in
        [("cover.out", "mode: set\na.go:1.1,2.2 1 1\n"), (".gitkeep", ""), ("stderr.log", "")]
    {
        put(&folder, &format!("f/{name}"), text.as_bytes());
    }
    assert_eq!(run(&folder, "f --strict -o m.pb.gz").code, 0);
    for text in
        ["", "Could not enable tracing: tracing is already enabled\n", "404 page not found\n"]
    {
        put(&folder, "f/pod2", text.as_bytes());
        let run = run(&folder, "f -q -o m.pb.gz");
        assert!(run.code == 1 && run.stderr.contains("f/pod2"), "{text}: {}", run.stderr);
    }
}

#[test]
fn a_cut_keeps_each_unbroken_run_in_a_file_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let mut damaged = read("faults/calm.trace");
    let first = run(corpus("faults"), "calm.trace --format trace --to 0.5s").stdout.len();
    damaged[first + 100..first + 500].fill(0xff);
    put(&folder, "damaged", &damaged);
    put(&folder, "joined", &[read("faults/calm.trace"), read("planted/leak.trace")].concat());
    let generations = |name: &str| {
        let profile = trace2pprof::convert_path(folder.path().join(name)).unwrap();
        profile.traces().iter().map(|trace| trace.generations()).collect::<Vec<_>>()
    };
    for name in ["damaged", "joined"] {
        assert_eq!(run(&folder, &format!("{name} -o {name}.trace")).code, 0);
        let parts =
            [generations(&format!("{name}.trace")), generations(&format!("{name}~2.trace"))];
        assert_eq!(parts.concat().iter().sum::<u64>(), generations(name).iter().sum::<u64>());
        let piped = run(&folder, &format!("{name} --format trace"));
        assert_eq!((piped.code, piped.stdout.len()), (1, 0));
    }
    assert_eq!(run(&folder, "joined --to 0.5s -o start.trace").code, 0);
    assert_eq!([generations("start.trace"), generations("start~2.trace")], [[1], [1]]);
}

#[test]
fn a_cut_is_no_more_readable_than_its_source() {
    let folder = folder(&[("t.out", "planted/leak.trace")]);
    let set_mode = |name, mode| {
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    put(&folder, "there.trace", b"");
    set_mode("there.trace", 0o666);
    set_mode("t.out", 0o600);
    for name in ["new.trace", "there.trace"] {
        run(&folder, &format!("t.out -o {name}"));
        assert_eq!(mode(&folder.path().join(name)), 0o600, "{name}");
    }
}

#[test]
fn every_format_names_every_damaged_trace() {
    let folder = folder(&[("one.out", "damaged/killed.trace")]);
    let leak = read("planted/leak.trace");
    put(&folder, "two.out", &leak[..leak.len() - 100]);
    for format in ["folded", "svg", "json", "text"] {
        let text = run(&folder, &format!("one.out two.out --format {format}")).text().to_owned();
        for name in ["one.out", "two.out"] {
            assert!(text.contains(&format!("{name}: the trace is truncated")), "{format}");
        }
    }
    let folded = run(&folder, "one.out --format folded");
    let sum: u64 = folded
        .text()
        .lines()
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum();
    assert_eq!(sum, run(&folder, "one.out --format json").json()["total_ns"]);
}
