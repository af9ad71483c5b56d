//! One request and its critical path, as analysis tools get them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Reason, State};
use crate::blame::Piece;
use crate::diagnosis::WorkKind;
use crate::go_names;
use crate::profile::{Frame, Resolver};
use crate::requests;
use crate::symbols::StackId;
use crate::text::{Printable, brief};
use crate::waits::{Kind, Span};

/// One request. See [`Options::for_each_request`](crate::Options::for_each_request).
#[derive(Clone, Debug)]
pub struct Request {
    trace: usize,
    id: u64,
    kind: WorkKind,
    pub(crate) name: Arc<str>,
    goroutine: u64,
    start: u64,
    end: u64,
    pub(crate) span: Span,
    path: Vec<Segment>,
}

/// A stretch of a [`Request`]'s critical path: what one goroutine did while it held the request up.
#[derive(Clone, Debug)]
pub struct Segment {
    goroutine: u64,
    start: u64,
    end: u64,
    kind: Kind,
    pub(crate) reason: Arc<str>,
    pub(crate) stack: Arc<[Frame]>,
    request_stack: Option<Arc<[Frame]>>,
}

impl Request {
    pub(super) fn resolve(
        request: requests::Request,
        path: &[Piece],
        trace: usize,
        resolver: &mut Resolver<'_>,
    ) -> Self {
        let name = resolver.name(request.name.unwrap_or_default());
        let segment = |&Piece { goroutine, start, end, cause, .. }: &Piece| Segment {
            goroutine,
            start,
            end,
            kind: cause.kind,
            reason: resolver.reason(cause.reason),
            stack: resolver.cause(cause),
            request_stack: (cause.victim != StackId::NONE).then(|| resolver.stack(cause.victim)),
        };
        let kind = match () {
            _ if request.is_main => WorkKind::Main,
            _ if request.is_named_by_task => WorkKind::Task,
            _ => WorkKind::Request,
        };
        let requests::Request { id, goroutine, start, end, span, .. } = request;
        Self {
            trace,
            id,
            kind,
            name,
            goroutine,
            start,
            end,
            span,
            path: path.iter().map(segment).collect(),
        }
    }

    /// Which of the input's traces it is in, from zero.
    pub fn trace(&self) -> usize {
        self.trace
    }

    /// An ID that no other request of this reading has. Waits, tasks, regions and logs refer to it.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// `Task` if a task names it, `Main` for the run of a program that has no request, or else `Request`.
    pub fn kind(&self) -> WorkKind {
        self.kind
    }

    /// Its top-level task, its handler's function, or `[unknown]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The ID of the goroutine on which it began.
    pub fn goroutine(&self) -> u64 {
        self.goroutine
    }

    /// When it began, from the trace's start.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.start)
    }

    /// How long it took, or as much of that as the trace and any window hold.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end - self.start)
    }

    /// For one that is not wholly in the trace, the value of its `span` label.
    pub fn span(&self) -> Option<&str> {
        self.span.label()
    }

    /// Its critical path, in the order of time. The segments fill its duration exactly.
    pub fn path(&self) -> &[Segment] {
        &self.path
    }

    /// One line with no control character: its name, its latency, and the place that took most of that.
    pub fn summary(&self) -> String {
        self.summary_since(self, self.duration())
    }

    /// As [`summary`](Self::summary), for a request whose `first` part is in an earlier trace. That
    /// part gives the name, and `age` is the time since it began.
    pub fn summary_since(&self, first: &Self, age: Duration) -> String {
        fn place(stack: &[Frame]) -> Cow<'_, str> {
            let functions: Vec<_> = stack.iter().map(Frame::function).collect();
            go_names::without_path(functions[go_names::frame_to_show(&functions)])
        }
        let mut causes = BTreeMap::<_, Duration>::new();
        for segment in &self.path {
            // Such a wait has only the next stack that its goroutine showed.
            let is_known = segment.kind != Kind::Unknown;
            let cause =
                (place(segment.stack()), segment.reason(), segment.request_stack().map(place));
            *causes.entry(is_known.then_some(cause)).or_default() += segment.duration();
        }
        let has_start = !matches!(first.span, Span::BeforeTrace | Span::WholeTrace);
        let age = format!("{}{}", if has_start { "" } else { "at least " }, brief(age));
        let mut line = match self.span {
            Span::OpenAtEnd | Span::WholeTrace => {
                format!("{} has not ended after {age}", first.name)
            }
            _ => format!("{} took {age}", first.name),
        };
        let least = if first.span == self.span { "" } else { "at least " };
        match causes.into_iter().max_by_key(|&(_, time)| time) {
            Some((Some((place, reason, waiter)), time)) => {
                line += &format!(", {least}{} of it in {place} ({reason})", brief(time));
                line.extend(
                    waiter
                        .filter(|waiter| *waiter != place)
                        .map(|waiter| format!(", for which {waiter} waited")),
                );
            }
            Some((None, time)) => {
                line += &format!(", {} of it in a wait that the trace does not show", brief(time))
            }
            None => {}
        }
        Printable(&line).to_string()
    }
}

impl Segment {
    /// The ID of the goroutine at the chain's end.
    pub fn goroutine(&self) -> u64 {
        self.goroutine
    }

    /// When it began, from the trace's start.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.start)
    }

    /// How long it lasted.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.end - self.start)
    }

    /// That goroutine's state: `running`, `runnable`, `syscall` or `blocked`.
    pub fn state(&self) -> &str {
        self.kind.state_name()
    }

    /// Why, such as `network`, `sleep` or `gc`.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Its [`state`](Self::state), to match on.
    pub fn state_kind(&self) -> State {
        State::of(self.kind)
    }

    /// Its [`reason`](Self::reason), to match on.
    pub fn reason_kind(&self) -> Reason {
        Reason::of(&self.reason)
    }

    /// Its stack as the `latency` profile has it: the cause's leaf first, and the request's root last.
    pub fn stack(&self) -> &[Frame] {
        &self.stack
    }

    /// The request's own part of that stack, if it waited for another goroutine.
    pub fn request_stack(&self) -> Option<&[Frame]> {
        self.request_stack.as_deref()
    }
}
