//! Writes a file whole or not at all.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use crate::error::{Error, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Held for reading while a temporary file exists.
static SAVING: RwLock<()> = RwLock::new(());

/// Waits for the saves under way, and holds back new ones until the result is dropped.
///
/// A Ctrl-C handler that calls this before it exits leaves no temporary file behind.
///
/// ```no_run
/// let _held = trace2pprof::hold_saves();
/// std::process::exit(130);
/// ```
#[must_use]
pub fn hold_saves() -> impl Sized {
    SAVING.write().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a file whole or not at all, as [`Output::save`](crate::Output::save) does, with any contents.
///
/// # Errors
/// [`Error::Write`], and then any file that was there is as it was.
pub fn save_file(path: impl AsRef<Path>, mut contents: impl Read) -> Result<()> {
    let path = path.as_ref();
    save(path, &mut contents).map_err(|source| Error::Write { path: path.to_owned(), source })
}

fn save(path: &Path, contents: &mut impl Read) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    let target = follow_links(path)?;
    // A FIFO, a device or an open descriptor cannot be renamed over.
    let Some(path) = target.filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file)) else {
        return io::copy(contents, &mut fs::OpenOptions::new().append(true).open(path)?).map(drop);
    };
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("this names a folder; give a file's name"));
    }
    // A rename would need no leave to write the file, and root needs none anyway.
    if existing
        .as_ref()
        .is_some_and(|existing| existing.permissions().readonly() || is_denied(&path))
    {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "the file is read-only; delete it, or choose another name",
        ));
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));

    let _saving = SAVING.read().unwrap_or_else(PoisonError::into_inner);
    // The temporary name in tempfile's own errors would only confuse.
    let mut file =
        builder.prefix(".trace2pprof").tempfile_in(folder).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
            kind => kind.into(),
        })?;
    io::copy(contents, file.as_file_mut())?;
    if let Some(existing) = existing {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and others only to a group of their own.
            let _ = (
                fchown(&file, Some(existing.uid()), None),
                fchown(&file, None, Some(existing.gid())),
            );
        }
        file.as_file().set_permissions(existing.permissions())?;
    }
    // After a crash, a rename can otherwise have outlived the contents.
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

fn is_denied(path: &Path) -> bool {
    let opened = fs::OpenOptions::new().append(true).open(path);
    opened.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

/// The file that a link leads to, whether or not that exists. `None` for an open descriptor.
///
/// The folders on the way stay as they are: resolved, `/proc/PID/root` would lead out of its container.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let folder = path.parent().unwrap_or(Path::new(""));
        if folder == "/dev/fd"
            || (folder.starts_with("/proc") && folder.ends_with("fd") && path.is_symlink())
        {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its links go round in a loop"))
}
