//! Writes a file whole or not at all.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use crate::error::{Error, Result};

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
    // A FIFO, a device or an open descriptor cannot be renamed over.
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|name| path.starts_with(name));
    if is_descriptor || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return io::copy(contents, &mut fs::OpenOptions::new().append(true).open(path)?).map(drop);
    }
    // Replace a link's target, not the link.
    let path = if existing.is_some() { path.canonicalize()? } else { path.to_owned() };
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
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}
