//! Which job the arguments ask for.

use std::path::PathBuf;
use std::time::Duration;

use super::Source;
use crate::args::{Args, FormatArg};
use crate::live::{Target, Watch};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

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

impl Job {
    /// `is_on_screen` says that the result goes to a terminal, for want of any other place.
    pub fn of(args: &Args, sources: &[Source], is_on_screen: bool) -> Result<Self, String> {
        let target = |option| match sources {
            [Source::Url(target)] => Ok(target.clone()),
            _ => Err(format!("{option} takes one URL, as in http://localhost:6060")),
        };
        let require = |holds: bool, usage: &str| if holds { Ok(()) } else { Err(usage.to_owned()) };
        if let Some(address) = &args.serve {
            return Ok(Self::Serve(target("--serve")?, address.clone()));
        }
        if args.watch {
            require(
                args.profile_options.iter().all(|option| option == "slower_than"),
                "only --request and --slower-than narrow --watch",
            )?;
            return Ok(Self::Watch(target("--watch")?, Watch::new(args)));
        }

        let is_one =
            matches!(sources, [one] if !matches!(one, Source::Path(path) if path.is_dir()));
        let diagnoses = args.diagnose || args.fail_on.is_some() || args.base.is_some();
        let (is_profile, is_page) =
            (!args.profile_options.is_empty(), args.format == Some(FormatArg::Html));
        if args.format == Some(FormatArg::Trace) {
            require(
                is_one
                    && !(diagnoses
                        || is_profile
                        || args.request.is_some()
                        || args.out_dir.is_some()),
                "--format trace cuts one trace to -o FILE or stdout, \
                 and only --from and --to narrow it",
            )?;
            return Ok(Self::Cut);
        }
        require(
            !is_page || !(is_profile || args.every.is_some()),
            "a page has every profile, so only --request, --from and --to narrow it",
        )?;
        if let Some((length, folder)) = args.every.zip(args.out_dir.clone()) {
            require(
                is_one && length >= SHORTEST_INTERVAL,
                "--every takes one trace, and a time of 10ms or more",
            )?;
            return Ok(Self::Every(length, folder));
        }
        if args.base.is_some() {
            require(sources.len() == 2, "--base compares one trace with one")?;
            return Ok(Self::Compare);
        }
        let is_bare = !is_profile && args.top.is_none() && args.format.is_none();
        Ok(if is_page || diagnoses || (is_bare && is_on_screen) {
            Self::Diagnose
        } else {
            Self::Convert
        })
    }
}
