//! What must hold of any bytes at all. The fuzz targets and the cut-and-flip test share it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use trace2pprof::{
    Batch, Comparison, Format, Frame, Input, Label, Options, Output, Profile, ProfileType, Record,
    RecordKind, Verdict,
};

/// Converts with waits summed on the spot, with each one kept and labelled, and under blame.
/// None may panic. If they find no damage, the first two must have the same sums by stack, and
/// blame the same totals. The latency profile must add up to its requests, and a finding
/// must be one short line. A trace is no better or worse than itself, and a damaged one is never
/// `ok`. Returns the `sync` profile.
pub fn check(bytes: &[u8]) -> trace2pprof::Result<Profile> {
    let options = Options::new()
        .types(ProfileType::GO)
        .go_compatible(true)
        .all_waits(bytes.len().is_multiple_of(2));
    let plain = options.convert_all(Input::bytes(bytes));
    let types = ProfileType::GO.into_iter().chain([ProfileType::Wall]);
    let options = options.types(types).labels([Label::Goroutine, Label::Task, Label::Region]);
    for blame in [false, true] {
        let rich = options.clone().blame(blame).statistics(true).convert_all(Input::reader(bytes));
        match (&plain, &rich) {
            (Ok(plain), Ok(rich)) => {
                for profile in rich {
                    Output::new(Format::Text).write(profile, std::io::sink()).unwrap();
                }
                let is_whole = plain[0].warnings().chain(rich[0].warnings()).next().is_none();
                for (plain, rich) in plain.iter().zip(rich).filter(|_| is_whole) {
                    let counts = |profile: &Profile| (profile.duration(), profile.total().count());
                    assert_eq!(counts(plain), counts(rich));
                    // A clock that runs backwards over an edge shortens more waits if each is kept.
                    assert!(rich.total().time() <= plain.total().time());
                    let has_edges =
                        cfg!(fuzzing) || plain.traces().iter().any(|trace| trace.generations() > 1);
                    let is_same = rich.total() == plain.total();
                    assert!(is_same || has_edges);
                    assert!(blame || !is_same || by_stack(plain) == by_stack(rich));
                }
            }
            (Err(error), _) | (_, Err(error)) => {
                assert!(!error.to_string().chars().any(char::is_control))
            }
        }
    }
    let analyses = Options::new().types([ProfileType::Latency, ProfileType::Gc, ProfileType::Cpu]);
    let analyses = analyses.all_waits(true).hide_idle(true).labels([Label::Request]);
    if let Ok(profiles) = analyses.convert_all(Input::bytes(bytes)) {
        let mut sum = std::time::Duration::ZERO;
        let listed =
            analyses.for_each_request(Input::bytes(bytes), |request| sum += request.duration());
        let is_whole =
            listed.is_ok_and(|traces| traces.iter().all(|trace| trace.damage().is_empty()));
        assert!(
            !is_whole
                || profiles[0].warnings().next().is_some()
                || sum == profiles[0].total().time()
        );
    }
    sum_wall_time(bytes);
    diagnose(bytes);
    take_apart(bytes);
    export(bytes);
    plain.map(|mut profiles| profiles.remove(0))
}

/// Summed on the spot, it has as many stretches as timelines have, and no less time.
fn sum_wall_time(bytes: &[u8]) {
    let wall = Options::new().types([ProfileType::Wall]);
    let [summed, kept] = [wall.clone(), wall.labels([Label::Goroutine])]
        .map(|options| options.convert(Input::bytes(bytes)));
    if let (Ok(summed), Ok(kept)) = (summed, kept)
        && kept.warnings().next().is_none()
    {
        assert_eq!(summed.total().count(), kept.total().count());
        assert!(kept.total().time() <= summed.total().time());
    }
}

fn diagnose(bytes: &[u8]) {
    let options = Options::new().charts(!bytes.len().is_multiple_of(3));
    for diagnosis in options.diagnose(Input::bytes(bytes)).into_iter().flatten() {
        for summary in diagnosis.findings().iter().map(|finding| finding.summary()) {
            assert!(summary.chars().count() <= 200 && !summary.chars().any(char::is_control));
        }
        let comparison = Comparison::new(diagnosis.clone(), diagnosis.clone());
        assert!(matches!(comparison.verdict(), Verdict::Same | Verdict::Unknown));
        let is_damaged = diagnosis.trace().damage().iter().any(|damage| damage.loses_events());
        assert!(
            !is_damaged || (diagnosis.grade() != "ok" && comparison.verdict() == Verdict::Unknown)
        );
        for format in [Format::Text, Format::Html] {
            let (output, one) = (Output::new(format), std::slice::from_ref(&diagnosis));
            let written = output
                .write_diagnoses(one, std::io::sink())
                .and(output.write_comparison(&comparison, std::io::sink()));
            assert!(
                written.is_ok()
                    || (format == Format::Html
                        && written.is_err_and(|error| error.to_string().contains("feature")))
            );
        }
    }
}

fn export(bytes: &[u8]) {
    let options = Options::new().types([ProfileType::Wall]);
    let mut lives = std::time::Duration::ZERO;
    let mut waits = std::time::Duration::ZERO;
    let read =
        options.for_each_record(Input::bytes(bytes), RecordKind::ALL, |record| match record {
            Record::Wait(wait) => waits += wait.duration(),
            Record::Goroutine(one) => {
                lives += one.running + one.runnable + one.syscall + one.blocked
            }
            _ => {}
        });
    assert!(read.is_err() || lives == waits);
    let format = [Format::Perfetto, Format::Jsonl, Format::Parquet][bytes.len() % 3];
    let trace = std::io::Cursor::new(bytes.to_vec());
    let batch = Batch::new().input("t", || Input::reader(trace));
    let _ = batch.export(&options, &Output::new(format), std::io::sink());
}

fn take_apart(bytes: &[u8]) {
    let options = Options::new().types([ProfileType::Sync, ProfileType::Latency]);
    let mut left = 100;
    let _ = options.for_each_interval(
        Input::bytes(bytes),
        std::time::Duration::from_millis(700),
        |_, _| {
            left -= 1;
            if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        },
    );
    let _ = options.for_each_excerpt(Input::reader(bytes), |excerpt| {
        assert!(excerpt.bytes().len() < bytes.len() || !bytes.starts_with(b"go"));
        ControlFlow::<()>::Continue(())
    });
}

fn by_stack(profile: &Profile) -> BTreeMap<&[Frame], (u64, u128)> {
    let mut sums = BTreeMap::<_, (u64, u128)>::new();
    for record in profile.records() {
        let sum = sums.entry(record.stack()).or_default();
        *sum = (sum.0 + record.count(), sum.1 + record.time().as_nanos());
    }
    sums
}
