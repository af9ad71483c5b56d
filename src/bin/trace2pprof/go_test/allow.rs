//! The goroutines that may outlive a package's tests.

use std::io::ErrorKind;
use std::path::Path;

use regex::RegexSet;

use crate::Outcome;

/// A file of this name has a pattern on each line, for its folder and all below.
pub const FILE: &str = ".trace2pprof-allow";

/// Matches the functions that `given` names, or a file in `folder` or above it.
pub fn functions(given: &[String], folder: &Path) -> Outcome<RegexSet> {
    let mut patterns = given.to_vec();
    for path in folder.ancestors().map(|folder| folder.join(FILE)) {
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            text => text.map_err(|error| format!("{path:?}: cannot read: {error}"))?,
        };
        let lines = text.trim_start_matches('\u{feff}').lines();
        patterns.extend(lines.filter_map(|line| line.split('#').next()).map(String::from));
    }
    let patterns = patterns.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    Ok(RegexSet::new(patterns.map(regex))?)
}

/// `*` is any text, but for that of `(*`. A function stands for its closures too.
fn regex(pattern: &str) -> String {
    let body = regex::escape(pattern).replace(r"\*", ".*").replace(r"\(.*", r"\(\*");
    format!(r"(^|[/.]){body}(\.(func|gowrap)?\d+)*$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_end_of_a_name_from_a_dot_or_a_slash() {
        let function = "example.com/shop/cache.(*Janitor).run.func1";
        for (pattern, matches) in [
            ("cache.(*Janitor).run", true),
            ("example.com/shop/*", true),
            ("cache.*", true),
            ("run", true),
            ("un", false),
            ("cache.(*tor).run", false),
            ("cache", false),
        ] {
            let set = RegexSet::new([regex(pattern)]).unwrap();
            assert_eq!(set.is_match(function), matches, "{pattern}");
        }
    }
}
