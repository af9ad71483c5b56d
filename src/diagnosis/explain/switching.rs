//! Contention that is paid in scheduling: goroutines block and wake so often that little else gets done.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::causes::Subject;
use crate::diagnosis::switches::is_timed;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Subject::Switching = question.cause.subject else { return None };
    let measured = question.measured;
    let site = question.rows[0].switches_at?;
    let per_second = measured.per_second(measured.ended_at_site(site).in_window);
    let polls = is_timed(measured, site);
    let nature = if polls { Nature::Waste } else { Nature::Overhead };
    Some(Explanation::whole(Mechanism::Switching { site, per_second, polls }, nature))
}
