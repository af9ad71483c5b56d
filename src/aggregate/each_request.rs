//! Lists requests with their critical paths, for a caller that wants each one.

use super::by_request::Judge;
use super::collector::{Collector, Part, Setup};
use crate::blame::{Pathfinder, Piece};
use crate::requests::Request;

/// The collector of requests. No path here is borrowed from another request.
pub struct EachRequest<'a>(pub &'a Setup<'a>);

impl Collector for EachRequest<'_> {
    type Summary = Vec<(Request, Vec<Piece>)>;

    fn collect(&self, part: Part) -> Self::Summary {
        let mut pathfinder = Pathfinder::new(&part.past, self.0.symbols);
        let mut judge = Judge::new(self.0);
        let kept = part.ended_requests(self.0).filter(|&(request, class, _)| {
            let context = judge.context(class);
            (self.0.options.all_waits || request.span.label().is_none())
                && !context.excluded
                && self.0.filters.passes_goroutine(context.entry)
        });
        let with_path = kept.map(|(request, _, (start, end))| {
            let mut path: Vec<Piece> = Vec::new();
            pathfinder.walk(&part.timeline, request.last, (start, end), |piece| {
                match path.last_mut() {
                    Some(later)
                        if (later.goroutine, later.cause) == (piece.goroutine, piece.cause) =>
                    {
                        later.start = piece.start
                    }
                    _ => path.push(piece),
                }
            });
            path.reverse();
            (Request { start, end, ..*request }, path)
        });
        with_path.collect()
    }

    fn merge(&self, earlier: &mut Self::Summary, later: Self::Summary) {
        earlier.extend(later);
    }
}
