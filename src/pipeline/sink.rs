//! The shortcuts that a replay can take, and how their sums are got out.

use crate::aggregate::{StackSums, WallSums};
use crate::collector::{Setup, Summed};
use crate::generation::Linker;
use crate::stats::Stat;
use crate::waits::{Follower, Kinds, Shortcut, Site, Tag};

pub trait Sink: Shortcut + Sized + Send {
    fn new(setup: &Setup<'_>, linker: &Linker<'_>) -> Self;

    fn sums(follower: &mut Follower<'_, Self>, linker: &Linker<'_>) -> Summed;
}

impl Sink for () {
    fn new(_: &Setup<'_>, _: &Linker<'_>) {}

    fn sums(_: &mut Follower<'_, ()>, _: &Linker<'_>) -> Summed {
        Summed::default()
    }
}

impl Sink for StackSums {
    fn new(setup: &Setup<'_>, linker: &Linker<'_>) -> Self {
        let wanted = Kinds::counted(setup.options).states();
        Self::new(setup.options, wanted, linker.tables.stack_count())
    }

    fn sums(follower: &mut Follower<'_, Self>, linker: &Linker<'_>) -> Summed {
        let sums = follower.shortcut.take();
        let sites = sites(sums, follower, linker).map(|(site, stat)| (site.by_waker(), stat));
        Summed { sites: sites.collect(), runs: Vec::new() }
    }
}

impl Sink for WallSums {
    fn new(setup: &Setup<'_>, linker: &Linker<'_>) -> Self {
        Self::new(setup.options, linker.tables.stack_count())
    }

    fn sums(follower: &mut Follower<'_, Self>, linker: &Linker<'_>) -> Summed {
        let sums = follower.shortcut.waits.take();
        let mut sites: Vec<_> = sites(sums, follower, linker).collect();
        let [by_start, runs] = follower.shortcut.take_runs();
        for (start, stat) in by_start {
            let facts = linker.symbols.facts(linker.stack(start));
            sites.push((Site::running(facts.entry, facts.role), stat));
        }
        Summed { sites, runs }
    }
}

fn sites<S: Shortcut>(
    sums: Vec<(u32, Tag, Stat)>,
    follower: &mut Follower<'_, S>,
    linker: &Linker<'_>,
) -> impl Iterator<Item = (Site, Stat)> {
    let mut is_used = vec![false; linker.tables.stack_count()];
    sums.iter().for_each(|&(stack, ..)| is_used[stack as usize] = true);
    linker.link_stacks(|stack| is_used[stack as usize]);
    sums.into_iter()
        .map(|(stack, tag, stat)| (Site::summed(follower.read_tag(tag), linker.stack(stack)), stat))
}
