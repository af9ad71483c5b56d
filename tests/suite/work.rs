//! Every kind of work is found, and its time adds up.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace2pprof::{Diagnosis, FindingKind, Input, Label, Options, ProfileType, Severity, WorkKind};

use crate::support::builder::{Builder, RUNNING, WAITING};
use crate::support::scenes::*;
use crate::support::simulation::{Shape, Simulation};
use crate::support::{convert, corpus, read, traces_in};

fn check_sums(diagnosis: &Diagnosis, what: &str) {
    for work in diagnosis.work() {
        let sum: Duration = work.causes().iter().map(|cause| cause.time()).sum();
        assert_eq!(sum, work.time(), "{what}: {}", work.name());
        assert!(
            work.causes().iter().all(|cause| cause.max() <= cause.time()),
            "{what}: {}",
            work.name()
        );
    }
    for request in diagnosis.requests() {
        assert!(request.max().unwrap_or_default() <= request.time(), "{what}: {}", request.name());
    }
    // Requests never hold each other's time, so no finding about them can take more than they have.
    let is_request = |kind| matches!(kind, WorkKind::Request | WorkKind::Task);
    let requests = || diagnosis.work().iter().filter(|work| is_request(work.kind()));
    let about_requests = diagnosis.findings().iter().filter(|finding| {
        let name = finding.gain().map(|gain| gain.work());
        let is_only_a_request = |name| {
            diagnosis
                .work()
                .iter()
                .filter(|work| work.name() == name)
                .all(|work| is_request(work.kind()))
        };
        finding.kind() != FindingKind::Pause && name.is_some_and(is_only_a_request)
    });
    let harm: Duration = about_requests.map(|finding| finding.harm()).sum();
    assert!(harm <= requests().map(|work| work.time()).sum(), "{what}");
    for finding in diagnosis.findings() {
        assert!(
            finding.gain().is_none_or(|gain| gain.after() <= gain.now()),
            "{what}: {}",
            finding.summary()
        );
    }
}

/// The time of each name's requests is the same in the diagnosis and in the `latency` profile.
fn check_agreement(diagnosis: &Diagnosis, options: Options, bytes: &[u8]) {
    let profile = convert(options.types([ProfileType::Latency]).labels([Label::Request]), bytes);
    for work in diagnosis
        .work()
        .iter()
        .filter(|work| matches!(work.kind(), WorkKind::Request | WorkKind::Task))
    {
        let records =
            profile.records().iter().filter(|record| record.label("request") == Some(work.name()));
        assert_eq!(
            records.map(|record| record.time()).sum::<Duration>(),
            work.time() + work.idle(),
            "{}",
            work.name()
        );
    }
}

#[test]
fn the_causes_of_real_work_add_up() {
    let folders = ["planted", "faults", "go1.11", "go1.21", "go1.26"]
        .map(|folder| traces_in(&corpus(folder)));
    let work = std::fs::read_dir(corpus("work")).unwrap().map(|entry| entry.unwrap().path());
    for path in
        folders.into_iter().flatten().chain(work.filter(|path| path.extension().unwrap() == "zst"))
    {
        let bytes = std::fs::read(&path).unwrap();
        let diagnosis = diagnose(&bytes);
        check_sums(&diagnosis, &path.display().to_string());
        check_agreement(&diagnosis, Options::new(), &bytes);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_causes_of_random_work_add_up(seed: u64, goroutines in 2..30usize, pause in 1..3_000_000usize, from in 0..200u64) {
        let shape = Shape { seed, goroutines, pause, annotates: true, ..Shape::SMALL };
        let bytes = Simulation::run(shape).builder.bytes;
        for options in [Options::new(), Options::new().from(Duration::from_nanos(from * pause as u64))] {
            let diagnosis = diagnose_with(options.clone(), &bytes);
            check_sums(&diagnosis, "random");
            check_agreement(&diagnosis, options, &bytes);
        }
    }
}

#[test]
fn a_sample_of_a_long_run_keeps_its_total_and_its_count_of_calls() {
    const CALLS: u64 = 60_000;
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(1, RUNNING);
    for call in 0..CALLS {
        trace.at(call * 10_000 + 1000 + call % 7).syscall("syscall.write<main.saveRow<main.main");
        trace.at((call + 1) * 10_000).syscall_end();
    }
    let diagnosis = diagnose(&trace.finish());
    let [run] = diagnosis.work() else { panic!("{:?}", diagnosis.work()) };
    assert_eq!(
        (run.kind(), run.count(), run.time()),
        (WorkKind::Main, 1, Duration::from_nanos(CALLS * 10_000))
    );
    assert!(diagnosis.notes().iter().any(|note| note.contains("sample")));
    let [finding] = faults(&diagnosis)[..] else { panic!("{:?}", diagnosis.findings()) };
    assert!(
        finding.summary().starts_with("saveRow makes 60000 write syscalls"),
        "{}",
        finding.summary()
    );
}

#[test]
fn each_fault_of_a_command_worker_server_or_test_is_named_and_its_twin_is_well() {
    let truths = String::from_utf8(read("work/TRUTHS.tsv")).unwrap();
    for line in truths.lines().skip(1) {
        let [name, severity, kind, function, words] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let of = |twin: &str| {
            Options::new()
                .diagnose(Input::path(corpus(&format!("work/{name}{twin}.trace.zst"))))
                .unwrap()
                .remove(0)
        };
        let (faulty, fixed) = (of(""), of("-fixed"));
        let [finding] = faults(&faulty)[..] else { panic!("{name}: {:#?}", faults(&faulty)) };
        let summary = finding.summary();
        assert!(
            finding.severity().name() == severity && summary.contains(words),
            "{name}: {summary}"
        );
        let causes = finding.parties().iter().filter(|party| party.role() != "victim");
        let mut frames = causes.flat_map(|party| party.location());
        assert!(
            frames.any(|frame| frame.function().ends_with(&format!(".{function}"))),
            "{name}: {summary}"
        );
        assert!(faulty.work().iter().any(|work| work.kind().name() == kind), "{name}: no {kind}");
        assert_eq!(faults(&fixed).first().map(|finding| finding.summary()), None, "{name}");
        let verdict = |before: &Diagnosis, after: &Diagnosis| {
            trace2pprof::Comparison::new(before.clone(), after.clone()).verdict().name()
        };
        assert_eq!(verdict(&fixed, &faulty), "worse", "{name}");
        assert_ne!(verdict(&faulty, &fixed), "worse", "{name}");
    }
}

#[test]
fn a_request_that_began_before_the_trace_counts() {
    let handler = "time.Sleep<main.export<net/http.serverHandler.ServeHTTP<net/http.(*conn).serve";
    let mut trace = server(2);
    trace
        .on(2, 0)
        .status_with_stack(2, WAITING, handler)
        .at(2950 * MS)
        .unblock(2, "")
        .start(2)
        .exit();
    let diagnosis = diagnose(&stop(&mut trace, 3000 * MS));
    let export = &diagnosis.work()[0];
    assert_eq!(
        (export.name(), export.count(), export.time()),
        ("main.export", 1, Duration::from_millis(2950))
    );
    assert_eq!(place(faults(&diagnosis)[0]), "main.export");
}

#[test]
fn a_threshold_changes_only_a_grade() {
    for (nanos, severity) in
        [(5 * MS, Severity::Info), (48 * MS, Severity::Warning), (51 * MS, Severity::Warning)]
    {
        let diagnosis = diagnose(&sleepy_tasks(&["/get"], 3000 * MS / nanos, nanos));
        let first = &diagnosis.findings()[0];
        assert_eq!((place(first), first.severity()), ("main.query", severity));
        assert!(first.summary().contains("100% of /get"), "{}", first.summary());
        let gain = first.gain().unwrap();
        assert_eq!(
            (gain.work(), gain.now(), gain.after()),
            ("/get", Duration::from_nanos(nanos), Duration::ZERO)
        );
    }
}

#[test]
fn how_many_names_share_a_fault_changes_nothing() {
    for names in [1, 8, 12, 24] {
        let diagnosis = diagnose(&queue(
            24,
            10 * MS,
            |index| format!("/route{}", index % names),
            |_| "main.client".into(),
        ));
        let [finding] = faults(&diagnosis)[..] else {
            panic!("{names}: {:?}", diagnosis.findings())
        };
        assert_eq!(
            (finding.kind(), finding.harm()),
            (FindingKind::Lock, Duration::from_millis(10 * 23 * 24 / 2))
        );
        let victims: Vec<_> = finding
            .parties()
            .iter()
            .filter(|party| party.role() == "victim")
            .map(|party| party.goroutines())
            .collect();
        assert_eq!(victims, [23], "{names}");
    }
}

#[test]
fn keys_have_a_budget_and_a_queue_of_many_stacks_keeps_its_time() {
    const COUNT: u64 = 3000;
    let bytes = queue(
        COUNT,
        MS,
        |index| format!("/route{index}"),
        |index| format!("main.caller{index}<main.client"),
    );
    let all = Duration::from_millis(COUNT * (COUNT + 1) / 2);
    let profile = convert(Options::new().types([ProfileType::Latency]), &bytes);
    assert_eq!(profile.records().iter().map(|record| record.time()).sum::<Duration>(), all);
    assert!(
        profile.records().len() as u64 <= COUNT * COUNT / 2 / 50,
        "{}",
        profile.records().len()
    );
    let diagnosis = diagnose(&bytes);
    assert_eq!(
        diagnosis
            .work()
            .iter()
            .filter(|work| work.kind() == WorkKind::Task)
            .map(|work| work.time())
            .sum::<Duration>(),
        all
    );
    assert_eq!(place(faults(&diagnosis)[0]), "main.audit");
}

/// Until 2 s, `jobs` take both CPUs, while each `/get` waits 30 ms for one.
fn hogged(entry: &str, stack: Option<&str>) -> Builder {
    let mut trace = server(2);
    go(&mut trace, 2, 0, "main.client", "main.main");
    for turn in 0..50 {
        let start = turn * 40 * MS;
        trace
            .on(2, start)
            .task(turn + 1, "/get")
            .block("sleep", "time.Sleep<main.client")
            .unblock(2, "");
        trace.at(start + 30 * MS).start(2).end_task(turn + 1);
        for job in (100 + 2 * turn..).take(2) {
            go(&mut trace, job, start, entry, "sync.(*WaitGroup).Go<main.startJobs")
                .at(start + 40 * MS);
            if let Some(stack) = stack {
                trace.preempt(stack).start(job);
            }
            trace.exit();
        }
    }
    trace.on(2, 2000 * MS).exit();
    trace
}

#[test]
fn a_hog_is_named_by_its_function_or_by_the_line_that_starts_it() {
    for (entry, stack, function) in [
        ("main.crunch", Some("main.crunch"), "main.crunch"),
        ("sync.(*WaitGroup).Go.func1", None, "main.startJobs"),
    ] {
        let diagnosis = diagnose(&stop(&mut hogged(entry, stack), 2000 * MS));
        let [finding] = faults(&diagnosis)[..] else { panic!("{:#?}", diagnosis.findings()) };
        assert_eq!(
            (finding.kind(), place(finding), finding.gain().unwrap().work()),
            (FindingKind::Cpu, function, "/get")
        );
    }
}

#[test]
fn a_hog_that_spins_is_one_finding_that_says_so() {
    for (stack, spins) in [("runtime.selectnbrecv<main.crunch", true), ("main.crunch", false)] {
        let diagnosis = diagnose(&stop(&mut hogged("main.crunch", Some(stack)), 2000 * MS));
        let is_of_crunch = |finding: &&trace2pprof::Finding| finding.key() == "cpu:main.crunch";
        let findings: Vec<_> = diagnosis.findings().iter().filter(is_of_crunch).collect();
        let [finding] = findings[..] else { panic!("{findings:#?}") };
        assert_eq!(finding.summary().contains("spins"), spins, "{}", finding.summary());
    }
}

/// A task asks a peer at 100 ms, and hears the answer at `answered`. The world stands still from 102 to 602 ms.
fn asking_across_a_pause(answered: u64) -> Vec<u8> {
    let mut trace = server(2);
    go(&mut trace, 2, 100 * MS, "main.client", "main.main").task(1, "/get");
    let read = format!("{READ}<main.ask<main.client");
    wait(&mut trace, 2, ("network", &read), answered).end_task(1).exit();
    go(&mut trace, 3, 102 * MS, "main.dump", "main.main");
    let why = [trace.string("all goroutines stack trace"), trace.stack("runtime.Stack<main.dump")];
    trace.event(26, &why).at(602 * MS).event(27, &[]).exit();
    stop(&mut trace, 3000 * MS)
}

#[test]
fn a_pause_takes_the_time_of_an_answer_that_it_kept_unheard() {
    let times = |answered| {
        let diagnosis = diagnose(&asking_across_a_pause(answered));
        let task = diagnosis.work().iter().find(|work| work.name() == "/get").unwrap();
        [FindingKind::Pause, FindingKind::Network].map(|kind| {
            let causes = task.causes().iter().filter(|cause| cause.kind() == Some(kind));
            causes.map(|cause| cause.time().as_millis()).sum::<u128>()
        })
    };
    assert_eq!(times(602 * MS + 1000), [500, 2]);
    // This answer would have come no sooner without the pause.
    assert_eq!(times(900 * MS), [0, 800]);
}

#[test]
fn a_pause_and_a_hog_are_two_findings() {
    let mut trace = hogged("main.crunch", Some("main.crunch"));
    go(&mut trace, 3, 2100 * MS, "main.dump", "main.main");
    let why = [trace.string("all goroutines stack trace"), trace.stack("runtime.Stack<main.dump")];
    trace.event(26, &why).at(2900 * MS).event(27, &[]).exit();
    let diagnosis = diagnose(&stop(&mut trace, 3000 * MS));
    let mut places: Vec<_> = faults(&diagnosis).into_iter().map(place).collect();
    places.sort();
    assert_eq!(places, ["main.crunch", "main.dump"]);
}

#[test]
fn each_value_of_gomaxprocs_counts_for_its_own_time() {
    let mut trace = server(2);
    for g in [2, 3] {
        go(&mut trace, g, 0, "main.crunch", "main.main").at(1000 * MS).exit();
    }
    trace.on(1, 1000 * MS).event(9, &[16, 0]);
    let runtime = diagnose(&stop(&mut trace, 1010 * MS)).runtime().clone();
    assert_eq!((runtime.gomaxprocs(), runtime.gomaxprocs_range()), (Some(16), Some(2..=16)));
    assert!((runtime.cpu_busy() - 2000.0 / 2160.0).abs() < 0.001, "{}", runtime.cpu_busy());
}

#[cfg(feature = "cli")]
#[test]
fn a_task_keeps_its_whole_name_and_its_command_selects_just_that() {
    let names = ["shop.Cart/Get", "shop.User/Get", "GET /", "GET /a", "配送", "it's", ""];
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t"), sleepy_tasks(&names, 21, 100 * MS)).unwrap();
    let text = crate::shell::run(&folder, "t --diagnose -n 20").text().to_owned();
    for name in names {
        let shown = if name.is_empty() { "\"\"" } else { name };
        assert!(
            text.contains(&format!("\n{shown}: 3 tasks, 300ms in all\n   100%  a sleep in query")),
            "{name}: {text}"
        );
        let only = Options::new().filter(trace2pprof::Filter::Request, move |other| other == name);
        let diagnosis = only.diagnose(Input::path(folder.path().join("t"))).unwrap().remove(0);
        let words = shlex::split(diagnosis.findings()[0].command()).unwrap();
        let report = crate::shell::command(folder.path(), "")
            .args(&words[1..words.len() - 1])
            .arg("json")
            .output()
            .unwrap();
        let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
        assert_eq!(report["count"], 3, "{words:?}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn a_report_counts_a_request_once_at_a_place() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = queue(
        24,
        10 * MS,
        |_| "/get".into(),
        |index| format!("main.caller{}<main.client", index % 4),
    );
    std::fs::write(folder.path().join("t"), bytes).unwrap();
    let run = crate::shell::run(&folder, "t -t latency --format text");
    let row: Vec<_> = run
        .text()
        .lines()
        .find(|line| line.contains("main.audit"))
        .unwrap()
        .split_whitespace()
        .collect();
    // Request n sleeps, or waits for sleeps, for n times 10 ms.
    assert_eq!((row[0], row[2], row[5]), ("3.00s", "24", "240ms"), "{row:?}");
}

/// Eight workers that each take 2,000 steps in each of two seconds, and each step at a stack of its own.
/// One step in four sleeps for 0.8 ms in `main.query`, and the others for 0.2 ms in `main.render`.
fn steps_at_many_stacks() -> Vec<u8> {
    let mut trace = server(8);
    for second in 0..2 {
        for g in 2..10 {
            let mut time = second * 700 * MS;
            match second {
                0 => go(&mut trace, g, time, "main.worker", "main.main"),
                _ => trace.on(g, time).status(g, RUNNING),
            };
            for step in 0..2000 {
                let (function, nanos) =
                    if step % 4 == 0 { ("query", 800_000) } else { ("render", 200_000) };
                let stack = format!("time.Sleep<main.{function}<main.step{g}x{step}<main.worker");
                let task = (second * 10 + g) * 2000 + step;
                time += nanos;
                wait(trace.task(task, "job"), g, ("sleep", &stack), time).end_task(task);
            }
        }
        match second {
            0 => trace.end_generation(),
            _ => trace.on(1, 700 * MS).status(1, WAITING),
        };
    }
    stop(&mut trace, 1400 * MS)
}

#[test]
fn very_many_stacks_add_up_alike_on_any_number_of_threads() {
    let bytes = steps_at_many_stacks();
    let results = [1, 6].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            (diagnose(&bytes), convert(Options::new().types([ProfileType::Wall]), &bytes))
        })
    });
    assert_eq!(format!("{:?}", results[0]), format!("{:?}", results[1]));
    let (diagnosis, profile) = &results[1];

    let jobs = diagnosis.work().iter().find(|work| work.name() == "job").unwrap();
    let causes: Vec<_> = jobs
        .causes()
        .iter()
        .map(|cause| (cause.location().unwrap().function(), cause.time()))
        .collect();
    let millis = Duration::from_millis;
    assert_eq!(causes, [("main.query", millis(6400)), ("main.render", millis(4800))]);
    assert_eq!(jobs.count(), 32_000);
    // Each stack is one worker's, and all eight come to the line.
    let finding = diagnosis.findings().iter().find(|one| place(one) == "main.query").unwrap();
    assert_eq!(finding.parties()[0].goroutines(), 8);

    let records = profile.records().iter().filter(|one| one.label("state") != Some("runnable"));
    let sleeps: Vec<_> = records.filter(|one| one.stack()[0].function() == "time.Sleep").collect();
    assert_eq!(sleeps.len(), 16_000);
    assert!(sleeps.iter().all(|record| record.count() == 2));
    assert!(sleeps[..4000].iter().all(|record| record.time() == Duration::from_micros(1600)));
}
