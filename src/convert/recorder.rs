//! The path for options that need each goroutine's past: one thread replays a generation into
//! buffers of steps, while another takes the buffer before through the ledger.

use crate::generation::{Flaw, Generation, Linker};
use crate::replay::{Change, Observer, Order, RawStep, Replay, Step};
use crate::waits::{Ledger, Sink};
use crate::wire::event::Annotation;

/// Enough to make a handover between threads cheap, and few enough to stay in cache.
const BUFFER_STEPS: usize = 1 << 15;
/// A window is cut short only if it holds more steps than any machine makes in its time.
const WINDOW_STEPS: usize = 1 << 21;

#[derive(Default)]
pub struct Buffer {
    steps: Vec<Step>,
    task_steps: Vec<Step>,
}

/// Which annotations the ledger is to see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Annotations {
    None,
    /// Their edges alone matter, for dividing running time.
    Edges,
    Scopes,
}

struct Recorder<'a> {
    linker: &'a Linker<'a>,
    buffer: Buffer,
    annotations: Annotations,
    most_steps: usize,
}

impl Recorder<'_> {
    /// Fills the buffer anew, and says whether any of the replay is left.
    fn fill(&mut self, replay: &mut Replay<'_, Self>) -> Result<bool, Flaw> {
        self.buffer.steps.clear();
        self.buffer.task_steps.clear();
        while self.buffer.steps.len() < BUFFER_STEPS {
            if !replay.advance(self)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Observer for Recorder<'_> {
    type Track = ();

    #[inline(always)]
    fn observe(&mut self, (): &mut (), _: u64, mut step: RawStep) {
        if let Change::Annotate(annotation) = step.change {
            let is_task =
                matches!(annotation, Annotation::TaskBegin { .. } | Annotation::TaskEnd { .. });
            match self.annotations {
                Annotations::None => return,
                Annotations::Edges => step.change = Change::Run,
                Annotations::Scopes if is_task => {
                    self.buffer.task_steps.push(step.link(self.linker))
                }
                Annotations::Scopes => {}
            }
        }
        self.buffer.steps.push(step.link(self.linker));
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.buffer.steps.len() >= self.most_steps
    }
}

/// Takes a generation through the ledger, and returns the time of its last event.
pub fn record<S: Sink>(
    generation: &Generation<'_>,
    linker: &Linker<'_>,
    annotations: Annotations,
    ledger: &mut Ledger<'_, S>,
    [spare, full]: &mut [Buffer; 2],
) -> Result<u64, Flaw> {
    let (order, most_steps) = match annotations {
        Annotations::Scopes => (Order::Windowed, WINDOW_STEPS),
        Annotations::None | Annotations::Edges => (Order::Causal, BUFFER_STEPS),
    };
    let mut replay = Replay::new(generation, &linker.tables, order);
    let mut recorder = Recorder { linker, buffer: std::mem::take(spare), annotations, most_steps };
    let mut more = recorder.fill(&mut replay);
    while matches!(more, Ok(true)) {
        std::mem::swap(&mut recorder.buffer, full);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| more = recorder.fill(&mut replay));
            ledger.take(&full.steps, &full.task_steps);
        });
    }
    *spare = recorder.buffer;
    more?;
    ledger.take(&spare.steps, &spare.task_steps);
    ledger.end_replay();
    Ok(replay.end())
}
