//! The arguments, resolved once into what to do.

use std::fs::OpenOptions;
use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use trace2pprof::{Diagnosis, Filter, Format, Label, Options, Output, ProfileType, Severity, Sort};

use crate::args::{Args, FailArg, FormatArg, LabelArg, SortArg, TypeArg};
use crate::live::{Headers, Target, Watch};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

pub enum Source {
    Stdin,
    Path(PathBuf),
    Url(Target),
}

pub enum Job {
    Convert,
    Diagnose,
    /// The first source is the base.
    Compare,
    Cut,
    /// With the intervals' length and their folder.
    Every(Duration, PathBuf),
    Watch(Target, Watch),
    /// With the address to listen on.
    Serve(Target, String),
}

pub enum Destination {
    Stdout,
    /// A file for each type.
    Files(Vec<PathBuf>),
    Folder(PathBuf),
}

pub struct Plan {
    pub job: Job,
    pub sources: Vec<Source>,
    pub seconds: Option<f64>,
    pub is_strict: bool,
    pub has_window: bool,
    pub has_request: bool,
    pub options: Options,
    pub output: Output,
    pub destination: Destination,
    pub warning: Option<&'static str>,
    pub fail_on: Option<FailArg>,
    /// The report goes to the terminal, and says all that stderr would.
    pub reports_on_screen: bool,
}

impl Source {
    fn parse(argument: &Path, headers: &Headers) -> Result<Self, String> {
        Ok(match Target::parse(argument, headers)? {
            Some(target) => Self::Url(target),
            None if argument.as_os_str() == "-" => Self::Stdin,
            None => Self::Path(argument.to_owned()),
        })
    }

    pub fn target(&self) -> Option<&Target> {
        if let Self::Url(target) = self { Some(target) } else { None }
    }
}

impl Job {
    /// `is_on_screen` says that the result goes to a terminal, for want of any other place.
    fn of(args: &Args, sources: &[Source], is_on_screen: bool) -> Result<Self, String> {
        let has_options =
            |allowed: &str| args.profile_options.iter().any(|option| option != allowed);
        let target = |option| match sources {
            [Source::Url(target)] => Ok(target.clone()),
            _ => Err(format!("{option} takes one URL, as in http://localhost:6060")),
        };
        let is_one =
            matches!(sources, [one] if !matches!(one, Source::Path(path) if path.is_dir()));
        let diagnoses = args.diagnose || args.fail_on.is_some() || args.base.is_some();
        let is_bare = !has_options("") && args.top.is_none() && args.format.is_none();
        Ok(match (args.format, args.every.zip(args.out_dir.clone()), &args.serve) {
            (.., Some(address)) => Self::Serve(target("--serve")?, address.clone()),
            _ if args.watch && has_options("slower_than") => return Err("only --request and --slower-than narrow --watch".into()),
            _ if args.watch => {
                let (slower_than, folder, seconds) = (args.slower_than, args.out_dir.clone(), args.seconds);
                Self::Watch(target("--watch")?, Watch { slower_than, folder, most_bytes: u64::from(args.keep_mb) * 1_000_000, seconds })
            }
            (Some(FormatArg::Trace), ..) if is_one && !(diagnoses || has_options("") || args.request.is_some() || args.out_dir.is_some()) => Self::Cut,
            (Some(FormatArg::Trace), ..) => return Err("--format trace cuts one trace to -o FILE or stdout, and only --from and --to narrow it".into()),
            (Some(FormatArg::Html), every, _) if has_options("") || every.is_some() => return Err("a page has every profile, so only --request, --from and --to narrow it".into()),
            (_, Some((length, folder)), _) if is_one && length >= SHORTEST_INTERVAL => Self::Every(length, folder),
            (_, Some(_), _) => return Err("--every takes one trace, and a time of 10ms or more".into()),
            _ if args.base.is_some() && sources.len() != 2 => return Err("--base compares one trace with one".into()),
            _ if args.base.is_some() => Self::Compare,
            (Some(FormatArg::Html), ..) => Self::Diagnose,
            _ if diagnoses || (is_bare && is_on_screen) => Self::Diagnose,
            _ => Self::Convert,
        })
    }
}

impl Plan {
    /// An error is one of usage.
    pub fn new(args: &Args) -> Result<Self, String> {
        let headers = Headers::parse(&args.headers)?;
        let sources =
            args.base.iter().chain(&args.inputs).map(|input| Source::parse(input, &headers));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let types = types(&args.types);
        let file = args.output.as_deref().filter(|&path| path != "-");
        let to_stdout = file.is_none() && args.out_dir.is_none();
        let on_terminal = to_stdout && stdout().is_terminal();
        let job = Job::of(args, &sources, on_terminal && args.output.is_none())?;
        let diagnoses = matches!(job, Job::Diagnose | Job::Compare);
        let is_named_as_page = file.is_some_and(|file| has_extension(file, &["html", "htm"]));
        let is_named_as_pprof =
            file.is_some_and(|file| has_extension(file, &["gz", "pb", "pprof", "prof"]));
        let format = match args.format {
            Some(FormatArg::Pprof | FormatArg::Trace) => Format::Pprof,
            Some(FormatArg::Text) => Format::Text,
            Some(FormatArg::Json) => Format::Json,
            Some(FormatArg::Folded) => Format::Folded,
            Some(FormatArg::Svg) => Format::Svg,
            Some(FormatArg::Html) => Format::Html,
            None if diagnoses && is_named_as_page => Format::Html,
            None if on_terminal && args.output.is_none() => Format::Text,
            None => match file.map_or(Format::Pprof, Format::of_path) {
                Format::Pprof if diagnoses && !is_named_as_pprof => Format::Text,
                format => format,
            },
        };

        if (args.seconds.is_some() || !args.headers.is_empty())
            && !sources.iter().any(|source| source.target().is_some())
        {
            return Err(
                "--seconds and --header are for a URL, which begins with http:// or https://"
                    .into(),
            );
        }
        if diagnoses && !format.shows_diagnosis() {
            return Err("a diagnosis is text, JSON or HTML; use --format, or -o FILE.txt, FILE.json or FILE.html".into());
        }
        if format == Format::Pprof && (on_terminal || file.is_some_and(is_terminal)) {
            let what = if matches!(job, Job::Cut) { "a trace" } else { "pprof" };
            return Err(format!(
                "{what} is binary and will not go to a terminal; use -o FILE, or --format text"
            ));
        }
        if to_stdout && types.len() > 1 && !matches!(format, Format::Text | Format::Json) {
            return Err(
                "several types cannot share stdout in this format; use -o FILE or --out-dir DIR"
                    .into(),
            );
        }
        if args.to.is_some_and(|to| to <= args.from.unwrap_or_default()) {
            return Err("--to must be later than --from and than the trace's start".into());
        }
        if sources.iter().filter(|source| matches!(source, Source::Stdin)).count() > 1 {
            return Err("stdin (-) can be read only once".into());
        }

        let destination = match (file, &args.out_dir) {
            (Some(file), _) if types.len() <= 1 || file == "/dev/null" => {
                Destination::Files(vec![file.to_owned(); types.len().max(1)])
            }
            (Some(file), _)
                if is_stdout(file)
                    || file.to_string_lossy().ends_with(std::path::is_separator)
                    || file.metadata().is_ok_and(|found| !found.is_file()) =>
            {
                return Err("several types need a file name for -o, or --out-dir DIR".into());
            }
            (Some(file), _) => {
                Destination::Files(types.iter().map(|&kind| with_type(file, kind)).collect())
            }
            (None, Some(folder)) => Destination::Folder(folder.clone()),
            (None, None) => Destination::Stdout,
        };
        Ok(Self {
            options: options(args).types(types).statistics(format.shows_statistics()).charts(format == Format::Html),
            warning: (is_named_as_page && format == Format::Pprof && args.format.is_none()).then_some("the file gets a pprof profile, whatever its name; for a page, use --diagnose -o FILE.html"),
            output: output(args, format, on_terminal),
            destination,
            job,
 sources,
 seconds: args.seconds,
 is_strict: args.strict,
 has_window: args.from.or(args.to).is_some(),
 has_request: args.request.is_some(),

            fail_on: args.fail_on,
            reports_on_screen: on_terminal
                && format == Format::Text
                && std::io::stderr().is_terminal(),
        })
    }

    /// Whether a finding is as bad as `--fail-on` says.
    pub fn fails_on(&self, diagnosis: &Diagnosis) -> bool {
        match self.fail_on {
            Some(FailArg::Critical) => diagnosis.severity() >= Some(Severity::Critical),
            Some(FailArg::Warning) => diagnosis.severity() >= Some(Severity::Warning),
            _ => false,
        }
    }
}

fn types(args: &[TypeArg]) -> Vec<ProfileType> {
    let types = args.iter().flat_map(|arg| match arg {
        TypeArg::Sync => &[ProfileType::Sync][..],
        TypeArg::Net => &[ProfileType::Net],
        TypeArg::Syscall => &[ProfileType::Syscall],
        TypeArg::Sched => &[ProfileType::Sched],
        TypeArg::Wall => &[ProfileType::Wall],
        TypeArg::Latency => &[ProfileType::Latency],
        TypeArg::Gc => &[ProfileType::Gc],
        TypeArg::Cpu => &[ProfileType::Cpu],
        TypeArg::All => &ProfileType::GO,
    });
    types.copied().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

fn options(args: &Args) -> Options {
    let labels = args.labels.iter().map(|label| match label {
        LabelArg::Reason => Label::Reason,
        LabelArg::Goroutine => Label::Goroutine,
        LabelArg::Task => Label::Task,
        LabelArg::Region => Label::Region,
        LabelArg::Request => Label::Request,
    });
    let mut options = Options::new()
        .labels(labels)
        .all_waits(args.all_waits)
        .blame(args.blame)
        .hide_idle(args.hide_idle)
        .strict(args.strict)
        .from(args.from.unwrap_or_default())
        .to(args.to.unwrap_or(Duration::MAX))
        .min_wait(args.min_wait.unwrap_or_default());
    if let Some(latency) = args.slower_than {
        options = options.slower_than(latency);
    }
    let filters = [
        (Filter::Request, &args.request),
        (Filter::Goroutine, &args.goroutine),
        (Filter::Task, &args.task),
        (Filter::Region, &args.region),
        (Filter::Reason, &args.reason),
        (Filter::Focus, &args.focus),
        (Filter::Ignore, &args.ignore),
    ];
    for (filter, regex) in filters {
        if let Some(regex) = regex.clone() {
            options = options.filter(filter, move |name| regex.is_match(name));
        }
    }
    options
}

fn output(args: &Args, format: Format, on_terminal: bool) -> Output {
    let output = Output::new(format).sort(match args.sort.unwrap_or(SortArg::Total) {
        SortArg::Total => Sort::Total,
        SortArg::Count => Sort::Count,
        SortArg::Max => Sort::Max,
        SortArg::P99 => Sort::P99,
    });
    // This also has a Windows console take colour codes.
    let has_color =
        anstream::AutoStream::auto(stdout()).current_choice() == anstream::ColorChoice::AlwaysAnsi;
    let output = args.top.into_iter().fold(output, Output::top).color(on_terminal && has_color);
    match console::Term::stdout().size_checked() {
        Some((_, columns)) if on_terminal => output.width(columns.into()),
        _ => output,
    }
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| known.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Whether `path` names a terminal, as `/dev/stdout` or `/dev/tty` may.
fn is_terminal(path: &Path) -> bool {
    // Opening a FIFO would wait for its reader, and closing it again would end that reader.
    #[cfg(unix)]
    if !path
        .metadata()
        .is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type()))
    {
        return false;
    }
    OpenOptions::new().write(true).open(path).is_ok_and(|file| file.is_terminal())
}

pub fn is_stdout(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == *name)
}

/// `block.pb.gz` becomes `block.net.pb.gz`.
fn with_type(path: &Path, kind: ProfileType) -> PathBuf {
    let (stem, suffix) = match path.extension() {
        _ if path.to_string_lossy().ends_with(".pb.gz") => {
            (path.with_extension("").with_extension(""), "pb.gz".as_ref())
        }
        Some(extension) => (path.with_extension(""), extension),
        None => return path.with_added_extension(kind.name()),
    };
    stem.with_added_extension(kind.name()).with_added_extension(suffix)
}
