//! A timeline for Perfetto's UI. Perfetto sorts events by time, so each record is written whole as it comes.

mod packets;
mod queue;
mod tracks;

/// Made from `proto/timeline.proto`; a test keeps the two in step.
#[allow(clippy::all)]
mod proto {
    include!("../../../../proto/perfetto.rs");
}

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;

use super::texts::{Stacks, Text};
use super::{Sink, Writer};
use crate::go_names;
use crate::options::nanos;
use crate::profile::Frame;
use crate::records::{Cut, Log, Record, Region, Request, State, Wait};
use crate::text::Printable;
use packets::{Detail, Details, Flow, Packets, SEQUENCE};
use queue::RunQueue;
use tracks::{Top, Tracks};

/// Every time is later by this, so that a region which begins with the trace can be drawn just before another.
const LEAD_NANOS: u64 = 10_000;

pub struct Timeline<'w> {
    packets: Packets<'w>,
    /// The trace in hand, by the address of its name, and how many there have been.
    trace: Option<(Arc<str>, Drawing)>,
    traces: u64,
    last_flow: u64,
    /// When the window begins.
    origin: u64,
}

/// What is being drawn of one trace.
struct Drawing {
    tracks: Tracks,
    queue: RunQueue,
    /// A frame on each line, and the function to show.
    stacks: Stacks<(Arc<str>, Arc<str>)>,
    /// The entry function of a goroutine that is in a region before it has a wait.
    unknown: Arc<str>,
    goal: Option<u64>,
}

fn time(time: Duration) -> u64 {
    nanos(time).saturating_add(LEAD_NANOS)
}

fn times(start: Duration, duration: Duration) -> (u64, u64) {
    (time(start), time(start + duration))
}

fn show(stack: &[Frame]) -> (Arc<str>, Arc<str>) {
    let line = |frame: &Frame| {
        format!("{} {}:{}", Printable(frame.function()), Printable(frame.file()), frame.line())
    };
    let functions: Vec<_> = stack.iter().map(Frame::function).collect();
    let function = go_names::without_path(functions[go_names::frame_to_show(&functions)]);
    (stack.iter().map(line).collect::<Vec<_>>().join("\n").into(), function.into())
}

fn number(number: Option<u64>) -> Option<Detail<'static>> {
    number.map(Detail::Number)
}

fn word(word: Option<&'static str>) -> Option<Detail<'static>> {
    word.map(|word| Detail::Name(Text::Static(word)))
}

fn name(name: Option<&Arc<str>>) -> Option<Detail<'_>> {
    name.map(|name| Detail::Name(Text::Shared(name)))
}

fn slice(
    packets: &mut Packets<'_>,
    track: u64,
    (start, end): (u64, u64),
    name: Text<'_>,
    details: Details<'_>,
) {
    packets.begin((track, start), name, details, Flow::None);
    packets.end((track, end));
}

impl<'w> Timeline<'w> {
    pub fn new(writer: Writer<'w>, from: u64) -> Self {
        Self {
            packets: Packets::new(writer),
            trace: None,
            traces: 0,
            last_flow: 0,
            origin: time(Duration::from_nanos(from)),
        }
    }

    fn end_trace(&mut self) {
        let Some((_, Drawing { mut tracks, queue, .. })) = self.trace.take() else { return };
        let mut last = None;
        for (time, mean) in queue.means().filter(|&(_, mean)| last.replace(mean) != Some(mean)) {
            let track = tracks.top(&mut self.packets, Top::RunQueue);
            self.packets.count((track, time), mean);
        }
    }
}

impl Drawing {
    fn wait(&mut self, packets: &mut Packets<'_>, wait: &Wait, last_flow: &mut u64) {
        let (start, end) = times(wait.start(), wait.duration());
        let state = wait.state_kind();
        let mut next_flow = None;
        if state == State::Runnable {
            self.queue.add(start, end);
            // One that the window cuts was woken before it.
            let is_woken = |&waker: &u64| waker != wait.goroutine() && start > self.queue.origin;
            if let Some(waker) = wait.waker().filter(is_woken) {
                *last_flow += 1;
                next_flow = Some(*last_flow);
                let track = self.tracks.goroutine(packets, waker, &wait.waker_entry).states;
                let stack = wait
                    .waker_stack
                    .as_ref()
                    .map(|stack| Detail::Lines(Text::Shared(&self.stacks.get(stack, show).0)));
                let details = [("goroutine", number(Some(wait.goroutine()))), ("stack", stack)];
                packets.instant(
                    (track, start),
                    Text::Static("wakes"),
                    &details,
                    Flow::From(*last_flow),
                );
            }
        }
        let seat = self.tracks.goroutine(packets, wait.goroutine(), &wait.entry);
        let flow = std::mem::replace(&mut seat.flow, next_flow).filter(|_| state == State::Running);
        let has_stack = matches!(state, State::Blocked | State::Syscall);
        let stack =
            has_stack.then(|| Detail::Lines(Text::Shared(&self.stacks.get(&wait.stack, show).0)));
        let details = [("stack", stack), ("request", name(wait.request.as_ref()))];
        packets.begin(
            (seat.states, start),
            Text::Shared(&wait.reason),
            &details,
            flow.map_or(Flow::None, Flow::To),
        );
        packets.end((seat.states, end));
    }

    fn request(&mut self, packets: &mut Packets<'_>, request: &Request) {
        let (start, end) = times(request.start(), request.duration());
        let track = self.tracks.lane(packets, Top::Requests, &request.name, (start, end));
        let details = [
            ("id", number(Some(request.id()))),
            ("goroutine", number(Some(request.goroutine()))),
            ("span", word(request.span.label())),
        ];
        packets.begin((track, start), Text::Shared(&request.name), &details, Flow::None);
        for segment in request.path() {
            let (lines, function) = self.stacks.get(&segment.stack, show);
            let details = [
                ("reason", name(Some(&segment.reason))),
                ("goroutine", number(Some(segment.goroutine()))),
                ("stack", Some(Detail::Lines(Text::Shared(lines)))),
            ];
            slice(
                packets,
                track,
                times(segment.start(), segment.duration()),
                Text::Shared(function),
                &details,
            );
        }
        packets.end((track, end));
    }

    fn region(&mut self, packets: &mut Packets<'_>, region: &Region) {
        let (start, end) = times(region.start, region.duration);
        // An inner region comes first. Where a window or the trace's start cuts both, the outer has to begin before it.
        let seat = self.tracks.goroutine(packets, region.goroutine, &self.unknown);
        let drawn =
            if seat.last_region.0 == start { seat.last_region.1.saturating_sub(1) } else { start };
        if start <= seat.last_region.0 {
            seat.last_region = (start, drawn);
        }
        let track = self.tracks.regions(packets, region.goroutine, &self.unknown);
        let details = [("task", number(region.task)), ("span", word(region.cut.map(Cut::name)))];
        slice(packets, track, (drawn, end), Text::Shared(&region.name), &details);
    }

    fn log(&mut self, packets: &mut Packets<'_>, log: &Log) {
        let track = self.tracks.regions(packets, log.goroutine, &self.unknown);
        let title =
            if log.category.is_empty() { Text::Static("log") } else { Text::Shared(&log.category) };
        let stack = Detail::Lines(Text::Shared(&self.stacks.get(&log.stack, show).0));
        let details = [
            ("message", name(Some(&log.message))),
            ("task", number(log.task)),
            ("stack", Some(stack)),
        ];
        packets.instant((track, time(log.time)), title, &details, Flow::None);
    }

    fn count(&mut self, packets: &mut Packets<'_>, top: Top, at: Duration, bytes: Option<u64>) {
        if let Some(bytes) = bytes {
            let track = self.tracks.top(packets, top);
            packets.count((track, time(at)), bytes as f64);
        }
    }
}

impl Sink for Timeline<'_> {
    fn take(&mut self, trace: &Arc<str>, record: Record<'_>) -> io::Result<()> {
        if self.trace.as_ref().is_some_and(|(name, _)| !Arc::ptr_eq(name, trace)) {
            self.end_trace();
        }
        let packets = &mut self.packets;
        let (_, drawing) = self.trace.get_or_insert_with(|| {
            self.traces += 1;
            let tracks = Tracks::new(packets, self.traces, trace);
            let queue = RunQueue::new(self.origin);
            (
                trace.clone(),
                Drawing {
                    tracks,
                    queue,
                    stacks: Stacks::new(),
                    unknown: "[unknown]".into(),
                    goal: None,
                },
            )
        });
        match record {
            Record::Wait(wait) => drawing.wait(packets, wait, &mut self.last_flow),
            Record::Request(request) => drawing.request(packets, request),
            Record::Region(region) => drawing.region(packets, region),
            Record::Log(log) => drawing.log(packets, log),
            Record::Task(task) => {
                let times = times(task.start, task.duration);
                let track = drawing.tracks.lane(packets, Top::Tasks, &task.name, times);
                let details = [
                    ("id", number(Some(task.id))),
                    ("parent", number(task.parent)),
                    ("span", word(task.cut.map(Cut::name))),
                ];
                slice(packets, track, times, Text::Shared(&task.name), &details);
            }
            Record::GcCycle(cycle) => {
                let track = drawing.tracks.top(packets, Top::Cycles);
                slice(packets, track, times(cycle.start, cycle.duration), Text::Static("GC"), &[]);
            }
            Record::Pause(pause) => {
                let track = drawing.tracks.top(packets, Top::Pauses);
                let stack = pause
                    .stack
                    .as_ref()
                    .map(|stack| Detail::Lines(Text::Shared(&drawing.stacks.get(stack, show).0)));
                let details = [("goroutine", number(pause.goroutine)), ("stack", stack)];
                slice(
                    packets,
                    track,
                    times(pause.start, pause.duration),
                    Text::Shared(&pause.name),
                    &details,
                );
            }
            Record::Heap(heap) => {
                drawing.count(packets, Top::HeapSize, heap.time, heap.size);
                if std::mem::replace(&mut drawing.goal, heap.goal) != heap.goal {
                    drawing.count(packets, Top::HeapGoal, heap.time, heap.goal);
                }
            }
            Record::Goroutine(_) | Record::Work(_) => {}
        }
        packets.flush(false)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.end_trace();
        self.packets.flush(true)
    }
}

/// A timeline begins with the track of its first trace.
pub fn source_of(head: &[u8]) -> Option<String> {
    let packet = proto::Packet::decode_length_delimited(head.strip_prefix(&[0x0a])?).ok()?;
    packet.track_descriptor.filter(|_| packet.trusted_packet_sequence_id == Some(SEQUENCE))?.name
}
