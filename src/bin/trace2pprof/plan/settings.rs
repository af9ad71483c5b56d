//! The arguments as the library's types, options and output.

use std::io::stdout;
use std::time::Duration;

use trace2pprof::{Filter, Format, Label, Options, Output, ProfileType, RecordKind, Sort};

use crate::args::{Args, FormatArg, LabelArg, RowsArg, SortArg, TypeArg};

pub fn format(format: FormatArg) -> Format {
    match format {
        FormatArg::Pprof => Format::Pprof,
        FormatArg::Text => Format::Text,
        FormatArg::Json => Format::Json,
        FormatArg::Folded => Format::Folded,
        FormatArg::Svg => Format::Svg,
        FormatArg::Html => Format::Html,
        FormatArg::Trace => Format::Trace,
        FormatArg::Parquet => Format::Parquet,
        FormatArg::Jsonl => Format::Jsonl,
        FormatArg::Perfetto => Format::Perfetto,
    }
}

pub fn rows(args: &Args) -> RecordKind {
    match args.rows.unwrap_or(RowsArg::Waits) {
        RowsArg::Waits => RecordKind::Waits,
        RowsArg::Requests => RecordKind::Requests,
        RowsArg::Work => RecordKind::Work,
        RowsArg::Goroutines => RecordKind::Goroutines,
        RowsArg::Tasks => RecordKind::Tasks,
        RowsArg::Regions => RecordKind::Regions,
        RowsArg::Logs => RecordKind::Logs,
        RowsArg::Gc => RecordKind::Gc,
        RowsArg::Heap => RecordKind::Heap,
    }
}

pub fn types(args: &Args) -> Vec<ProfileType> {
    let types = args.types.iter().chain(&args.pprof).flat_map(|arg| match arg {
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

pub fn options(args: &Args) -> Options {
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
        .go_compatible(!args.pprof.is_empty())
        .blame(args.blame)
        .hide_idle(args.hide_idle)
        .strict(args.strict)
        .from(args.from.unwrap_or_default())
        .to(args.to.unwrap_or(Duration::MAX))
        .min_wait(args.min_wait.unwrap_or_default());
    if let Some(latency) = args.slower_than {
        options = options.slower_than(latency);
    }
    if let Some(number) = args.trace {
        options = options.trace(number.get());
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
            let pattern = regex.to_string();
            options = options.filter_by_pattern(filter, pattern, move |name| regex.is_match(name));
        }
    }
    options
}

pub fn output(args: &Args, format: Format, on_terminal: bool) -> Output {
    let output =
        Output::new(format).rows(rows(args)).sort(match args.sort.unwrap_or(SortArg::Total) {
            SortArg::Total => Sort::Total,
            SortArg::Count => Sort::Count,
            SortArg::Max => Sort::Max,
            SortArg::P99 => Sort::P99,
        });
    // This also has a Windows console take colour codes.
    let has_color =
        anstream::AutoStream::auto(stdout()).current_choice() == anstream::ColorChoice::AlwaysAnsi;
    let mut output = output.color(on_terminal && has_color);
    if let Some(top) = args.top {
        output = output.top(top);
    }
    match console::Term::stdout().size_checked() {
        Some((_, columns)) if on_terminal => output.width(columns.into()),
        _ => output,
    }
}
