//! What a diagnosis makes of a trace's work, for a stream that lists each unit of it.

use foldhash::{HashMap, HashSet};

use super::findings::{self, Judged};
use super::measured::{CommandInput, Measured};
use super::work::WorkKind;
use crate::collector::Setup;
use crate::measure::Whole;
use crate::profile::TraceInfo;
use crate::symbols::{NameId, StackId};

/// The kind of each name of work, and where goroutines wait for more of it.
#[derive(Default)]
pub struct WorkMap {
    /// By entry function.
    kinds: HashMap<NameId, WorkKind>,
    requests: HashSet<NameId>,
    idle: HashSet<StackId>,
}

impl WorkMap {
    pub fn new(whole: &Whole, setup: &Setup<'_>, trace: &TraceInfo) -> Self {
        let measured = Measured::new(whole, setup, trace, CommandInput::default());
        let Judged { work, sites, .. } = findings::judge(&measured);
        let mut map = Self::default();
        for work in work {
            let name = setup.symbols.name_id(work.name());
            match work.kind() {
                WorkKind::Request | WorkKind::Task => _ = map.requests.insert(name),
                WorkKind::Stream => {}
                kind => _ = map.kinds.insert(name, kind),
            }
        }
        let at_end = whole.live.at_end.iter().map(|goroutine| goroutine.stack);
        let stacks: HashSet<_> =
            whole.all.ended.iter().map(|(&stack, _)| stack).chain(at_end).collect();
        map.idle.extend(stacks.into_iter().filter(|&stack| sites.is_idle(measured.stack(stack))));
        // A wait from before the trace may have no stack, and is then taken to be for work.
        map.idle.insert(StackId::NONE);
        map
    }

    /// That of the goroutines with an entry function, if they do any work of their own.
    pub fn kind(&self, entry: NameId) -> Option<WorkKind> {
        self.kinds.get(&entry).copied()
    }

    /// Whether the requests of a name turned out to wait for news.
    pub fn is_long_poll(&self, name: NameId) -> bool {
        !self.requests.contains(&name)
    }

    /// Whether a block at this stack lies between two units of such a goroutine.
    pub fn ends_a_unit(&self, entry: NameId, stack: StackId) -> bool {
        matches!(self.kind(entry), Some(WorkKind::Turn | WorkKind::Exchange))
            && self.idle.contains(&stack)
    }
}
