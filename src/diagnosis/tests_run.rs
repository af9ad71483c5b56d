//! What a trace of `go test` tells: when the tests ended, and which of them a goroutine comes from.

use std::sync::Arc;

use rayon::prelude::*;

use super::measured::Measured;
use super::thresholds::STALL;
use crate::go_names;
use crate::measure::GoroutineAtEnd;
use crate::symbols::StackId;

/// When the last test ended, if the trace went on for long enough to show what ends by itself.
pub fn start_of_grace(measured: &Measured<'_>) -> Option<u64> {
    let is_grace = |stack: StackId| {
        measured.symbols.facts(stack).is_tracing && measured.stack(stack).has(go_names::AFTER_TESTS)
    };
    let long = measured.all.ended.each().filter(|(_, waits)| waits.longest >= STALL);
    let graces = long.filter(|&(&stack, _)| measured.is_whole_run && is_grace(stack));
    graces.map(|(_, waits)| waits.last_end.saturating_sub(waits.longest)).min()
}

/// The function of the test, benchmark or example that a goroutine runs or descends from.
pub fn test_of(measured: &Measured<'_>, goroutine: &GoroutineAtEnd) -> Option<Arc<str>> {
    let test_at = |stack: StackId| {
        let stack = measured.stack(stack);
        let root = stack.own_depths().map(|depth| stack.function(depth)).filter(|function| {
            // Examples run on the main goroutine.
            stack.facts.is_test || crate::libraries::split(function).1.starts_with("Example")
        });
        root.last().map(|function| go_names::without_closures(function).into())
    };
    [goroutine.history.root_stack, goroutine.stack].into_iter().find_map(test_at)
}

/// Whether the user lets a goroutine outlive the tests.
pub fn is_allowed(measured: &Measured<'_>, goroutine: &GoroutineAtEnd) -> bool {
    let Some(matches) = measured.setup.options.allowed.as_ref().filter(|_| measured.is_whole_run)
    else {
        return false;
    };
    let history = &goroutine.history;
    let stacks = [goroutine.stack, history.creator_stack, history.root_stack];
    let stacks = stacks.map(|stack| measured.code((stack, goroutine.entry)));
    let mut functions = stacks.iter().flat_map(|stack| stack.frames().map(|f| f.function()));
    functions.any(|function| matches(function) || matches(&go_names::without_path(function)))
}
