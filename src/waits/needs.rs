//! What a kind of result needs of the stages before it. Each stage does no more than that.

use super::journal::Topics;
use super::kind::Kinds;
use crate::options::{Filter, Label, Options, ProfileType};

/// The default is the fastest way: waits are summed on the spot, and nothing else is followed.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Waits go to the caller one by one, and cannot be taken back.
    pub stream: bool,
    /// Each period of this many nanoseconds has results of its own.
    pub every: Option<u64>,
    /// The input's traces are added up, so a generation that comes twice has to count once.
    pub merge: bool,
    /// Running counts, and is cut wherever a region begins or ends.
    pub runs: bool,
    /// Every interval is kept in its timeline. All that follow imply this.
    pub intervals: bool,
    /// The task and region that each wait is in.
    pub scopes: bool,
    pub requests: bool,
    /// The request that each goroutine is in.
    pub members: bool,
    /// A program with no request has the run of `main` for one.
    pub main_as_request: bool,
    /// Where goroutines wait for work.
    pub loops: bool,
    /// Running is told from work for the runtime.
    pub runtime_work: bool,
    pub cpu_samples: bool,
    /// Earlier timelines are kept as far back as the oldest open request.
    pub paths: bool,
    /// Earlier timelines are kept as far back as the oldest open wait of these kinds.
    pub blamed: Option<Kinds>,
    /// The newest timelines are kept whatever is open.
    pub recent_past: bool,
    /// What is kept beside the intervals.
    pub journal: Option<Topics>,
}

/// What becomes of most intervals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Summed,
    SummedWithRuns,
    Kept,
}

impl Needs {
    /// What the profiles that `options` ask for need.
    pub fn of_profiles(options: &Options) -> Self {
        let has = |profile| options.has_type(profile);
        let latency = has(ProfileType::Latency);
        let scopes = options.has_label(Label::Task)
            || options.has_label(Label::Region)
            || options.has_filter([Filter::Task, Filter::Region]);
        let members = (options.is_by_request() || options.hide_idle)
            && options.types != [ProfileType::Latency];
        let by_goroutine =
            options.has_label(Label::Goroutine) || options.has_filter([Filter::Goroutine]);
        // `sched` has a wait for a CPU under its waker's stack, and these look at its own.
        let by_two_stacks = has(ProfileType::Sched)
            && (has(ProfileType::Wall) || options.has_filter([Filter::Focus, Filter::Ignore]));
        // An assist of the collector may have the only stack that names a request. But it cuts a
        // run in two, which `wall` would count, so there it is read only if the name decides.
        let names_requests =
            members && (!has(ProfileType::Wall) || options.has_filter([Filter::Request]));
        Self {
            intervals: by_goroutine || by_two_stacks,
            scopes,
            runs: scopes || has(ProfileType::Wall),
            requests: members || latency,
            members,
            main_as_request: options.main_as_request,
            loops: options.hide_idle,
            runtime_work: has(ProfileType::Gc) || latency || names_requests,
            cpu_samples: has(ProfileType::Cpu) || latency,
            paths: latency,
            blamed: options.blame.then(|| Kinds::wanted(options)),
            recent_past: options.blame,
            ..Self::default()
        }
    }

    /// The same, for results that go to the caller one by one, with their tasks and regions.
    pub fn streamed(self) -> Self {
        Self { stream: true, merge: true, scopes: true, runs: true, ..self }
    }

    /// Whether results go to the caller as the trace is read, and so cannot wait for later events.
    pub fn are_urgent(&self) -> bool {
        self.stream || self.every.is_some()
    }

    /// Whether waits are walked back through earlier timelines.
    pub fn past(&self) -> bool {
        self.paths || self.blamed.is_some()
    }

    pub fn route(&self) -> Route {
        match () {
            _ if self.keep_intervals() => Route::Kept,
            _ if self.runs => Route::SummedWithRuns,
            _ => Route::Summed,
        }
    }

    /// Whether a wait needs more than one stack and a reason, so that none can be summed on the spot.
    pub fn keep_intervals(&self) -> bool {
        self.intervals
            || self.every.is_some()
            || self.scopes
            || self.requests
            || self.runtime_work
            || self.cpu_samples
            || self.past()
    }
}
