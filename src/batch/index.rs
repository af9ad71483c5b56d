//! Gathers the index of a folder of pages, and writes it.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::folder::Folder;
use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::format::html::index::{Index, TITLE};

/// The second is for a folder that has another's index.
const NAMES: [&str; 2] = ["index.html", "trace2pprof-index.html"];

#[derive(Default)]
pub struct Indexer(Mutex<Index>);

impl Indexer {
    /// `page` is its page's path from the folder, if that was written.
    pub fn add(&self, diagnosis: &Diagnosis, page: Option<&Path>) {
        let brief = diagnosis.in_brief();
        let trace = diagnosis.trace();
        let parts =
            page.map(|page| page.iter().map(|part| part.as_encoded_bytes()).collect::<Vec<_>>());
        let mut index = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        index
            .pages
            .extend(parts.map(|parts| ((trace.name().into(), trace.number), parts.join(&b'/'))));
        index.diagnoses.push(brief);
    }

    pub fn add_failure(&self, error: &Error) {
        let mut index = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        index.failures.extend(error.input().map(|_| error.to_string()));
    }

    pub fn write(self, folder: &Folder<'_>) -> Result<()> {
        let mut index = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        // They came in the order in which they were finished.
        index
            .diagnoses
            .sort_by_cached_key(|one| (one.trace().name().to_owned(), one.trace().number));
        let is_free = |name: &&str| {
            let path = folder.path.join(name);
            !path.exists() || Format::Html.source_of(&path).is_some_and(|title| title == TITLE)
        };
        let name = NAMES.into_iter().find(is_free).unwrap_or(NAMES[1]);
        let html = index.html();
        folder
            .write_at(folder.path.join(name), |path| crate::save_file(path, html.as_bytes()))
            .map(drop)
    }
}
