//! The folder that a batch writes to: where each result goes, and what older ones lie there.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use super::Batch;
use super::names::{self, Choices, Holder};
use crate::error::{Error, Result};
use crate::format::Format;
use crate::text::Printable;

/// What a batch has to say of a file in its folder. See [`Batch::on_file`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileState {
    /// This run wrote it.
    Written,
    /// An earlier run wrote it, from one of this run's inputs or folders, and this run has no
    /// result to put in its place.
    Stale,
}

/// Where a batch's outputs go.
pub struct Folder<'f> {
    pub path: &'f Path,
    format: Format,
    /// What stands between a name and the format's suffix, such as `sync`.
    kinds: Vec<String>,
    /// By input: what results call it, the names that its outputs could have, and the one that they have.
    sources: Vec<String>,
    choices: Vec<Choices>,
    names: Vec<String>,
    input_files: HashSet<PathBuf>,
    input_folders: Vec<PathBuf>,
    written: Mutex<Vec<PathBuf>>,
}

impl<'f> Folder<'f> {
    pub fn new(batch: &Batch, path: &'f Path, format: Format, kinds: Vec<String>) -> Result<Self> {
        make_folder(path)?;
        let mut folder = Self {
            path,
            format,
            kinds,
            sources: batch.sources.iter().map(|source| source.name()).collect(),
            choices: batch.choices(),
            names: Vec::new(),
            input_files: batch.input_files(),
            input_folders: batch.folders.clone(),
            written: Mutex::default(),
        };
        folder.names = names::choose(&folder.choices, |index, name| folder.holder(index, name));
        Ok(folder)
    }

    fn file(&self, name: &str, number: u64, kind: &str) -> PathBuf {
        let joined = if number > 1 { format!("~{number}") } else { String::new() };
        self.path.join(format!("{name}{joined}.{kind}.{}", self.format.suffix()))
    }

    /// A file that does not tell where it is from counts as nobody's.
    fn holder(&self, index: usize, name: &str) -> Holder {
        let mut files = self.kinds.iter().map(|kind| self.file(name, 1, kind));
        match files.find_map(|file| self.format.source_of(&file)) {
            None => Holder::Nobody,
            Some(source) if is_same(&source, &self.sources[index]) => Holder::Itself,
            Some(_) => Holder::Another,
        }
    }

    /// Has `save` write one kind of result of an input's trace, unless that would replace an input.
    pub fn write(
        &self,
        (index, number): (usize, u64),
        kind: &str,
        save: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        self.write_at(self.file(&self.names[index], number, kind), save)
    }

    pub fn write_at(
        &self,
        path: PathBuf,
        save: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        check_is_no_input(&self.input_files, &path)?;
        path.parent().map_or(Ok(()), make_folder)?;
        save(&path)?;
        self.written.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        Ok(path)
    }

    /// Deletes the intervals of these types that an earlier run wrote for an input, since the new
    /// ones would pass for one series with them.
    pub fn clear_intervals(&self, index: usize, types: &[&str]) -> Result<()> {
        for (path, rest) in self.files_of(&self.names[index]) {
            let is_interval = rest.split_once('.').is_some_and(|(number, kind)| {
                number.len() >= 6 && number.parse::<u64>().is_ok() && types.contains(&kind)
            });
            if is_interval && self.format.check_replaces(&path).is_ok() {
                std::fs::remove_file(&path).map_err(|source| Error::Write { path, source })?;
            }
        }
        Ok(())
    }

    /// The files of all the traces under a name, each with what stands between that and its suffix.
    fn files_of(&self, name: &str) -> Vec<(PathBuf, String)> {
        let (folder, stem) = name.rsplit_once('/').unwrap_or(("", name));
        let entries = self.path.join(folder).read_dir().into_iter().flatten().flatten();
        let middle = |file: &str| {
            let rest =
                file.strip_prefix(stem)?.strip_suffix(self.format.suffix())?.strip_suffix('.')?;
            let (joined, middle) = rest.split_once('.')?;
            let is_ours = joined.is_empty() || joined.strip_prefix('~')?.parse::<u64>().is_ok();
            is_ours.then(|| middle.to_owned())
        };
        entries
            .filter_map(|entry| Some((entry.path(), middle(entry.file_name().to_str()?)?)))
            .collect()
    }

    /// Each file that was written, and each that is stale, in the order of their paths.
    pub fn finish(self) -> Vec<(PathBuf, FileState)> {
        let written =
            std::mem::take(&mut *self.written.lock().unwrap_or_else(PoisonError::into_inner));
        let is_new: HashSet<_> = written.iter().collect();
        let stale = self.older_results(|path| !is_new.contains(path));
        let mut files: Vec<_> = stale.into_iter().map(|path| (path, FileState::Stale)).collect();
        files.extend(written.into_iter().map(|path| (path, FileState::Written)));
        files.sort_by(|(ours, _), (theirs, _)| ours.cmp(theirs));
        files.dedup();
        files
    }

    fn older_results(&self, is_old: impl Fn(&PathBuf) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (index, name) in self.names.iter().enumerate() {
            let others = self.choices[index].iter().filter(|other| *other != name);
            for (other, kind) in
                others.flat_map(|other| self.kinds.iter().map(move |kind| (other, kind)))
            {
                let file = Some(self.file(other, 1, kind)).filter(&is_old);
                let source = file.as_ref().and_then(|file| self.format.source_of(file));
                found.extend(file.filter(|_| {
                    source.is_some_and(|source| is_same(&source, &self.sources[index]))
                }));
            }
            for kind in &self.kinds {
                let files = (1..).map(|number| self.file(name, number, kind));
                found.extend(files.take_while(|file| file.is_file()).filter(&is_old));
            }
        }
        if !self.input_folders.is_empty() {
            found.extend(self.results_from_input_folders(is_old));
        }
        found
    }

    /// These include the results of traces that have since been deleted.
    fn results_from_input_folders(&self, is_old: impl Fn(&PathBuf) -> bool) -> Vec<PathBuf> {
        let endings: Vec<_> =
            self.kinds.iter().map(|kind| format!(".{kind}.{}", self.format.suffix())).collect();
        let is_of_kind =
            |file: &PathBuf| endings.iter().any(|ending| file.to_string_lossy().ends_with(ending));
        let is_from_input = |file: &PathBuf| {
            let source = self.format.source_of(file).map(PathBuf::from);
            source.is_some_and(|source| {
                self.input_folders.iter().any(|folder| source.starts_with(folder))
            })
        };
        let files =
            walkdir::WalkDir::new(self.path).into_iter().flatten().map(|entry| entry.into_path());
        files.filter(is_of_kind).filter(is_old).filter(is_from_input).collect()
    }
}

/// Whether the name that a result has recorded is that of an input, however its path is spelt.
fn is_same(recorded: &str, input: &str) -> bool {
    let file = |name: &str| Path::new(name).canonicalize().ok();
    recorded == Printable(input).to_string()
        || file(recorded).is_some_and(|ours| Some(ours) == file(input))
}

fn make_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path)
        .map_err(|source: io::Error| Error::Write { path: path.to_owned(), source })
}

pub fn check_is_no_input(inputs: &HashSet<PathBuf>, path: &Path) -> Result<()> {
    match path.canonicalize() {
        Ok(file) if inputs.contains(&file) => Err(Error::OutputIsTrace { path: path.to_owned() }),
        _ => Ok(()),
    }
}
