//! The columns of each table. `docs/exports.md` lists them for users, and they are a promise: add to
//! them, and change none.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Sink;
use super::texts::{Stacks, Text};
use crate::go_names;
use crate::options::nanos;
use crate::profile::Frame;
use crate::records::{
    Cut, Goroutine, Heap, Log, Record, RecordKind, Region, Request, Task, Unit, Wait,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Number,
    Text,
    Flag,
}

#[derive(Clone, Copy)]
pub enum Cell<'c> {
    Null,
    Number(u64),
    Text(Text<'c>),
    Flag(bool),
}

/// A format of tables. It gets each row's cells in the order of [`schema`].
pub trait Rows {
    fn put(&mut self, column: usize, cell: Cell<'_>);
    fn end_row(&mut self) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

/// How to get a column's cell from a record.
enum Get<T> {
    Number(fn(&T) -> Option<u64>),
    Time(fn(&T) -> Duration),
    Name(fn(&T) -> Option<&Arc<str>>),
    Word(fn(&T) -> Option<&'static str>),
    Flag(fn(&T) -> bool),
    /// The frame to look at: its function, file and line.
    Function(fn(&T) -> Option<&Arc<[Frame]>>),
    File(fn(&T) -> Option<&Arc<[Frame]>>),
    Line(fn(&T) -> Option<&Arc<[Frame]>>),
    Stack(fn(&T) -> Option<&Arc<[Frame]>>),
}

type Columns<T> = &'static [(&'static str, Get<T>)];

/// A cycle or a pause.
struct Gc {
    kind: &'static str,
    name: Option<Arc<str>>,
    id: Option<u64>,
    goroutine: Option<u64>,
    stack: Option<Arc<[Frame]>>,
    start: Duration,
    duration: Duration,
    cut: Option<Cut>,
}

const WAITS: Columns<Wait> = &[
    ("type", Get::Word(|wait| Some(wait.profile_type().name()))),
    ("start_ns", Get::Time(Wait::start)),
    ("duration_ns", Get::Time(Wait::duration)),
    ("span", Get::Word(|wait| wait.span.label())),
    ("goroutine", Get::Number(|wait| Some(wait.goroutine()))),
    ("entry_function", Get::Name(|wait| Some(&wait.entry))),
    ("is_system", Get::Flag(Wait::is_system)),
    ("state", Get::Word(|wait| Some(wait.kind.state_name()))),
    ("reason", Get::Name(|wait| Some(&wait.reason))),
    ("function", Get::Function(|wait| Some(&wait.stack))),
    ("file", Get::File(|wait| Some(&wait.stack))),
    ("line", Get::Line(|wait| Some(&wait.stack))),
    ("stack", Get::Stack(|wait| Some(&wait.stack))),
    ("waker", Get::Number(Wait::waker)),
    ("waker_function", Get::Function(|wait| wait.waker_stack.as_ref())),
    ("request_id", Get::Number(Wait::request_id)),
    ("request", Get::Name(|wait| wait.request.as_ref())),
    ("task_id", Get::Number(Wait::task_id)),
    ("task", Get::Name(|wait| wait.task.as_ref())),
    ("region_id", Get::Number(Wait::region_id)),
    ("region", Get::Name(|wait| wait.region.as_ref())),
];

const REQUESTS: Columns<Request> = &[
    ("id", Get::Number(|request| Some(request.id()))),
    ("name", Get::Name(|request| Some(&request.name))),
    ("kind", Get::Word(|request| Some(request.kind().name()))),
    ("start_ns", Get::Time(Request::start)),
    ("duration_ns", Get::Time(Request::duration)),
    ("span", Get::Word(|request| request.span.label())),
    ("goroutine", Get::Number(|request| Some(request.goroutine()))),
];

const WORK: Columns<Unit> = &[
    ("kind", Get::Word(|unit| Some(unit.kind.name()))),
    ("name", Get::Name(|unit| Some(&unit.name))),
    ("start_ns", Get::Time(|unit| unit.start)),
    ("duration_ns", Get::Time(|unit| unit.duration)),
    ("span", Get::Word(|unit| unit.cut.map(Cut::name))),
    ("goroutine", Get::Number(|unit| Some(unit.goroutine))),
    ("request_id", Get::Number(|unit| unit.request)),
];

const GOROUTINES: Columns<Goroutine> = &[
    ("id", Get::Number(|goroutine| Some(goroutine.id))),
    ("name", Get::Name(|goroutine| Some(&goroutine.name))),
    ("start_ns", Get::Time(|goroutine| goroutine.start)),
    ("duration_ns", Get::Time(|goroutine| goroutine.duration)),
    ("span", Get::Word(|goroutine| goroutine.cut.map(Cut::name))),
    ("is_system", Get::Flag(|goroutine| goroutine.is_system)),
    ("creator", Get::Number(|goroutine| goroutine.creator)),
    ("creator_function", Get::Function(|goroutine| goroutine.creator_stack.as_ref())),
    ("running_ns", Get::Time(|goroutine| goroutine.running)),
    ("runnable_ns", Get::Time(|goroutine| goroutine.runnable)),
    ("syscall_ns", Get::Time(|goroutine| goroutine.syscall)),
    ("blocked_ns", Get::Time(|goroutine| goroutine.blocked)),
];

const TASKS: Columns<Task> = &[
    ("id", Get::Number(|task| Some(task.id))),
    ("name", Get::Name(|task| Some(&task.name))),
    ("start_ns", Get::Time(|task| task.start)),
    ("duration_ns", Get::Time(|task| task.duration)),
    ("span", Get::Word(|task| task.cut.map(Cut::name))),
    ("parent", Get::Number(|task| task.parent)),
    ("goroutine", Get::Number(|task| Some(task.goroutine))),
    ("request_id", Get::Number(|task| task.request)),
];

const REGIONS: Columns<Region> = &[
    ("id", Get::Number(|region| Some(region.id))),
    ("name", Get::Name(|region| Some(&region.name))),
    ("start_ns", Get::Time(|region| region.start)),
    ("duration_ns", Get::Time(|region| region.duration)),
    ("span", Get::Word(|region| region.cut.map(Cut::name))),
    ("parent", Get::Number(|region| region.parent)),
    ("goroutine", Get::Number(|region| Some(region.goroutine))),
    ("request_id", Get::Number(|region| region.request)),
    ("task_id", Get::Number(|region| region.task)),
];

const LOGS: Columns<Log> = &[
    ("start_ns", Get::Time(|log| log.time)),
    ("category", Get::Name(|log| Some(&log.category))),
    ("message", Get::Name(|log| Some(&log.message))),
    ("goroutine", Get::Number(|log| Some(log.goroutine))),
    ("function", Get::Function(|log| Some(&log.stack))),
    ("file", Get::File(|log| Some(&log.stack))),
    ("line", Get::Line(|log| Some(&log.stack))),
    ("request_id", Get::Number(|log| log.request)),
    ("task_id", Get::Number(|log| log.task)),
    ("region_id", Get::Number(|log| log.region)),
];

const GC: Columns<Gc> = &[
    ("kind", Get::Word(|gc| Some(gc.kind))),
    ("id", Get::Number(|gc| gc.id)),
    ("name", Get::Name(|gc| gc.name.as_ref())),
    ("start_ns", Get::Time(|gc| gc.start)),
    ("duration_ns", Get::Time(|gc| gc.duration)),
    ("span", Get::Word(|gc| gc.cut.map(Cut::name))),
    ("goroutine", Get::Number(|gc| gc.goroutine)),
    ("function", Get::Function(|gc| gc.stack.as_ref())),
];

const HEAP: Columns<Heap> = &[
    ("start_ns", Get::Time(|heap| heap.time)),
    ("size_bytes", Get::Number(|heap| heap.size)),
    ("goal_bytes", Get::Number(|heap| heap.goal)),
];

/// The name and the type of each column. The first is the trace's name.
pub fn schema(kind: RecordKind) -> Vec<(&'static str, Type)> {
    fn of<T>(columns: Columns<T>) -> Vec<(&'static str, Type)> {
        let column = |(name, get): &(&'static str, Get<T>)| match get {
            Get::Number(_) | Get::Time(_) | Get::Line(_) => (*name, Type::Number),
            Get::Flag(_) => (*name, Type::Flag),
            _ => (*name, Type::Text),
        };
        [("trace", Type::Text)].into_iter().chain(columns.iter().map(column)).collect()
    }
    match kind {
        RecordKind::Waits => of(WAITS),
        RecordKind::Requests => of(REQUESTS),
        RecordKind::Work => of(WORK),
        RecordKind::Goroutines => of(GOROUTINES),
        RecordKind::Tasks => of(TASKS),
        RecordKind::Regions => of(REGIONS),
        RecordKind::Logs => of(LOGS),
        RecordKind::Gc => of(GC),
        RecordKind::Heap => of(HEAP),
    }
}

/// What the columns show of a stack.
struct Shown {
    function: Arc<str>,
    file: Arc<str>,
    line: u64,
    stack: Arc<str>,
}

impl Shown {
    fn of(stack: &[Frame]) -> Self {
        let mut functions: Vec<_> = stack.iter().map(Frame::function).collect();
        let frame = &stack[go_names::frame_to_show(&functions)];
        functions.reverse();
        Self {
            function: frame.function().into(),
            file: frame.file().into(),
            line: frame.line(),
            stack: functions.join(";").into(),
        }
    }
}

/// Makes rows of records.
pub struct Table<R> {
    rows: R,
    stacks: Stacks<Shown>,
}

impl<R: Rows> Table<R> {
    pub fn new(rows: R) -> Self {
        Self { rows, stacks: Stacks::new() }
    }

    fn add<T>(&mut self, trace: &Arc<str>, columns: Columns<T>, record: &T) -> io::Result<()> {
        self.rows.put(0, Cell::Text(Text::Shared(trace)));
        for (column, (_, get)) in (1..).zip(columns) {
            let cell = match *get {
                Get::Number(get) => get(record).map(Cell::Number),
                Get::Time(get) => Some(Cell::Number(nanos(get(record)))),
                Get::Name(get) => get(record).map(Text::Shared).map(Cell::Text),
                Get::Word(get) => get(record).map(Text::Static).map(Cell::Text),
                Get::Flag(get) => Some(Cell::Flag(get(record))),
                Get::Function(stack) | Get::File(stack) | Get::Line(stack) | Get::Stack(stack) => {
                    stack(record).map(|stack| self.stacks.get(stack, Shown::of)).map(|shown| {
                        match get {
                            Get::Function(_) => Cell::Text(Text::Shared(&shown.function)),
                            Get::File(_) => Cell::Text(Text::Shared(&shown.file)),
                            Get::Line(_) => Cell::Number(shown.line),
                            _ => Cell::Text(Text::Shared(&shown.stack)),
                        }
                    })
                }
            };
            self.rows.put(column, cell.unwrap_or(Cell::Null));
        }
        self.rows.end_row()
    }
}

impl<R: Rows> Sink for Table<R> {
    fn take(&mut self, trace: &Arc<str>, record: Record<'_>) -> io::Result<()> {
        match record {
            Record::Wait(wait) => self.add(trace, WAITS, wait),
            Record::Request(request) => self.add(trace, REQUESTS, request),
            Record::Work(unit) => self.add(trace, WORK, unit),
            Record::Goroutine(goroutine) => self.add(trace, GOROUTINES, goroutine),
            Record::Task(task) => self.add(trace, TASKS, task),
            Record::Region(region) => self.add(trace, REGIONS, region),
            Record::Log(log) => self.add(trace, LOGS, log),
            Record::Heap(heap) => self.add(trace, HEAP, heap),
            Record::GcCycle(cycle) => {
                let gc = Gc {
                    kind: "cycle",
                    name: None,
                    id: Some(cycle.id),
                    goroutine: None,
                    stack: None,
                    start: cycle.start,
                    duration: cycle.duration,
                    cut: cycle.cut,
                };
                self.add(trace, GC, &gc)
            }
            Record::Pause(pause) => {
                let gc = Gc {
                    kind: "pause",
                    name: Some(pause.name.clone()),
                    id: None,
                    goroutine: pause.goroutine,
                    stack: pause.stack.clone(),
                    start: pause.start,
                    duration: pause.duration,
                    cut: pause.cut,
                };
                self.add(trace, GC, &gc)
            }
        }
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.rows.finish()
    }
}
