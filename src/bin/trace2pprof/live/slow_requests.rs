//! Follows the requests of a watched target from scene to scene, since one can outlast many.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use trace2pprof::{Frame, Options, ProfileType, Record, RecordKind, Request};

use super::scene::Scene;

/// A request to tell of.
pub struct Slow {
    pub start: SystemTime,
    /// When it was last seen.
    pub end: SystemTime,
    pub name: String,
    pub summary: String,
    /// It was told of while it was open, and has now ended.
    pub was_told: bool,
}

pub struct SlowRequests {
    least: Duration,
    options: Options,
    /// By goroutine, those that the last scene left open.
    open: HashMap<u64, Open>,
}

#[derive(Clone)]
struct Open {
    start: SystemTime,
    /// As the scene had it that saw it begin, and so knew its task.
    request: Request,
    is_told: bool,
}

impl SlowRequests {
    pub fn new(least: Duration, options: &Options) -> Self {
        Self { least, options: options.clone().main_as_request(false), open: HashMap::new() }
    }

    /// After a gap, nothing says what became of those that were open.
    pub fn forget(&mut self) {
        self.open.clear();
    }

    /// Those that have become too slow since `from`, and those that ended since then too slowly.
    /// Unless a scene `is_last` of its turn, the next has the start of any request that is not yet slow.
    pub fn find(
        &mut self,
        scene: &Scene,
        from: SystemTime,
        is_last: bool,
    ) -> trace2pprof::Result<Vec<Slow>> {
        let mut earlier = std::mem::take(&mut self.open);
        let mut slow = Vec::new();
        let needs_all = is_last || !earlier.is_empty();
        let options =
            self.options.clone().slower_than(if needs_all { Duration::ZERO } else { self.least });
        options.for_each_request(scene.input(), |request| {
            let start = scene.started + request.start();
            let end = start + request.duration();
            let is_open = matches!(request.span(), Some("open-at-end" | "whole-trace"));
            if !is_open && end <= from {
                return;
            }
            // Of the requests on one goroutine, the first that is not yet over is the one that was open.
            let known = earlier.remove(&request.goroutine()).filter(|_| start <= from + SAME);
            if (is_open && is_last) || known.is_some() || request.duration() >= self.least {
                let open =
                    known.unwrap_or(Open { start, request: request.clone(), is_told: false });
                slow.extend(self.judge(open, request, end, is_open));
            }
        })?;
        earlier.retain(|_, open| open.start < scene.started);
        for (open, end) in still_blocked(scene, earlier)? {
            let request = open.request.clone();
            slow.extend(self.judge(open, &request, end, true));
        }
        Ok(slow)
    }

    /// `latest` is the request as it was last seen, up to `end`.
    fn judge(
        &mut self,
        open: Open,
        latest: &Request,
        end: SystemTime,
        is_open: bool,
    ) -> Option<Slow> {
        let age = end.duration_since(open.start).unwrap_or_default();
        let is_slow = age >= self.least;
        let is_news = is_slow && !(is_open && open.is_told);
        let slow = is_news.then(|| Slow {
            start: open.start,
            end,
            name: open.request.name().into(),
            summary: latest.summary_since(&open.request, age),
            was_told: open.is_told,
        });
        if is_open {
            self.open.insert(latest.goroutine(), Open { is_told: is_slow, ..open });
        }
        slow
    }
}

/// Two scenes give one moment times that differ by less than this.
const SAME: Duration = Duration::from_millis(1);

/// A task that began before a scene and does not end in it leaves no event there. It is still open
/// if its goroutine is blocked all through the scene, where it was last seen. With the scene's end.
fn still_blocked(
    scene: &Scene,
    mut open: HashMap<u64, Open>,
) -> trace2pprof::Result<Vec<(Open, SystemTime)>> {
    fn lines(stack: &[Frame]) -> Vec<(&str, u64)> {
        let code = stack.iter().filter(|frame| {
            !frame.function().starts_with(['[']) && !frame.function().starts_with("runtime.")
        });
        code.map(|frame| (frame.function(), frame.line())).collect()
    }
    let mut blocked = Vec::new();
    if open.is_empty() {
        return Ok(blocked);
    }
    let all_waits = Options::new().types([ProfileType::Wall]).min_wait(super::TICK);
    all_waits.for_each_record(scene.input(), [RecordKind::Waits], |record| {
        if let Record::Wait(wait) = record
            && wait.span() == Some("whole-trace")
            && let Some(open) = open.remove(&wait.goroutine())
            && open.request.path().last().is_some_and(|last| {
                lines(last.request_stack().unwrap_or(last.stack())) == lines(wait.stack())
            })
        {
            blocked.push((open, scene.started + wait.start() + wait.duration()));
        }
    })?;
    Ok(blocked)
}
