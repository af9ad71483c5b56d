//! The jobs in one table: what chooses each, and what it takes. The usage errors and the groups of
//! `--help` come from here.

use trace2pprof::Format::{
    self, Folded, Html, Json, Jsonl, Parquet, Perfetto, Pprof, Svg, Text, Trace,
};
use trace2pprof::RecordKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    GoTest,
    Serve,
    Watch,
    /// The first source is the base.
    Compare,
    Every,
    Export,
    Diagnose,
    Cut,
    Convert,
}

/// All that the choice of a job depends on.
pub struct Situation<'s> {
    /// The options given, by their long names.
    pub options: &'s [String],
    /// The format that `--format` or the output's name asks for.
    pub format: Option<Format>,
    /// What a table would have.
    pub rows: RecordKind,
    /// How many inputs there are, and how many of those are URLs and folders.
    pub inputs: usize,
    pub urls: usize,
    pub folders: usize,
    /// The result goes to a terminal, for want of any other place.
    pub is_on_screen: bool,
    /// The output's name ends in `.out`, as Go's manual names a trace.
    pub is_named_out: bool,
}

/// Options that `--help` lists under one heading.
struct Group {
    heading: &'static str,
    options: &'static [&'static str],
}

const JOBS: Group = Group {
    heading: "Jobs",
    options: &["diagnose", "fail-on", "base", "every", "rows", "watch", "serve", "go-test"],
};
const OUTPUT: Group = Group { heading: "Output", options: &["output", "out-dir", "format", "top"] };
const TYPES: Group = Group { heading: "Which profile", options: &["type", "pprof"] };
const COUNTING: Group = Group {
    heading: "What a profile counts",
    options: &["all-waits", "blame", "hide-idle", "label", "sort"],
};
const WAIT_FILTERS: Group = Group {
    heading: "Filters of a profile",
    options: &[
        "slower-than",
        "goroutine",
        "task",
        "region",
        "reason",
        "focus",
        "ignore",
        "min-wait",
    ],
};
const FILTERS: Group = Group {
    heading: "Filters of a profile or a diagnosis",
    options: &["request", "from", "to", "trace"],
};
pub const FOR_A_URL: &[&str] = &["seconds", "header", "unix-socket", "cacert", "cert", "key"];
const SERVER: Group = Group { heading: "A running server", options: FOR_A_URL };
const WATCHING: Group = Group { heading: SERVER.heading, options: &["keep-mb"] };
const TESTS: Group = Group { heading: "Inside go test", options: &["allow", "grace"] };
const GROUPS: [&Group; 9] =
    [&JOBS, &OUTPUT, &TYPES, &COUNTING, &WAIT_FILTERS, &FILTERS, &SERVER, &WATCHING, &TESTS];
/// Every job takes these, and those for a URL.
const COMMON: [&str; 4] = ["strict", "jobs", "quiet", "top"];

/// Something that chooses a job.
#[derive(Clone, Copy)]
enum Cue {
    Option(&'static str),
    Format(Format),
    /// These two count only if nothing asks for a profile or a format.
    Screen,
    UrlToOut,
    Otherwise,
}

#[derive(Clone, Copy)]
enum Inputs {
    Any,
    OneTrace,
    OneUrl,
    /// One, and the base.
    Two,
}

pub struct Row {
    pub job: Job,
    name: &'static str,
    cues: &'static [Cue],
    inputs: Inputs,
    /// Beside its cues and the common options, it takes these groups and these single options.
    groups: &'static [&'static Group],
    options: &'static [&'static str],
    /// The first is the default.
    formats: &'static [Format],
}

const PROFILE_FORMATS: &[Format] = &[Pprof, Text, Json, Folded, Svg];
const DIAGNOSIS_FORMATS: &[Format] = &[Text, Json, Html];

/// The first row with a cue that holds is chosen.
const ROWS: [Row; 10] = [
    Row {
        job: Job::GoTest,
        name: "checking a package's tests",
        cues: &[Cue::Option("go-test")],
        inputs: Inputs::Any,
        groups: &[&TESTS],
        options: &["fail-on", "out-dir"],
        formats: &[Text],
    },
    Row {
        job: Job::Serve,
        name: "serving profiles",
        cues: &[Cue::Option("serve")],
        inputs: Inputs::OneUrl,
        groups: &[&COUNTING, &WAIT_FILTERS],
        options: &["request"],
        formats: &[Text],
    },
    Row {
        job: Job::Watch,
        name: "watching",
        cues: &[Cue::Option("watch")],
        inputs: Inputs::OneUrl,
        groups: &[&WATCHING],
        options: &["request", "slower-than", "out-dir", "diagnose"],
        formats: &[Text],
    },
    Row {
        job: Job::Compare,
        name: "a comparison",
        cues: &[Cue::Option("base")],
        inputs: Inputs::Two,
        groups: &[&FILTERS],
        options: &["output", "format", "fail-on", "diagnose"],
        formats: DIAGNOSIS_FORMATS,
    },
    Row {
        job: Job::Every,
        name: "a profile for each interval",
        cues: &[Cue::Option("every")],
        inputs: Inputs::OneTrace,
        groups: &[&TYPES, &COUNTING, &WAIT_FILTERS, &FILTERS],
        options: &["out-dir", "format"],
        formats: PROFILE_FORMATS,
    },
    Row {
        job: Job::Export,
        name: "a table of rows",
        cues: &[Cue::Option("rows"), Cue::Format(Parquet), Cue::Format(Jsonl)],
        inputs: Inputs::Any,
        groups: &[&OUTPUT, &TYPES, &WAIT_FILTERS, &FILTERS],
        options: &["all-waits", "hide-idle", "keep-going"],
        formats: &[Jsonl, Parquet],
    },
    Row {
        job: Job::Export,
        name: "a timeline",
        cues: &[Cue::Format(Perfetto)],
        inputs: Inputs::Any,
        groups: &[&OUTPUT, &WAIT_FILTERS, &FILTERS],
        options: &["hide-idle", "keep-going"],
        formats: &[Perfetto],
    },
    Row {
        job: Job::Diagnose,
        name: "a diagnosis",
        cues: &[Cue::Option("diagnose"), Cue::Option("fail-on"), Cue::Format(Html), Cue::Screen],
        inputs: Inputs::Any,
        groups: &[&OUTPUT, &FILTERS],
        options: &[],
        formats: DIAGNOSIS_FORMATS,
    },
    Row {
        job: Job::Cut,
        name: "saving or cutting a trace",
        cues: &[Cue::Format(Trace), Cue::UrlToOut],
        inputs: Inputs::OneTrace,
        groups: &[],
        options: &["output", "format", "from", "to", "trace"],
        formats: &[Trace],
    },
    Row {
        job: Job::Convert,
        name: "a profile",
        cues: &[Cue::Otherwise],
        inputs: Inputs::Any,
        groups: &[&OUTPUT, &TYPES, &COUNTING, &WAIT_FILTERS, &FILTERS],
        options: &["keep-going"],
        formats: PROFILE_FORMATS,
    },
];

impl Cue {
    fn holds(self, situation: &Situation<'_>) -> bool {
        let has = |option: &str| situation.options.iter().any(|given| given == option);
        let mut of_profiles =
            [TYPES, COUNTING, WAIT_FILTERS].into_iter().flat_map(|group| group.options);
        let is_bare = situation.format.is_none() && !of_profiles.any(|option| has(option));
        match self {
            Self::Option(option) => has(option),
            Self::Format(format) => situation.format == Some(format),
            Self::Screen => is_bare && situation.is_on_screen,
            Self::UrlToOut => {
                is_bare && !has("request") && situation.urls > 0 && situation.is_named_out
            }
            Self::Otherwise => true,
        }
    }
}

impl Inputs {
    fn check(self, situation: &Situation<'_>) -> Result<(), &'static str> {
        let Situation { inputs, urls, folders, .. } = *situation;
        match self {
            Self::OneTrace if inputs != 1 || folders > 0 => Err("one trace"),
            Self::OneUrl if inputs != 1 || urls != 1 => Err("one URL, as in http://localhost:6060"),
            Self::Two if inputs != 2 => Err("one trace beside the base"),
            _ => Ok(()),
        }
    }
}

impl Row {
    /// The job that a situation asks for, or a usage error if that job cannot do all of it.
    pub fn choose(situation: &Situation<'_>) -> Result<&'static Self, String> {
        let is_chosen = |row: &&Self| row.cues.iter().any(|cue| cue.holds(situation));
        let [.., last] = &ROWS;
        let row = ROWS.iter().find(is_chosen).unwrap_or(last);
        let name = row.name;
        if let Some(option) = situation.options.iter().find(|option| !row.takes(option)) {
            return Err(format!(
                "--{option} is not for {name}, which takes {}",
                row.describe_options()
            ));
        }
        if situation.format.is_some_and(|format| !row.formats.contains(&format)) {
            let endings: Vec<_> =
                row.formats.iter().map(|format| format!(".{}", format.suffix())).collect();
            return Err(format!(
                "{name} cannot be written in that format, only as {}",
                endings.join(", ")
            ));
        }
        if let Some(option) =
            situation.options.iter().find(|option| !rows_take(situation.rows, option))
        {
            return Err(format!(
                "--{option} has no bearing on --rows {}; leave it out",
                situation.rows.name()
            ));
        }
        row.inputs.check(situation).map_err(|inputs| format!("{name} takes {inputs}"))?;
        Ok(row)
    }

    /// The format of its result.
    pub fn format(&self, situation: &Situation<'_>) -> Format {
        let on_screen = (situation.is_on_screen && self.formats.contains(&Text)).then_some(Text);
        situation.format.or(on_screen).unwrap_or(self.formats[0])
    }

    fn takes(&self, option: &str) -> bool {
        COMMON.contains(&option)
            || FOR_A_URL.contains(&option)
            || self.options.contains(&option)
            || self.groups.iter().any(|group| group.options.contains(&option))
            || self.cues.iter().any(|cue| matches!(cue, Cue::Option(own) if *own == option))
    }

    fn describe_options(&self) -> String {
        let options = self.groups.iter().flat_map(|group| group.options).chain(self.options);
        options.map(|option| format!("--{option}")).collect::<Vec<_>>().join(", ")
    }
}

/// Whether an option can bear on a table of these records. A filter that could not would be ignored in silence.
fn rows_take(rows: RecordKind, option: &str) -> bool {
    use RecordKind::{Gc, Goroutines, Heap, Requests, Waits, Work};
    match option {
        "type" | "pprof" | "all-waits" | "hide-idle" | "reason" | "focus" | "ignore"
        | "min-wait" => rows == Waits,
        "region" => !matches!(rows, Requests | Work | Goroutines | Gc | Heap),
        "slower-than" | "task" => !matches!(rows, Work | Goroutines | Gc | Heap),
        "request" => !matches!(rows, Goroutines | Gc | Heap),
        "goroutine" => !matches!(rows, Gc | Heap),
        _ => true,
    }
}

/// The heading under which `--help` lists an option.
pub fn heading(option: &str) -> Option<&'static str> {
    GROUPS.iter().find(|group| group.options.contains(&option)).map(|group| group.heading)
}
