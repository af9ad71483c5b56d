//! The command's tables and timelines as files. `tests/exports` reads them in the tools that they are for.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::{TempDir, tempdir};
use trace2pprof::{Input, Options, ProfileType, Record, RecordKind};

use crate::shell::{run, run_with};
use crate::support::builder::{Builder, RUNNING};
use crate::support::read;
use crate::support::simulation::{Shape, Simulation};

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("t.trace"), read("go1.26/mixed.trace")).unwrap();
    folder
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn files(folder: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_name_chooses_the_format_and_an_export_replaces_only_its_like() {
    let folder = folder();
    let starts: [(_, &[u8]); 4] = [
        ("x.parquet", b"PAR1"),
        ("x.jsonl", b"{\"trace\":\"t.trace\""),
        ("x.pftrace", b"\n"),
        ("x.pftrace.gz", b"\x1f\x8b"),
    ];
    for (name, start) in starts {
        let path = folder.path().join(name);
        for _ in 0..2 {
            assert_eq!(run(&folder, &format!("t.trace -o {name}")).code, 0, "{name}");
            assert!(fs::read(&path).unwrap().starts_with(start), "{name}");
        }
        let foreign = [b"PAR1".as_slice(), &[0, 200].repeat(2000), b"PAR1"].concat();
        fs::write(&path, &foreign).unwrap();
        assert_eq!(run(&folder, &format!("t.trace -o {name}")).code, 1, "{name}");
        assert_eq!(fs::read(&path).unwrap(), foreign);
    }
}

#[test]
fn an_option_that_could_not_bear_on_the_rows_is_refused() {
    let folder = folder();
    for options in [
        "--rows heap --request x",
        "--rows tasks -t wall",
        "--rows logs -o x.pb.gz",
        "-o x.pftrace -t sync",
        "-o x.parquet.gz",
        "--blame -o x.parquet",
    ] {
        assert_eq!(run(&folder, &format!("t.trace {options}")).code, 2, "{options}");
    }
    for options in ["--task none", "--from 99s"] {
        let done = run(&folder, &format!("t.trace {options} -o x.parquet"));
        assert!(done.code == 1 && done.stderr.contains("nothing was measured"), "{options}");
    }
    assert_eq!(files(&folder), ["t.trace"]);
}

#[test]
fn names_and_messages_stay_text() {
    let text = "a\"\n\u{1b}[2J\u{9b}\u{202e}";
    let mut trace = Builder::new(26);
    let numbers = [1, trace.string(text), trace.string(b"\xff"), 0];
    trace.on(1, 0).status(1, RUNNING).task(1, text).event(44, &numbers).at(9).end_task(1);
    let bytes = trace.finish();
    for (kind, column) in [("tasks", "name"), ("logs", "category")] {
        let done = run_with(".", &format!("- --rows {kind}"), &bytes);
        assert!(
            done.text().trim_end().bytes().all(|byte| byte >= b' ')
                && !done.text().contains(['\u{9b}', '\u{202e}'])
        );
        assert_eq!(rows(done.text())[0][column], text);
    }
    assert!(
        !run_with(".", "- --format perfetto", &bytes)
            .stdout
            .windows(4)
            .any(|bytes| bytes == b"\x1b[2J")
    );
}

#[test]
fn damage_is_a_warning_and_a_bad_input_leaves_no_file_unless_it_is_to_keep_going() {
    let folder = folder();
    fs::write(folder.path().join("cut.trace"), read("damaged/killed.trace")).unwrap();
    fs::write(folder.path().join("empty.trace"), "").unwrap();
    for arguments in ["cut.trace --strict", "t.trace empty.trace"] {
        assert_eq!(run(&folder, &format!("{arguments} -o x.parquet")).code, 1);
        assert_eq!(files(&folder), ["cut.trace", "empty.trace", "t.trace"]);
    }
    let done = run(&folder, ". --rows goroutines --keep-going");
    assert!(
        done.code == 0
            && done.stderr.contains("truncated")
            && done.stderr.contains("skipped ./empty.trace")
    );
    let mut traces: Vec<_> =
        rows(done.text()).iter().map(|row| row["trace"].as_str().unwrap().to_owned()).collect();
    traces.dedup();
    assert_eq!(traces, ["./cut.trace", "./t.trace"]);

    assert_eq!(
        run(&folder, "cut.trace empty.trace t.trace --rows gc --format parquet --out-dir out").code,
        1
    );
    assert_eq!(files(folder.path().join("out")), ["cut.gc.parquet", "t.gc.parquet"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_leaves_the_old_file() {
    let folder = folder();
    for (name, format) in
        [("x.parquet", "parquet"), ("x.jsonl", "jsonl"), ("x.pftrace", "perfetto")]
    {
        let done = run(&folder, &format!("t.trace --format {format} -o /dev/full"));
        assert!(
            done.code == 1 && done.stderr.contains("/dev/full: cannot write: No space"),
            "{}",
            done.stderr
        );

        run(&folder, &format!("t.trace -o {name}"));
        let before = fs::read(folder.path().join(name)).unwrap();
        let script =
            format!("ulimit -f 2; exec {} t.trace -o {name}", env!("CARGO_BIN_EXE_trace2pprof"));
        let done = std::process::Command::new("sh")
            .current_dir(&folder)
            .args(["-c", &script])
            .output()
            .unwrap();
        assert_eq!(done.status.code(), Some(1));
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), before);
    }
    assert_eq!(files(&folder), ["t.trace", "x.jsonl", "x.parquet", "x.pftrace"]);
}

#[cfg(unix)]
#[test]
fn an_export_with_log_messages_is_no_more_readable_than_its_trace() {
    use std::os::unix::fs::PermissionsExt;
    let folder = folder();
    fs::set_permissions(folder.path().join("t.trace"), fs::Permissions::from_mode(0o600)).unwrap();
    for (options, name) in [("--rows logs", "x.jsonl"), ("", "x.pftrace")] {
        run(&folder, &format!("t.trace {options} -o {name}"));
        assert_eq!(
            fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_bad_trace_among_joined_ones_is_skipped_by_an_export_and_has_a_line_in_a_diagnosis() {
    let (shop, tasks) = (read("planted/shop.trace"), read("planted/tasks.trace"));
    let joined = [&shop, &shop[..40_000], &tasks].concat();
    assert_eq!(run_with(".", "- --rows goroutines", &joined).code, 1);
    let done = run_with(".", "- --rows goroutines --keep-going", &joined);
    assert!(done.code == 0 && done.stderr.contains("(trace 2)"), "{}", done.stderr);
    let count = |bytes| rows(run_with(".", "- --rows goroutines", bytes).text()).len();
    assert_eq!(rows(done.text()).len(), count(&shop) + count(&tasks));

    let lines = rows(run_with(".", "- --diagnose --format json", &joined).text());
    assert_eq!(lines.iter().filter(|line| line["error"].is_string()).count(), 1);
    assert_eq!(lines.len(), 3);
}

#[test]
fn a_task_that_is_ended_twice_has_one_row_and_regions_that_overlap_have_their_own_ends() {
    let mut trace = Builder::new(26);
    let [a, b] = ["a", "b"].map(|name| [0, trace.string(name), 0]);
    trace.on(1, 0).status(1, RUNNING).task(2, "job").at(10).end_task(2).at(20).end_task(2);
    trace.at(100).region(0, "a").at(110).region(0, "b").at(130).event(43, &a).at(170).event(43, &b);
    let bytes = trace.finish();
    let table = |kind| rows(run_with(".", &format!("- --rows {kind}"), &bytes).text());
    assert_eq!(table("tasks").len(), 1);
    let regions = table("regions");
    let nanos = |index: usize| regions[index]["duration_ns"].as_u64().unwrap();
    assert_eq!([&regions[0]["name"], &regions[1]["name"]], ["a", "b"]);
    assert_eq!(nanos(1), 2 * nanos(0));
}

#[test]
fn a_goroutine_that_has_no_row_of_a_kind_gives_an_empty_table() {
    let bytes = read("planted/shop.trace");
    let done = run_with(".", "- --rows logs --goroutine main", &bytes);
    assert_eq!((done.code, done.text()), (0, ""));
    assert_eq!(run_with(".", "- --rows logs --goroutine nobody", &bytes).code, 1);
}

#[test]
fn paths_that_are_far_larger_than_their_trace_come_whole() {
    // Each task waits for the one before it, and so has all earlier ones on its path.
    const TASKS: u64 = 700;
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(1, RUNNING);
    (2..TASKS + 2).for_each(|g| _ = trace.create(g, "main.job", "main.main"));
    trace.on(2, 1);
    for g in 2..TASKS + 2 {
        trace.at(g).start(g).task(g, "job").block("sync", "main.job");
    }
    trace.on(1, 1000).unblock(2, "main.main");
    trace.on(2, 1001);
    for g in 2..TASKS + 2 {
        trace.at(1000 + 10 * g).start(g).at(1005 + 10 * g).end_task(g);
        if g <= TASKS {
            trace.unblock(g + 1, "main.job");
        }
        trace.exit();
    }
    let bytes = trace.finish();
    let (mut count, mut pieces, mut latency, mut waited) = (0, 0, 0, 0);
    let options = Options::new().types([ProfileType::Latency]);
    let kinds = [RecordKind::Waits, RecordKind::Requests];
    let each = |record: Record<'_>| match record {
        Record::Request(request) => {
            count += 1;
            pieces += request.path().len();
            latency += request.duration().as_nanos();
        }
        Record::Wait(wait) => waited += wait.duration().as_nanos(),
        _ => {}
    };
    options.for_each_record(Input::bytes(&bytes), kinds, each).unwrap();
    assert!(pieces > 1 << 17, "{pieces} pieces are walked at once");
    assert_eq!((count, waited), (TASKS, latency));
}

#[test]
fn a_pipe_of_large_generations_gives_every_row() {
    let shape = Shape { generations: 3, steps: 1_800_000, ..Shape::SMALL };
    let bytes = Simulation::run(shape).builder.bytes;
    assert!(bytes.len() > 3 * (8 << 20), "{}", bytes.len());
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("t"), &bytes).unwrap();
    assert_eq!(run_with(&folder, "- --rows goroutines -o piped.jsonl", &bytes).code, 0);
    assert_eq!(run(&folder, "t --rows goroutines -o mapped.jsonl").code, 0);
    let lives = |name: &str| {
        let times = |row: &Value| ["start_ns", "duration_ns"].map(|key| row[key].as_u64().unwrap());
        let text = fs::read_to_string(folder.path().join(name)).unwrap();
        rows(&text).iter().map(times).collect::<Vec<_>>()
    };
    let piped = lives("piped.jsonl");
    assert!(piped.len() >= shape.goroutines);
    assert_eq!(piped, lives("mapped.jsonl"));
}
