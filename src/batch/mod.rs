//! Converts many inputs in parallel, in bounded memory.

mod export;
mod folder;
#[cfg(feature = "html")]
mod index;
mod listing;
mod merge;
mod names;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashSet;

use crate::convert::Joined;
use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::format::Output;
use crate::options::Options;
use crate::pipeline::{Queue, help};
use crate::profile::{Profile, TraceInfo};
use crate::source::{Contents, Input};
pub use export::Exported;
pub use folder::FileState;
use folder::{Folder, check_is_no_input};
use listing::{Skipped, Source};
use names::{Choices, Holder};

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
    /// The folders that were added, and whether any other input was.
    folders: Vec<PathBuf>,
    has_others: bool,
    skipped: Skipped,
    keeps_going: bool,
    on_file: Option<Box<OnFile>>,
}

type OnFile = dyn Fn(&Path, FileState) + Send + Sync;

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

    /// Adds a file, or the traces anywhere under a folder. There, a file is also an input if it
    /// looks like a failed download, so that it is reported: it is empty, holds a server's refusal,
    /// or has a name that ends in `.trace` or `.out`, before any `.gz` or `.zst`.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        if !path.is_dir() {
            return self.add(Source::Path(path.to_owned()));
        }
        listing::list(path, &mut self.sources, &mut self.skipped);
        self.folders.push(path.to_owned());
        self
    }

    fn add(mut self, source: Source) -> Self {
        self.sources.push(source);
        self.has_others = true;
        self
    }

    /// Adds the process's standard input.
    pub fn stdin(self) -> Self {
        self.add(Source::Stdin)
    }

    /// Adds any other input, under a name from which that of its outputs is made. `open` is
    /// called in its turn, on any thread.
    pub fn input(
        self,
        name: impl Into<String>,
        open: impl FnOnce() -> Input<'static> + Send + 'static,
    ) -> Self {
        self.add(Source::Other(name.into(), Mutex::new(Box::new(open))))
    }

    /// Sets whether a [merge](Self::merge) or an [export](Self::export) goes on past inputs that cannot
    /// be read. Each of those is then among the result's warnings. It still fails if no input can be read.
    pub fn keep_going(self, keeps_going: bool) -> Self {
        Self { keeps_going, ..self }
    }

    /// Has `tell` called once a folder of results is written: with each new file, and with each
    /// that is left over from an earlier run.
    pub fn on_file(self, tell: impl Fn(&Path, FileState) + Send + Sync + 'static) -> Self {
        Self { on_file: Some(Box::new(tell)), ..self }
    }

    /// The NAME that each input's outputs have in a new folder. No two are alike.
    ///
    /// It is the input's path with no extension: from the folder, if the batch is one folder, or
    /// else as it was given. A path that is absolute or has `..` gives only its last part.
    pub fn names(&self) -> Vec<String> {
        names::choose(&self.choices(), |_, _| Holder::Nobody)
    }

    fn choices(&self) -> Vec<Choices> {
        let is_alone = self.folders.len() == 1 && !self.has_others;
        self.sources.iter().map(|source| names::choices(source, &self.folders, is_alone)).collect()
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
        let path = path.as_ref();
        if path.is_file()
            && matches!(Input::path(path).contents(), Contents::Trace | Contents::Hidden(_))
        {
            return Err(Error::OutputIsTrace { path: path.to_owned() });
        }
        check_is_no_input(&self.input_files(), path)
    }

    /// Writes `NAME.TYPE.pb.gz`, or the format's own suffix, in `folder` for each trace and
    /// type. [NAME](Self::names) is longer where the folder has another trace's result under that
    /// name. A bad input does not stop the rest, and a profile that
    /// [measured nothing](Profile::check_measured) is a failure.
    ///
    /// `report` hears of every file and every failure, on this thread and in input order.
    ///
    /// # Errors
    /// If the folder cannot be made.
    pub fn write_each(
        mut self,
        options: &Options,
        output: &Output,
        folder: impl AsRef<Path>,
        report: impl FnMut(Result<Written>),
    ) -> Result<()> {
        let types = options.types.iter().map(|kind| kind.name().into()).collect();
        let folder = Folder::new(&self, folder.as_ref(), output.format(), types)?;
        let write = |index: usize, profile: Profile| {
            profile.check_measured()?;
            let trace = (index, profile.traces()[0].number);
            let path = folder
                .write(trace, profile.profile_type().name(), |path| output.save(&profile, path))?;
            Ok(Written { path, profile })
        };
        let convert = |index, input: Input<'_>, budget| {
            each_usable(
                |each| options.each_trace(input, Joined::Apart, budget, each),
                |profiles| profiles.into_iter().map(|profile| write(index, profile)).collect(),
            )
        };
        let on_file = self.on_file.take();
        self.run(options, convert, report);
        tell(on_file, folder);
        Ok(())
    }

    /// Writes `NAME.INDEX.TYPE.pb.gz`, or the format's own suffix, in `folder` for each
    /// [interval](Options::for_each_interval) of each input, as soon as it is complete. An earlier
    /// run's intervals of that input are deleted first.
    ///
    /// `report` hears of each trace and every failure, on this thread and in input order.
    ///
    /// # Errors
    /// If the folder cannot be made.
    pub fn write_intervals(
        mut self,
        options: &Options,
        every: Duration,
        output: &Output,
        folder: impl AsRef<Path>,
        report: impl FnMut(Result<TraceInfo>),
    ) -> Result<()> {
        let types: Vec<_> = options.types.iter().map(|kind| kind.name()).collect();
        let kind = |interval: u64, name: &str| format!("{interval:06}.{name}");
        let firsts = types.iter().map(|name| kind(0, name)).collect();
        let folder = Folder::new(&self, folder.as_ref(), output.format(), firsts)?;
        let convert = |index, input: Input<'_>, _| {
            let cause = "the trace has nothing between --from and --to".into();
            let mut measured = Err(Error::NothingMeasured { input: input.name().into(), cause });
            let mut is_first = true;
            let mut write = |interval, profile: &Profile| {
                if std::mem::take(&mut is_first) {
                    folder.clear_intervals(index, &types)?;
                }
                if measured.is_err() {
                    measured = profile.check_measured();
                }
                let trace = (index, profile.traces()[0].number);
                let kind = kind(interval, profile.profile_type().name());
                folder.write(trace, &kind, |path| output.save(profile, path)).map(drop)
            };
            let flow = options.for_each_interval(input, every, |interval, profiles| {
                let written = profiles.iter().try_for_each(|profile| write(interval, profile));
                written.map_or_else(ControlFlow::Break, ControlFlow::Continue)
            });
            match flow {
                Ok(ControlFlow::Continue(traces)) => {
                    traces.into_iter().map(Ok).chain(measured.err().map(Err)).collect()
                }
                Ok(ControlFlow::Break(error)) | Err(error) => vec![Err(error)],
            }
        };
        let on_file = self.on_file.take();
        self.run(options, convert, report);
        tell(on_file, folder);
        Ok(())
    }

    /// Diagnoses each trace. A bad input does not stop the rest.
    ///
    /// `report` hears of every diagnosis and every failure, on this thread and in input order.
    /// [`Diagnosis::rank`] puts the worst first.
    pub fn diagnose(self, options: &Options, report: impl FnMut(Result<Diagnosis>)) {
        let diagnose = |_, input: Input<'_>, budget| {
            each_usable(|each| options.each_diagnosis(input, budget, each), |one| vec![Ok(one)])
        };
        self.run(options, diagnose, report);
    }

    /// As [`diagnose`](Self::diagnose), and writes each to `folder`, as `NAME.diagnosis.txt` or
    /// with the format's own suffix. Pages get an `index.html` too.
    ///
    /// # Errors
    /// If the folder cannot be made.
    pub fn write_diagnoses(
        mut self,
        options: &Options,
        output: &Output,
        folder: impl AsRef<Path>,
        mut report: impl FnMut(Result<Diagnosis>),
    ) -> Result<()> {
        const KIND: &str = "diagnosis";
        let folder = Folder::new(&self, folder.as_ref(), output.format(), vec![KIND.into()])?;
        #[cfg(feature = "html")]
        let indexer = (output.format() == crate::Format::Html).then(index::Indexer::default);
        let diagnose = |index, input: Input<'_>, budget| {
            each_usable(
                |each| options.each_diagnosis(input, budget, each),
                |one| {
                    let save =
                        |path: &Path| output.save_diagnoses(std::slice::from_ref(&one), path);
                    let page = folder.write((index, one.trace().number), KIND, save);
                    #[cfg(feature = "html")]
                    if let Some(indexer) = &indexer {
                        let page =
                            page.as_ref().ok().and_then(|page| page.strip_prefix(folder.path).ok());
                        indexer.add(&one, page);
                    }
                    let failure = page.err();
                    // What it found must not be lost with its file.
                    failure.map(Err).into_iter().chain([Ok(one)]).collect()
                },
            )
        };
        let on_file = self.on_file.take();
        self.run(options, diagnose, |result| {
            #[cfg(feature = "html")]
            if let (Some(indexer), Err(error)) = (&indexer, &result) {
                indexer.add_failure(error);
            }
            report(result)
        });
        #[cfg(feature = "html")]
        if let Some(Err(error)) = indexer.map(|indexer| indexer.write(&folder)) {
            report(Err(error));
        }
        tell(on_file, folder);
        Ok(())
    }

    fn input_files(&self) -> HashSet<PathBuf> {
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
        let budget = crate::pipeline::budget();
        let room = budget.max(rayon::current_num_threads() as u64 * STREAMED_CLAIM);
        let share = budget / rayon::current_num_threads().min(self.sources.len()).max(1) as u64;
        let claim = |source: &Source| match source.size() {
            Some(size) if source.is_mappable() => size.min(share.max(MAPPED_CLAIM)),
            size => {
                size.unwrap_or(u64::MAX).saturating_mul(EXPANSION).min(share.max(STREAMED_CLAIM))
            }
        };
        let work = |(claim, index, source): (u64, usize, Source)| match source.open() {
            Ok(input) => convert(index, input, claim),
            Err(error) => vec![Err(error)],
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
        let work = &work;
        let mut sources = sources.peekable();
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

fn tell(on_file: Option<Box<OnFile>>, folder: Folder<'_>) {
    if let Some(on_file) = on_file {
        folder.finish().into_iter().for_each(|(path, state)| on_file(&path, state));
    }
}

/// What `each` makes of the traces that `read` gives, with the errors in their places.
fn each_usable<R, T>(
    read: impl FnOnce(&mut dyn FnMut(Result<R>) -> Result<()>) -> Result<()>,
    mut each: impl FnMut(R) -> Vec<Result<T>>,
) -> Vec<Result<T>> {
    let mut results = Vec::new();
    let outcome = read(&mut |result| {
        match result {
            Ok(result) => results.extend(each(result)),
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
