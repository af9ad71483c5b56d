//! Finds, in the rows of one lock or queue, the code that had what the others wanted.

use rayon::prelude::*;

use super::rows::{Row, group, nanos};
use super::stack::Stack;
use crate::go_names;
use crate::measure::TimeKind;
use crate::memory::each;

/// The goroutine that had it, by the row that shows that best.
#[derive(Clone, Copy)]
pub struct Holder<'r> {
    pub row: &'r Row<'r>,
    /// `None` if it runs only the standard library's code, or is not known.
    pub frame: Option<(&'r Stack, usize)>,
    /// Its own time, and that of all holders.
    pub share: (u64, u64),
}

/// The program's functions that a holder was in both as it took the time and as it let go, root first.
pub fn path<'r>(row: &Row<'r>) -> Vec<&'r str> {
    fn functions(stack: &Stack) -> impl Iterator<Item = &str> {
        stack.program.iter().rev().map(|&depth| stack.function(depth))
    }
    let common = functions(row.release)
        .zip(functions(row.site))
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    functions(row.release).take(if common > 0 { common } else { usize::MAX }).collect()
}

impl<'r> Holder<'r> {
    pub fn of(rows: &[&'r Row<'r>]) -> Self {
        let paths = group(rows, path);
        // A wait that timed out names nobody.
        let is_named = |(path, rows): &&(Vec<&str>, Vec<&Row>)| {
            !path.is_empty() && nanos(rows) >= nanos(&paths[0].1) / 8
        };
        let (path, own) = paths.iter().find(is_named).unwrap_or(&paths[0]);
        let ends = group(own, |row| row.end);
        let (_, doing) =
            ends.iter().find(|(end, _)| *end != TimeKind::Runnable).unwrap_or(&ends[0]);
        let row = group(doing, |row| row.site)[0].1[0];
        let is_other = |row: &&&Row| path.iter().any(|function| !row.wait.has(function));
        let victim = each(own).find_first(is_other).unwrap_or(&row).wait;
        Self { row, frame: Self::frame(row, path, victim), share: (nanos(own), nanos(rows)) }
    }

    pub fn function(&self) -> Option<&'r str> {
        self.frame.map(|(stack, depth)| stack.function(depth))
    }

    /// The frame that sets the holder apart from a victim, which may well share its helpers.
    fn frame(row: &'r Row<'r>, path: &[&str], victim: &Stack) -> Option<(&'r Stack, usize)> {
        let is_on_site = path.last().is_some_and(|function| row.site.has(function));
        let stack = if is_on_site { row.site } else { row.release };
        let (inside, held) = stack.program.split_at(stack.program.len().saturating_sub(path.len()));
        // A library gives a connection back on behalf of its caller.
        let own = held.iter().position(|&depth| depth >= stack.depth).unwrap_or(0);
        let held = &held[own..];
        let is_apart = |&&depth: &&usize| !victim.has(stack.function(depth));
        let is_named = |&&depth: &&usize| !go_names::is_closure(stack.function(depth));
        let outer = held.iter().filter(is_apart).find(is_named);
        let depth = held
            .first()
            .filter(is_apart)
            .or(outer)
            .or_else(|| inside.iter().rfind(is_apart).filter(|_| !row.blocked_on.is_contention()))
            .or(held.first());
        depth.map(|&depth| (stack, depth))
    }
}
