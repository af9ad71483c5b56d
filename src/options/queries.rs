//! What a set of options asks for.

use super::{Clip, Filter, Label, Options, ProfileType};

/// Whose waits a profile counts, and whether it counts those that the trace cuts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counted {
    /// Every wait of the program's goroutines.
    Program,
    /// Every wait of every goroutine.
    All,
    /// Of every goroutine, the waits that lie wholly in the trace, as Go's tool has it.
    Go,
}

impl Options {
    pub(crate) fn counted(&self, profile: ProfileType) -> Counted {
        match profile {
            _ if self.all_waits => Counted::All,
            ProfileType::Wall | ProfileType::Latency | ProfileType::Cpu => Counted::All,
            ProfileType::Gc => Counted::Go,
            _ if self.go_compatible => Counted::Go,
            _ => Counted::Program,
        }
    }

    /// Whether a filter keeps a name. With no such filter, it does.
    pub(crate) fn keeps(&self, filter: Filter, name: &str) -> bool {
        self.filters.iter().all(|(other, matches)| *other != filter || matches(name))
    }

    /// What a diagnosis takes of these: the trace, the window, the filter by request, charts, strictness and progress.
    pub(crate) fn for_diagnosis(&self) -> Self {
        let filters = self.filters.iter().filter(|(filter, _)| *filter == Filter::Request);
        let charted = [ProfileType::Sync, ProfileType::Wall, ProfileType::Gc, ProfileType::Cpu];
        let charts = self.charts;
        let charted = charted.into_iter().filter(|_| self.charts);
        Self {
            types: charted.chain([ProfileType::Latency]).collect(),
            labels: charts.then_some(Label::Request).into_iter().collect(),
            blame: charts,
            hide_idle: charts,
            charts,
            filters: filters.cloned().collect(),
            patterns: self.patterns.clone(),
            featured: self.slower_than,
            allowed: self.allowed.clone(),
            clip: Clip { shortest: 0, ..self.clip },
            trace: self.trace,
            all_waits: true,
            strict: self.strict,
            progress: self.progress.clone(),
            ..Self::new()
        }
    }

    pub(crate) fn has_type(&self, profile: ProfileType) -> bool {
        self.types.contains(&profile)
    }

    pub(crate) fn has_label(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    pub(crate) fn has_filter(&self, filters: impl IntoIterator<Item = Filter>) -> bool {
        filters.into_iter().any(|filter| self.filters.iter().any(|(other, _)| *other == filter))
    }

    /// Whether a wait's request bears on where it is counted.
    pub(crate) fn is_by_request(&self) -> bool {
        self.has_label(Label::Request)
            || self.has_filter([Filter::Request])
            || self.slower_than.is_some()
    }
}
