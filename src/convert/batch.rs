//! Converts many inputs in parallel, in bounded memory.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use super::BUDGET_BYTES;
use super::folder::{Folder, check_output};
use super::listing::{self, Skipped, Source};
use super::queue::{Queue, help};
use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::format::Output;
use crate::options::Options;
use crate::profile::{Merger, Profile};
use crate::source::Input;

/// The least of the budget that a large file takes: it has a generation or two in flight.
const MAPPED_CLAIM: u64 = 16 << 20;
const STREAMED_CLAIM: u64 = 64 << 20;
/// How many times a compressed trace is taken to expand.
const EXPANSION: u64 = 8;

/// Many traces, to be merged into one profile or converted one by one.
///
/// ```
/// use trace2pprof::{Batch, Format, Options, Output};
///
/// let sum = Batch::new().path("corpora/go1.26").path("corpora/go1.21").merge(&Options::new())?;
/// assert!(sum[0].traces().len() > 2);
///
/// let folder = tempfile::tempdir()?;
/// let output = Output::new(Format::Pprof);
/// Batch::new().path("corpora/go1.21").write_each(&Options::new(), &output, folder.path(), |result| {
///     match result {
///         Ok(written) => println!("{}", written.path().display()),
///         Err(error) => eprintln!("{error}"),
///     }
/// })?;
/// assert!(folder.path().join("mixed.sync.pb.gz").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Batch {
    sources: Vec<Source>,
    skipped: Skipped,
}

/// A file that [`Batch::write_each`] wrote.
#[derive(Debug)]
pub struct Written {
    path: PathBuf,
    profile: Profile,
}

impl Written {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is in it.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Batch {
    /// A batch with no inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, or the traces anywhere under a folder: each file that holds a trace, or
    /// whose name ends in `.trace` or `.out`, before any `.gz` or `.zst`.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        match path.as_ref() {
            folder if folder.is_dir() => {
                listing::list(folder, &mut self.sources, &mut self.skipped)
            }
            file => self.sources.push(Source::Path(file.to_owned())),
        }
        self
    }

    /// Adds the process's standard input.
    pub fn stdin(mut self) -> Self {
        self.sources.push(Source::Stdin);
        self
    }

    /// Adds any other input, under a name from which that of its outputs is made. `open` is
    /// called in its turn, on any thread.
    pub fn input(
        mut self,
        name: impl Into<String>,
        open: impl FnOnce() -> Input<'static> + Send + 'static,
    ) -> Self {
        self.sources.push(Source::Other(name.into(), Mutex::new(Box::new(open))));
        self
    }

    /// The NAME that each input's outputs have in a folder. No two are alike.
    pub fn names(&self) -> Vec<String> {
        listing::output_names(&self.sources)
    }

    /// The files in its folders that are not traces.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.skipped.paths
    }

    /// Why some of those cannot be read, though they may hold a trace: they are packed, or it lies
    /// behind text. Under [`Options::strict`], each is a bad input.
    pub fn doubts(&self) -> &[Error] {
        &self.skipped.doubts
    }

    /// The size of all inputs, which [`Options::progress`] counts up to. `None` with a stream.
    pub fn size(&self) -> Option<u64> {
        self.sources
            .iter()
            .filter(|source| !matches!(source, Source::Failed(_)))
            .map(Source::size)
            .sum()
    }

    /// Refuses an output path that is one of the inputs, under whatever name, or any other trace, or
    /// an archive that may hold one.
    ///
    /// # Errors
    /// [`Error::OutputIsTrace`].
    pub fn check_output(&self, path: impl AsRef<Path>) -> Result<()> {
        check_output(&self.input_files(), path.as_ref())
    }

    /// The sum of all inputs: a profile of each of the [types](Options::types), or none if
    /// the batch has no inputs.
    ///
    /// # Errors
    /// [`Error::Inputs`] if any input fails. All are tried, so it names every bad one.
    pub fn merge(self, options: &Options) -> Result<Vec<Profile>> {
        let sum_up = |_, input: Input<'_>, budget| {
            let (name, mut merger) = (input.name().to_owned(), Merger::default());
            let mut results = each_usable(
                |each| options.each_trace(input, budget, each),
                |_, profiles| {
                    merger.add(profiles);
                    Vec::new()
                },
            );
            results.push(merger.finish().map_err(|failure| failure.of(&name)));
            results
        };
        let (mut merger, mut errors, mut any_usable) = (Merger::default(), Vec::new(), false);
        self.run(options, sum_up, |result| match result {
            Ok(profiles) => {
                any_usable |= !profiles.is_empty();
                merger.add(profiles)
            }
            Err(error) => errors.push(error),
        });
        if !errors.is_empty() {
            return Err(Error::Inputs { errors, any_usable });
        }
        merger.finish().map_err(|failure| failure.of("the merged traces"))
    }

    /// Writes `NAME.TYPE.pb.gz`, or the format's own suffix, in `folder` for each trace and
    /// type. No two get the same name. A bad input does not stop the rest.
    ///
    /// `report` hears of every file and every failure, on this thread and in input order.
    ///
    /// # Errors
    /// If the folder cannot be made.
    pub fn write_each(
        self,
        options: &Options,
        output: &Output,
        folder: impl AsRef<Path>,
        report: impl FnMut(Result<Written>),
    ) -> Result<()> {
        let folder = Folder::new(&self, folder.as_ref(), output)?;
        let write = |index: usize, number: usize, profile: Profile| {
            let path = folder.path(index, number, profile.profile_type().name())?;
            output.save(&profile, &path).map(|()| Written { path, profile })
        };
        let convert = |index, input: Input<'_>, budget| {
            each_usable(
                |each| options.each_trace(input, budget, each),
                |number, profiles| {
                    profiles.into_iter().map(|profile| write(index, number, profile)).collect()
                },
            )
        };
        self.run(options, convert, report);
        Ok(())
    }

    /// Diagnoses each trace. A bad input does not stop the rest.
    ///
    /// `report` hears of every diagnosis and every failure, on this thread and in input order.
    /// [`Diagnosis::rank`] puts the worst first.
    pub fn diagnose(self, options: &Options, report: impl FnMut(Result<Diagnosis>)) {
        let diagnose = |_, input: Input<'_>, budget| {
            each_usable(|each| options.each_diagnosis(input, budget, each), |_, one| vec![Ok(one)])
        };
        self.run(options, diagnose, report);
    }

    /// As [`diagnose`](Self::diagnose), and writes each to `folder`, as `NAME.diagnosis.txt` or
    /// with the format's own suffix.
    ///
    /// # Errors
    /// If the folder cannot be made.
    pub fn write_diagnoses(
        self,
        options: &Options,
        output: &Output,
        folder: impl AsRef<Path>,
        report: impl FnMut(Result<Diagnosis>),
    ) -> Result<()> {
        let folder = Folder::new(&self, folder.as_ref(), output)?;
        let diagnose = |index, input: Input<'_>, budget| {
            each_usable(
                |each| options.each_diagnosis(input, budget, each),
                |number, one| {
                    let path = folder.path(index, number, "diagnosis");
                    let saved = path
                        .and_then(|path| output.save_diagnoses(std::slice::from_ref(&one), path));
                    vec![saved.map(|()| one)]
                },
            )
        };
        self.run(options, diagnose, report);
        Ok(())
    }

    pub(super) fn input_files(&self) -> HashSet<PathBuf> {
        let paths = self.sources.iter().filter_map(Source::path).filter(|path| path.is_file());
        paths.filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// On a worker, `convert` gets each input, with its index and its part of the budget.
    fn run<T: Send>(
        self,
        options: &Options,
        convert: impl Fn(usize, Input<'_>, u64) -> Vec<Result<T>> + Sync,
        mut take: impl FnMut(Result<T>),
    ) {
        self.skipped
            .doubts
            .into_iter()
            .filter(|_| options.strict)
            .for_each(|error| take(Err(error)));
        // Each thread has room for a compressed input, since only one can unpack each.
        let room = BUDGET_BYTES.max(rayon::current_num_threads() as u64 * STREAMED_CLAIM);
        let share =
            BUDGET_BYTES / rayon::current_num_threads().min(self.sources.len()).max(1) as u64;
        let claim = |source: &Source| match source.size() {
            Some(size) if source.is_mappable() => size.min(share.max(MAPPED_CLAIM)),
            size => {
                size.unwrap_or(u64::MAX).saturating_mul(EXPANSION).min(share.max(STREAMED_CLAIM))
            }
        };
        let work = |(claim, index, source): (u64, usize, Source)| match source {
            Source::Path(path) => convert(index, Input::path(path), claim),
            Source::Stdin => convert(index, Input::stdin(), claim),
            Source::Other(name, open) => {
                let open = open.into_inner().unwrap_or_else(PoisonError::into_inner);
                convert(index, open().named(name), claim)
            }
            Source::Failed(error) => vec![Err(error)],
        };
        let sources = self
            .sources
            .into_iter()
            .enumerate()
            .map(|(index, source)| (claim(&source), index, source));
        // This thread would otherwise nap while it waits, and be late for the input's own work.
        if sources.len() == 1 {
            return sources.flat_map(work).for_each(take);
        }
        let (work, mut sources) = (&work, sources.peekable());
        rayon::in_place_scope_fifo(|scope| {
            let mut queue = Queue::default();
            while sources.peek().is_some() || !queue.is_empty() {
                // A pipe is read on this thread: on a worker it could lie above another input's
                // unfinished work, and hold that back for as long as it lasts.
                let is_pipe = |(.., source): &(_, _, Source)| {
                    source.path().is_some() && source.size().is_none()
                };
                if let Some(results) = queue.pop() {
                    Vec::into_iter(results).for_each(&mut take);
                } else if let Some(file) =
                    sources.next_if(|next| queue.has_room(room) && !is_pipe(next))
                {
                    queue.spawn(scope, file.0, move || work(file));
                } else if let Some(pipe) = sources.next_if(|_| queue.is_empty()) {
                    work(pipe).into_iter().for_each(&mut take);
                } else {
                    help();
                }
            }
        });
    }
}

/// What `each` makes of the traces that `read` gives, numbered from 1, with the errors in their places.
fn each_usable<R, T>(
    read: impl FnOnce(&mut dyn FnMut(Result<R>) -> Result<()>) -> Result<()>,
    mut each: impl FnMut(usize, R) -> Vec<Result<T>>,
) -> Vec<Result<T>> {
    let (mut results, mut number) = (Vec::new(), 0);
    let outcome = read(&mut |result| {
        number += 1;
        match result {
            Ok(result) => results.extend(each(number, result)),
            Err(error) => results.push(Err(error)),
        }
        Ok(())
    });
    results.extend(outcome.err().map(Err));
    results
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.sources.iter().filter_map(Source::path)).finish()
    }
}
