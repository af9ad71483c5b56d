//! The inputs of a command line. No error here repeats one, since it may be a credential.

use std::path::{Path, PathBuf};

use super::jobs_table::FOR_A_URL;
use crate::args::Args;
use crate::live::{Headers, Target};

pub enum Source {
    Stdin,
    Path(PathBuf),
    Url(Target),
}

impl Source {
    pub fn target(&self) -> Option<&Target> {
        if let Self::Url(target) = self { Some(target) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Path(path) if path.is_dir())
    }
}

/// The base, if there is one, and then the others.
pub fn parse(args: &Args) -> Result<Vec<Source>, String> {
    let headers = Headers::parse(&args.headers)?;
    let parse = |(number, argument): (usize, &PathBuf)| {
        parse_one(argument, &headers, args).map_err(|fault| format!("input {number} {fault}"))
    };
    // A Unix socket needs no URL.
    let behind_a_socket = [PathBuf::from("http://localhost")];
    let inputs = if args.inputs.is_empty() { &behind_a_socket } else { &args.inputs[..] };
    let inputs = inputs.iter().filter(|_| !args.go_test);
    let mut sources =
        (1..).zip(args.base.iter().chain(inputs)).map(parse).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> =
        sources.iter().filter_map(Source::target).map(|target| target.name.clone()).collect();
    let for_a_url = args.given.iter().find(|option| FOR_A_URL.contains(&option.as_str()));
    if let Some(option) = for_a_url.filter(|_| names.is_empty()) {
        return Err(format!("--{option} is for a URL, which begins with http:// or https://"));
    }
    if sources.iter().filter(|source| matches!(source, Source::Stdin)).count() > 1 {
        return Err("stdin (-) can be read only once".into());
    }
    for (number, source) in (1..).zip(&mut sources) {
        if let Source::Url(target) = source
            && names.len() > 1
        {
            let has_twin = names.iter().filter(|name| **name == target.name).count() > 1;
            target.set_number(number, has_twin);
        }
    }
    Ok(sources)
}

fn parse_one(argument: &Path, headers: &Headers, args: &Args) -> Result<Source, String> {
    let text = argument.to_string_lossy();
    let text = text.trim();
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    let url = |url: &str| Target::parse(url, headers, args).map(Source::Url);
    let fault = match scheme.as_deref() {
        _ if argument == "-" => return Ok(Source::Stdin),
        _ if argument.symlink_metadata().is_ok() => return Ok(Source::Path(argument.to_owned())),
        Some("http" | "https" | "https+insecure") => return url(text),
        Some(scheme) if scheme.contains("unix") => {
            "is no URL; give the socket as --unix-socket PATH"
        }
        None if has_port(text) && text.starts_with(':') => {
            return url(&format!("http://localhost{text}"));
        }
        // With a user in it, it may be a part of a header that lost its quotes.
        None if has_port(text) && !text.contains('@') => return url(&format!("http://{text}")),
        _ if looks_like_url(text) || has_port(text) => {
            "is no file, and no URL that begins with http:// or https://"
        }
        _ if !headers.is_empty() => {
            "is no file; if it is a part of a header, put 'NAME: VALUE' in quotes"
        }
        _ => return Ok(Source::Path(argument.to_owned())),
    };
    Err(fault.into())
}

fn has_port(text: &str) -> bool {
    let host = text.split(['/', '?']).next().and_then(|authority| authority.rsplit_once(':'));
    host.is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

fn looks_like_url(text: &str) -> bool {
    // One letter before a colon is a drive.
    let has_scheme =
        text.split_once(":/").is_some_and(|(scheme, _)| scheme.len() > 1 && !scheme.contains('/'));
    has_scheme
        || text.contains('?')
        || text.starts_with("http:")
        || text.starts_with("https:")
        || trace2pprof::mask_credentials(text) != text
}
