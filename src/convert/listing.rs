//! Which files of a folder are inputs, and what their outputs are called.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Failure};
use crate::source::{Compression, Contents, Input};

pub enum Source {
    Path(PathBuf),
    Stdin,
    /// A caller's input, with its name. The lock only lets a batch be shared.
    Other(String, Mutex<Box<dyn FnOnce() -> Input<'static> + Send>>),
    /// Something that could not be listed, to be reported in its turn.
    Failed(Error),
}

impl Source {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Stdin => Some(Path::new("/dev/stdin")),
            Self::Other(..) | Self::Failed(_) => None,
        }
    }

    /// The size of a regular file.
    pub fn size(&self) -> Option<u64> {
        let Self::Path(path) = self else { return None };
        path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// Whether it is a file that can be read where it lies.
    pub fn is_mappable(&self) -> bool {
        let mut magic = [0; 4];
        self.size().and(self.path()).is_some_and(|path| {
            File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
                && Compression::of(&magic).is_none()
        })
    }
}

/// The files in folders that are no inputs.
#[derive(Default)]
pub struct Skipped {
    pub paths: Vec<PathBuf>,
    /// Why those that may hide a trace cannot be read.
    pub doubts: Vec<Error>,
}

/// Adds the traces under `folder` to `sources`, in the order of their paths.
///
/// A file that is named as a trace is an input whatever it holds, so that a failed download is
/// reported. Any other is one unless it plainly holds something else.
pub fn list(folder: &Path, sources: &mut Vec<Source>, skipped: &mut Skipped) {
    let mut found = Vec::new();
    let error = |path: &Path, failure: Failure| failure.of(&path.display().to_string());
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if !entry.file_type().is_file() => skipped.paths.push(entry.into_path()),
            Ok(entry) if is_named_as_trace(entry.path()) => {
                found.push(Source::Path(entry.into_path()))
            }
            Ok(entry) => match Input::path(entry.path()).contents() {
                Contents::Trace | Contents::Unreadable => {
                    found.push(Source::Path(entry.into_path()))
                }
                Contents::Hidden(failure) => {
                    skipped.doubts.push(error(entry.path(), failure));
                    skipped.paths.push(entry.into_path());
                }
                Contents::Other => skipped.paths.push(entry.into_path()),
            },
            // A link to a folder above it has nothing that is not listed anyway.
            Err(fault) if fault.loop_ancestor().is_some() => {}
            Err(fault) => match fault.path().unwrap_or(folder).to_owned() {
                link if link.is_symlink() && !link.exists() && !is_named_as_trace(&link) => {
                    skipped.paths.push(link)
                }
                path => found.push(Source::Failed(error(&path, Failure::Read(fault.into())))),
            },
        }
    }
    drop_links(folder, &mut found);
    if found.is_empty() {
        found.push(Source::Failed(error(
            folder,
            Failure::NotATrace("this folder holds no traces".into()),
        )));
    }
    sources.extend(found);
}

/// Drops each that leads, by a link, to a file that is listed under its own name too.
fn drop_links(folder: &Path, found: &mut Vec<Source>) {
    let Ok(root) = folder.canonicalize() else { return };
    let own = |source: &Source| Some(root.join(source.path()?.strip_prefix(folder).ok()?));
    let listed: HashSet<_> = found.iter().filter_map(own).collect();
    found.retain(|source| {
        let target = source.path().and_then(|path| path.canonicalize().ok());
        target.is_none_or(|target| !listed.contains(&target) || Some(target) == own(source))
    });
}

fn is_named_as_trace(path: &Path) -> bool {
    let name = plain_name(path).to_lowercase();
    // macOS leaves `._NAME` beside each file that it archives.
    !name.starts_with('.') && [".trace", ".out"].iter().any(|ending| name.ends_with(ending))
}

/// The file's name without a compression suffix.
fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [".gz", ".zst"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name).to_owned()
}

/// The NAME of each source's outputs: its stem or, where stems clash, the first of its folder
/// and stem, its whole file name, and a numbered stem that is its own.
pub fn output_names(sources: &[Source]) -> Vec<String> {
    let choices: Vec<_> = sources.iter().map(choices_of).collect();
    // Names that differ only in case are one file on macOS and Windows.
    let mut uses: HashMap<(usize, String), usize> = HashMap::default();
    for choice in
        choices.iter().flat_map(|names| names.iter().map(|name| name.to_lowercase()).enumerate())
    {
        *uses.entry(choice).or_default() += 1;
    }
    let is_own = |rank: usize, name: &str| {
        let uses = |rank| uses.get(&(rank, name.to_lowercase())).copied().unwrap_or(0);
        uses(rank) == 1 && (rank == 0 || uses(0) == 0)
    };
    let mut taken = HashSet::default();
    let name = |(index, names): (usize, &[String; 3])| {
        let own = names
            .iter()
            .enumerate()
            .filter(|(rank, name)| is_own(*rank, name))
            .map(|(_, name)| name.clone());
        let numbered = (index + 1..)
            .map(|number| format!("{}-{number}", names[0]))
            .filter(|name| !is_own(0, name));
        own.chain(numbered).find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    };
    choices.iter().enumerate().map(name).collect()
}

fn choices_of(source: &Source) -> [String; 3] {
    let Source::Other(name, _) = source else {
        return choices(source.path().unwrap_or(Path::new("")));
    };
    let plain = |c: char| if c.is_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let name: String =
        name.rsplit("://").next().unwrap_or(name).chars().take(100).map(plain).collect();
    [(); 3].map(|()| name.clone())
}

fn choices(path: &Path) -> [String; 3] {
    let text =
        |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    let name = plain_name(path);
    // Digits after the last dot are no extension, as in `pod-10.0.0.1`.
    let is_numbered = name.rsplit('.').next().is_some_and(|last| last.parse::<u64>().is_ok());
    let stem = if is_numbered { name } else { text(Path::new(&name).file_stem()) };
    let in_folder = match text(path.parent().and_then(Path::file_name)) {
        folder if folder.is_empty() => stem.clone(),
        folder => format!("{folder}_{stem}"),
    };
    // `~` is kept for the later traces of a joined file.
    [stem, in_folder, text(path.file_name())].map(|name| name.replace('~', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(paths: &[&str]) -> Vec<String> {
        output_names(&paths.iter().map(|path| Source::Path(path.into())).collect::<Vec<_>>())
    }

    #[test]
    fn clashing_names_take_their_folder_then_their_suffix_then_a_number() {
        assert_eq!(names(&["x/api-1.2.trace.gz", "x/b.out", "c.7"]), ["api-1.2", "b", "c.7"]);
        assert_eq!(names(&["a/t.out", "b/T.out"]), ["a_t", "b_T"]);
        assert_eq!(names(&["a/t.out", "a/t.out.gz"]), ["t.out", "t.out.gz"]);
        assert_eq!(names(&["t.out", "t.out", "t-1.out"]), ["t-2", "t-3", "t-1"]);
        assert_eq!(names(&["a/t.out", "b/t.out", "a_t.out"]), ["t-1", "b_t", "a_t"]);
    }
}
