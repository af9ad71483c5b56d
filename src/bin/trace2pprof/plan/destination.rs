//! Where the results go, and what a path's name says.

use std::fs::OpenOptions;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use trace2pprof::ProfileType;

pub enum Destination {
    Stdout,
    /// A file for each type.
    Files(Vec<PathBuf>),
    Folder(PathBuf),
}

impl Destination {
    /// `file` is what `-o` names, unless that is `-`.
    pub fn of(
        file: Option<&Path>,
        folder: Option<&Path>,
        types: &[ProfileType],
    ) -> Result<Self, String> {
        Ok(match (file, folder) {
            (Some(file), _) if types.len() <= 1 || file == "/dev/null" => {
                Self::Files(vec![file.to_owned(); types.len().max(1)])
            }
            (Some(file), _)
                if is_stdout(file)
                    || file.to_string_lossy().ends_with(std::path::is_separator)
                    || file.metadata().is_ok_and(|found| !found.is_file()) =>
            {
                return Err("several types need a file name for -o, or --out-dir DIR".into());
            }
            (Some(file), _) => {
                Self::Files(types.iter().map(|&kind| with_type(file, kind)).collect())
            }
            (None, Some(folder)) => Self::Folder(folder.to_owned()),
            (None, None) => Self::Stdout,
        })
    }
}

pub fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| known.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Whether `path` names a terminal, as `/dev/stdout` or `/dev/tty` may.
pub fn is_terminal(path: &Path) -> bool {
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
