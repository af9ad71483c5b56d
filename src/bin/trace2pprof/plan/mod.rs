//! The arguments, resolved once into what to do.

mod destination;
mod job;
mod settings;

use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use trace2pprof::{Diagnosis, Format, Options, Output, Severity};

pub use destination::{Destination, is_stdout};
pub use job::Job;

use destination::{has_extension, is_terminal};
use settings::{options, output, types};

use crate::args::{Args, FailArg, FormatArg};
use crate::live::{Headers, Target};

pub enum Source {
    Stdin,
    Path(PathBuf),
    Url(Target),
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
    pub warning: Option<String>,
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
            return Err("a diagnosis is text, JSON or HTML; \
                        use --format, or -o FILE.txt, FILE.json or FILE.html"
                .into());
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

        let meant = match file.filter(|_| format == Format::Pprof && args.format.is_none()) {
            Some(_) if is_named_as_page => Some("for a page, use --diagnose -o FILE.html"),
            Some(file) if has_extension(file, &["trace"]) => {
                Some("to cut a trace, add --format trace")
            }
            _ => None,
        };
        let options =
            options(args).statistics(format.shows_statistics()).charts(format == Format::Html);
        Ok(Self {
            destination: Destination::of(file, args.out_dir.as_deref(), &types)?,
            options: options.types(types),
            output: output(args, format, on_terminal),
            warning: meant
                .map(|meant| format!("the file gets a pprof profile, whatever its name; {meant}")),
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
