//! A trace taken apart: intervals, cuts, and streams that stop early.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use trace2pprof::{
    Error, Excerpt, Format, Frame, Input, Options, Output, Profile, ProfileRecord, ProfileType,
};

use crate::support::builder::{Builder, NO_THREAD, RUNNING, WAITING};
use crate::support::{convert, pprof, read, rows, sum_of, table};

const SECOND: u64 = 1_000_000_000;

/// Three generations of a second, in which goroutine 2 waits from 0.5 s to 2.25 s.
fn long_wait() -> Builder {
    let mut trace = Builder::new(26);
    trace.on(1, 0).status(2, RUNNING).at(SECOND / 2).block("chan receive", "main.wait");
    for second in 0..3 {
        trace.on(0, second * SECOND).status(1, RUNNING);
        if second > 0 {
            trace.on(NO_THREAD, second * SECOND).status(2, WAITING);
        }
        if second == 2 {
            trace.on(0, 9 * SECOND / 4).unblock(2, "main.wake");
        }
        trace.on(0, (second + 1) * SECOND).region(0, "tick").end_generation();
    }
    trace
}

fn intervals(options: &Options, input: Input<'_>, every: Duration) -> Vec<Vec<Profile>> {
    let mut all = Vec::new();
    let flow = options.for_each_interval(input, every, |_, profiles| {
        all.push(profiles);
        Continue::<()>(())
    });
    assert!(flow.unwrap().is_continue());
    all
}

#[test]
fn an_open_wait_is_clipped_to_each_interval() {
    let bytes = long_wait().bytes;
    for input in [Input::bytes(&bytes), Input::reader(&bytes[..])] {
        let all = intervals(&Options::new(), input, Duration::from_millis(800));
        let sums = all.iter().map(|profiles| {
            (profiles[0].total().time().as_millis(), profiles[0].duration().as_millis())
        });
        assert_eq!(sums.collect::<Vec<_>>(), [(300, 800), (800, 800), (650, 800), (0, 600)]);
    }
}

#[test]
fn an_interval_comes_before_the_stream_goes_on() {
    struct Stalled;
    impl std::io::Read for Stalled {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            panic!("read on before the first interval was given");
        }
    }
    let trace = long_wait();
    let input = Input::reader(std::io::Read::chain(&trace.bytes[..trace.extents[0].end], Stalled));
    let first =
        Options::new().for_each_interval(input, Duration::from_millis(800), |index, profiles| {
            Break((index, profiles[0].total().time()))
        });
    assert_eq!(first.unwrap().break_value(), Some((0, Duration::from_millis(300))));
}

#[test]
fn intervals_add_up_to_all_waits() {
    let types = ProfileType::GO.into_iter().chain([ProfileType::Wall, ProfileType::Latency]);
    let options = Options::new().types(types).all_waits(true);
    for name in [
        "planted/leak",
        "planted/shop",
        "faults/send-lock",
        "go1.21/leak",
        "go1.22/prestart",
        "damaged/killed",
    ] {
        let bytes = read(&format!("{name}.trace"));
        let all = intervals(&options, Input::bytes(&bytes), Duration::from_millis(300));
        for (index, whole) in options.convert_all(Input::bytes(&bytes)).unwrap().iter().enumerate()
        {
            let sum = all
                .iter()
                .map(|profiles| profiles[index].clone())
                .reduce(|sum, more| sum.merge(more).unwrap())
                .unwrap();
            assert_eq!(
                (sum.total().time(), sum.duration()),
                (whole.total().time(), whole.duration()),
                "{name} {index}"
            );
        }
    }
}

fn excerpts(options: Options, bytes: &[u8]) -> trace2pprof::Result<Vec<Excerpt>> {
    let mut all = Vec::new();
    let each = |excerpt| {
        all.push(excerpt);
        Continue::<()>(())
    };
    options.for_each_excerpt(Input::bytes(bytes), each).map(|_| all)
}

#[test]
fn a_cut_is_the_generations_that_cover_the_window() {
    let (trace, ms) = (long_wait(), Duration::from_millis);
    for (from, to, covering) in
        [(1200, 1300, 1..2), (900, 2000, 0..2), (2500, 9000, 2..3), (4000, 5000, 0..0)]
    {
        let cut = excerpts(Options::new().from(ms(from)).to(ms(to)), &trace.bytes).unwrap();
        assert!(
            cut.iter()
                .map(Excerpt::bytes)
                .eq(trace.extents[covering].iter().map(|extent| &trace.bytes[extent.clone()]))
        );
        assert!(cut.iter().enumerate().all(|(index, excerpt)| excerpt.follows() == (index > 0)
            && excerpt.header() == &trace.bytes[..16]));
    }
    let old = excerpts(Options::new(), &read("go1.21/convoy.trace"));
    assert!(matches!(old, Err(Error::OldFormat { .. })));
}

#[test]
fn a_caller_can_stop_a_stream() {
    let (bytes, mut calls) = (read("planted/shop.trace").repeat(3), 0);
    let mut fail = || {
        calls += 1;
        Break("full")
    };
    let waits = Options::new().try_for_each_wait(Input::bytes(&bytes), |_| fail()).unwrap();
    let requests = Options::new().try_for_each_request(Input::bytes(&bytes), |_| fail()).unwrap();
    assert_eq!(
        (waits.break_value(), requests.break_value(), calls),
        (Some("full"), Some("full"), 2)
    );
}

#[test]
fn only_profiles_of_one_type_merge() {
    let bytes = long_wait().bytes;
    let [sync, wall] = [ProfileType::Sync, ProfileType::Wall]
        .map(|kind| convert(Options::new().types([kind]), &bytes));
    let once = rows(&[("main.wait", 1, 7 * SECOND / 4)]);
    assert_eq!(table(&sync.clone().merge(sync.clone()).unwrap()), sum_of([once.clone(), once]));
    assert!(sync.merge(wall).is_err());
}

#[test]
fn a_profile_for_a_store_fits_with_its_totals_kept() {
    for (count, name) in [(20_000, 10), (5_000, 2_000)] {
        let record = |n: u64| {
            ProfileRecord::new(
                [Frame::new(format!("{n:0name$}"), "", 0, n)],
                2,
                Duration::from_nanos(n),
            )
        };
        let (profile, mut bytes) =
            (Profile::new(ProfileType::Sync, (1..=count).map(record)), Vec::new());
        Output::new(Format::Pprof).for_stores(true).write(&profile, &mut bytes).unwrap();
        let unpacked =
            std::io::copy(&mut flate2::read::GzDecoder::new(&bytes[..]), &mut std::io::sink())
                .unwrap();
        let sums = pprof::decode(&bytes).table();
        assert!((500..=16_000).contains(&sums.len()) && unpacked < 2 << 20);
        let total = sums.values().fold((0, 0), |total, sum| (total.0 + sum.0, total.1 + sum.1));
        assert_eq!(total, (2 * count, count * (count + 1) / 2));
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_command_cuts_and_writes_intervals() {
    use crate::shell::{outputs, run_with};
    let (folder, trace) = (tempfile::tempdir().unwrap(), long_wait());
    let run = |arguments| run_with(&folder, arguments, &trace.bytes);
    assert_eq!(
        run("- --format trace --from 1.2s --to 1.3s").stdout,
        [&trace.bytes[..16], &trace.bytes[trace.extents[1].clone()]].concat()
    );
    assert_eq!(run("- --format trace --from 9s -o none.trace").code, 1);
    assert_eq!(run("- --every 2s --out-dir . --format json").code, 0);
    assert_eq!(outputs(&folder), ["stdin.000000.sync.json", "stdin.000001.sync.json"]);
}
