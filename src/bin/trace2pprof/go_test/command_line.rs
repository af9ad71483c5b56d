//! A test binary with the flags that `go test` gave it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct TestCommand<'t> {
    pub binary: &'t Path,
    arguments: &'t [PathBuf],
}

impl<'t> TestCommand<'t> {
    /// `words` are the binary and its arguments.
    pub fn new(words: &'t [PathBuf]) -> Self {
        Self { binary: &words[0], arguments: &words[1..] }
    }

    /// The last value of `-test.NAME`, unless that is empty. `go test` gives each as `-test.NAME=VALUE`.
    fn flag(&self, name: &str) -> Option<&'t str> {
        let flag = format!("test.{name}");
        let mut words = self.arguments.iter().filter_map(|word| word.to_str()).peekable();
        let mut value = None;
        while let Some(word) = words.next().filter(|&word| word != "--") {
            let Some(word) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
            match word.split_once('=') {
                Some((given, own)) if given == flag => value = Some(own),
                None if word == flag => value = words.peek().copied().or(Some("true")),
                _ => {}
            }
        }
        value.filter(|value| !["", "false"].contains(value))
    }

    pub fn has(&self, name: &str) -> bool {
        self.flag(name).is_some()
    }

    /// Where the user has the binary write its trace.
    pub fn own_trace(&self) -> Option<PathBuf> {
        Some(Path::new(self.flag("outputdir").unwrap_or("")).join(self.flag("trace")?))
    }

    /// With more flags, each a name and a file. They go first, since flags end at the first other word.
    pub fn command<'f>(&self, more: impl IntoIterator<Item = (&'f str, &'f Path)>) -> Command {
        let mut command = Command::new(self.binary);
        for (name, file) in more.into_iter().filter(|(name, _)| !self.has(name)) {
            let mut flag = OsString::from(format!("-test.{name}="));
            flag.push(std::path::absolute(file).unwrap_or_else(|_| file.into()));
            command.arg(flag);
        }
        command.args(self.arguments);
        command
    }
}

/// Whether a test file in a package's folder calls `trace.Start`.
pub fn starts_a_trace(folder: &Path) -> bool {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let tests = files.filter(|path| path.to_string_lossy().ends_with("_test.go"));
    tests.filter_map(|path| std::fs::read_to_string(path).ok()).any(|source| {
        let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        source.contains("\"runtime/trace\"") && code.any(|line| line.contains("trace.Start("))
    })
}
