//! Which task and region a goroutine is in.

use crate::id_map::IdMap;
use crate::symbols::NameId;

/// A goroutine that makes tasks and never ends them stays in the newest ones only.
const MOST_TASKS: usize = 32;

/// A task's or region's name, and whether its filter, if any, matches it.
#[derive(Clone, Copy, Default)]
pub struct Named {
    pub name: NameId,
    pub matched: bool,
}

/// The tasks under way. Any goroutine may end one.
#[derive(Default)]
pub struct Tasks {
    /// Each one's name, and its end if that is known.
    live: IdMap<(Named, u64)>,
    ended: Vec<u64>,
}

impl Tasks {
    pub fn begin(&mut self, task: u64, named: Named) {
        self.live.insert(task, (named, u64::MAX));
    }

    pub fn end(&mut self, task: u64, time: u64) {
        if let Some(&(named, _)) = self.live.get(task) {
            self.live.insert(task, (named, time));
            self.ended.push(task);
        }
    }

    /// Forgets the tasks that have ended, once every step before their ends has been seen.
    pub fn sweep(&mut self) {
        for task in self.ended.drain(..) {
            self.live.remove(task);
        }
    }
}

/// One goroutine's tasks and regions, outermost first.
#[derive(Default)]
pub struct Scope {
    /// Each task, and how many regions must stay open for the goroutine to be in it.
    tasks: Vec<(u64, usize)>,
    /// `matched` holds for a region if it does for one around it.
    regions: Vec<Named>,
}

impl Scope {
    /// The scope of a goroutine that this one starts: its tasks, and no region.
    pub fn inherit(&self) -> Option<Self> {
        let tasks: Vec<_> = self.tasks.iter().map(|&(task, _)| (task, 0)).collect();
        (!tasks.is_empty()).then(|| Self { tasks, regions: Vec::new() })
    }

    pub fn join(&mut self, task: u64) {
        self.join_within(task, 0);
    }

    fn join_within(&mut self, task: u64, regions: usize) {
        if task != 0 && self.tasks.last().is_none_or(|&(last, _)| last != task) {
            if self.tasks.len() == MOST_TASKS {
                self.tasks.remove(0);
            }
            self.tasks.push((task, regions));
        }
    }

    pub fn enter(&mut self, task: u64, mut region: Named) {
        region.matched |= self.region().matched;
        self.regions.push(region);
        self.join_within(task, self.regions.len());
    }

    /// With no region open, this is the end of one that began before the trace.
    pub fn leave(&mut self) {
        self.regions.pop();
        self.tasks.retain(|&(_, regions)| regions <= self.regions.len());
    }

    pub fn region(&self) -> Named {
        self.regions.last().copied().unwrap_or_default()
    }

    /// The innermost task at `time`. It is `matched` if any of the goroutine's tasks is.
    /// With it comes the first end among those tasks.
    #[inline(always)]
    pub fn task(&mut self, tasks: &mut Tasks, time: u64) -> (Named, Option<u64>) {
        let (mut innermost, mut first_end) = (Named::default(), None);
        let mut index = 0;
        while let Some(&(task, _)) = self.tasks.get(index) {
            let Some(&(named, end)) = tasks.live.get(task).filter(|(_, end)| time < *end) else {
                self.tasks.remove(index);
                continue;
            };
            innermost = Named { name: named.name, matched: named.matched || innermost.matched };
            first_end = Some(first_end.map_or(end, |first| end.min(first)));
            index += 1;
        }
        (innermost, first_end)
    }
}
