//! Applies the filters, asking each once a name, and notes what they could have matched.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::scope::Named;
use super::wait::Site;
use crate::go_names;
use crate::options::{Filter, Matcher, Options};
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::text::Printable;

/// How many names an [`Unmatched`] lists.
const EXAMPLES: usize = 8;

/// A filter that matched nothing in a trace. It displays as a line that says so.
#[derive(Clone, Debug)]
pub struct Unmatched {
    filter: Filter,
    /// The program's own names sort before the standard library's.
    names: BTreeSet<(bool, Arc<str>)>,
}

impl Unmatched {
    /// Which filter.
    pub fn filter(&self) -> Filter {
        self.filter
    }

    /// A few of the names that it was asked about.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(_, name)| &**name)
    }

    fn note(&mut self, name: Arc<str>) {
        let is_code = matches!(self.filter, Filter::Goroutine | Filter::Focus | Filter::Ignore);
        self.names
            .insert((is_code && (go_names::is_standard(&name) || name.starts_with('[')), name));
        if self.names.len() > EXAMPLES {
            self.names.pop_last();
        }
    }

    /// Keeps in `ours` the filters that matched nothing in `theirs` either.
    pub(crate) fn intersect(ours: &mut Vec<Self>, theirs: &[Self]) {
        ours.retain_mut(|ours| {
            let theirs = theirs.iter().find(|theirs| theirs.filter == ours.filter);
            theirs
                .into_iter()
                .flat_map(|theirs| &theirs.names)
                .for_each(|(_, name)| ours.note(name.clone()));
            theirs.is_some()
        });
    }
}

impl std::fmt::Display for Unmatched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = match self.filter {
            Filter::Focus | Filter::Ignore => "function",
            other => other.name(),
        };
        let names: Vec<_> = self.names().map(|name| format!("\"{}\"", Printable(name))).collect();
        write!(f, "--{} matched nothing; ", self.filter.name())?;
        let among = match self.filter {
            Filter::Goroutine | Filter::Task | Filter::Region => "in the trace",
            _ => "of this type's waits",
        };
        match names[..] {
            [] => write!(f, "the trace has no {what} to choose from"),
            _ => write!(f, "{what}s {among} include {}", names.join(", ")),
        }
    }
}

struct Test {
    matcher: Matcher,
    names: Memo<bool>,
    /// By stack or by entry frame, as the filter has it.
    verdicts: Memo<bool>,
    unmatched: Option<Unmatched>,
}

impl Test {
    fn note(
        unmatched: &mut Option<Unmatched>,
        matched: bool,
        name: impl FnOnce() -> Arc<str>,
    ) -> bool {
        match unmatched {
            Some(unmatched) if !matched => unmatched.note(name()),
            _ => *unmatched = None,
        }
        matched
    }

    fn name(&mut self, symbols: &Symbols, id: NameId) -> bool {
        self.names.get(id.0, || {
            let name = symbols.name(id);
            Self::note(&mut self.unmatched, (self.matcher)(&name), || name)
        })
    }

    fn entry(&mut self, symbols: &Symbols, entry: FrameId) -> bool {
        self.verdicts.get(entry.0, || {
            let name = symbols.function(entry);
            Self::note(&mut self.unmatched, (self.matcher)(&name), || name)
        })
    }

    fn stack(&mut self, symbols: &Symbols, stack: StackId) -> bool {
        let Self { matcher, names, verdicts, unmatched } = self;
        stack != StackId::NONE
            && verdicts.get(stack.0, || {
                let frames = symbols.stack(stack);
                let mut ids =
                    frames.iter().map(|&f| symbols.frame(f)).flat_map(|f| [f.function, f.file]);
                let matched = ids
                    .any(|id| id != NameId::NONE && names.get(id.0, || matcher(&symbols.name(id))));
                Self::note(unmatched, matched, || {
                    let mut functions = symbols.functions(stack);
                    functions.swap_remove(go_names::first_user_frame(&functions))
                })
            })
    }
}

pub struct Selector<'a> {
    symbols: &'a Symbols,
    /// In the order of [`Filter`].
    tests: [Option<Test>; 6],
    any: bool,
}

impl<'a> Selector<'a> {
    pub fn new(options: &Options, symbols: &'a Symbols) -> Self {
        let mut tests: [Option<Test>; 6] = Default::default();
        for &(filter, ref matcher) in &options.filters {
            let unmatched = Some(Unmatched { filter, names: BTreeSet::new() });
            let (names, verdicts) = Default::default();
            tests[filter as usize] =
                Some(Test { matcher: matcher.clone(), names, verdicts, unmatched });
        }
        Self { symbols, tests, any: !options.filters.is_empty() }
    }

    /// Puts a task's or region's name to its filter.
    pub(super) fn named(&mut self, filter: Filter, name: NameId) -> Named {
        let matched =
            self.tests[filter as usize].as_mut().is_some_and(|test| test.name(self.symbols, name));
        Named { name, matched }
    }

    #[inline(always)]
    pub(super) fn in_scope(&self, task: Named, region: Named) -> bool {
        let passes = |filter, named: Named| named.matched || self.tests[filter as usize].is_none();
        passes(Filter::Task, task) && passes(Filter::Region, region)
    }

    /// Whether a goroutine with this entry function passes.
    #[inline]
    pub(super) fn goroutine(&mut self, entry: FrameId) -> bool {
        self.tests[Filter::Goroutine as usize]
            .as_mut()
            .is_none_or(|test| test.entry(self.symbols, entry))
    }

    #[inline(always)]
    pub fn admits(&mut self, site: &Site) -> bool {
        !self.any || self.test(site)
    }

    /// Every filter sees every wait, or one could seem to match nothing because of another.
    fn test(&mut self, site: &Site) -> bool {
        let (symbols, goroutine) = (self.symbols, self.goroutine(site.entry));
        let [_, _, _, reason, focus, ignore] = &mut self.tests;
        site.in_scope
            & goroutine
            & reason.as_mut().is_none_or(|test| test.name(symbols, site.reason))
            & focus.as_mut().is_none_or(|test| test.stack(symbols, site.stack))
            & ignore.as_mut().is_none_or(|test| !test.stack(symbols, site.stack))
    }

    pub fn unmatched(self) -> Vec<Unmatched> {
        self.tests.into_iter().flatten().filter_map(|test| test.unmatched).collect()
    }
}
