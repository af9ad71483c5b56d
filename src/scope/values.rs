//! Bounds how many values a label can have.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::limits;
use crate::options::Label;

/// The value for every name past [`limits::LABEL_VALUES`].
const OTHER: &str = "[other]";

/// Each label's values so far.
#[derive(Clone, Default)]
pub struct Values(HashMap<Label, HashSet<Arc<str>>>);

impl Values {
    /// Replaces `text` with the one copy of it, or with `[other]` and a warning.
    pub fn limit(&mut self, label: Label, text: &mut Arc<str>, warnings: &mut BTreeSet<String>) {
        let values = self.0.entry(label).or_default();
        if let Some(known) = values.get(text) {
            *text = known.clone();
        } else if values.len() < limits::LABEL_VALUES {
            values.insert(text.clone());
        } else if let Some(other) = values.get(OTHER) {
            *text = other.clone();
        } else {
            let (label, most) = (label.name(), limits::LABEL_VALUES);
            warnings.insert(format!(
                "the {label} label has over {most} values, so the later ones are all {OTHER}; \
                 keep IDs out of the names of tasks and regions"
            ));
            *text = OTHER.into();
            values.insert(text.clone());
        }
    }
}
