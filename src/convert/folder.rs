//! Names a batch's outputs, and keeps them from replacing a trace.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Batch;
use crate::error::{Error, Result};
use crate::format::Output;
use crate::source::{Contents, Input};

/// Where a batch's outputs go.
pub struct Folder<'f> {
    path: &'f Path,
    suffix: &'static str,
    names: Vec<String>,
    inputs: HashSet<PathBuf>,
}

impl<'f> Folder<'f> {
    pub fn new(batch: &Batch, path: &'f Path, output: &Output) -> Result<Self> {
        std::fs::create_dir_all(path)
            .map_err(|source| Error::Write { path: path.to_owned(), source })?;
        let (names, inputs) = (batch.names(), batch.input_files());
        Ok(Self { path, suffix: output.format().suffix(), names, inputs })
    }

    /// The file for one kind of result of an input's trace, unless it is a trace itself.
    pub fn path(&self, index: usize, number: usize, kind: &str) -> Result<PathBuf> {
        let joined = if number > 1 { format!("~{number}") } else { String::new() };
        let path = self.path.join(format!("{}{joined}.{kind}.{}", self.names[index], self.suffix));
        check_output(&self.inputs, &path).map(|()| path)
    }
}

pub fn check_output(inputs: &HashSet<PathBuf>, path: &Path) -> Result<()> {
    let is_input = || path.canonicalize().is_ok_and(|path| inputs.contains(&path));
    if path.is_file()
        && (is_input()
            || matches!(Input::path(path).contents(), Contents::Trace | Contents::Hidden(_)))
    {
        return Err(Error::OutputIsTrace { path: path.to_owned() });
    }
    Ok(())
}
