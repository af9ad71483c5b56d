//! Finds the tasks that cover several handlers, and so name no endpoint. Tracing middleware opens such.

use std::sync::Arc;

use foldhash::HashSet;

use super::found::Request;
use crate::symbols::{Memo, NameId, Symbols};

/// Whether a task's name is only an HTTP method, as a span's is before its request is routed.
pub fn is_bare_method(name: &str) -> bool {
    let method = name.strip_prefix("HTTP ").unwrap_or(name);
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "HTTP"].contains(&method)
}

/// The names of the tasks that cover several handlers.
pub type Covering = Arc<HashSet<NameId>>;

/// Learns which handlers run under each name of task.
#[derive(Clone, Default)]
pub struct Covers {
    /// By task, its first handler. A route says more than a function does, and has none.
    first: Memo<Option<NameId>>,
    /// The tasks that have had another.
    pub several: Covering,
}

impl Covers {
    /// Takes a request that has a task's name, as it ends.
    pub fn note(&mut self, symbols: &Symbols, task: NameId, handler: NameId) {
        let first =
            self.first.get(task.0, || (!symbols.name(task).contains('/')).then_some(handler));
        if first.is_some_and(|first| first != handler) && !self.several.contains(&task) {
            Arc::make_mut(&mut self.several).insert(task);
        }
    }
}

/// Names each ended request by its handler, if its task has covered several.
pub fn rename(covering: &Covering, requests: &mut [Request]) {
    if covering.is_empty() {
        return;
    }
    for request in requests {
        if let Some((_, handler)) = request.cover().filter(|(task, _)| covering.contains(task)) {
            request.name = Some(handler);
            request.is_named_by_task = false;
        }
    }
}
