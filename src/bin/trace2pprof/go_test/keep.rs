//! Keeps the trace and the page of a package that fails.

use std::fs::File;
use std::path::{Path, PathBuf};

use trace2pprof::{Diagnosis, Format, Input, Options, Output};

use crate::{Outcome, make_folder};

pub struct Package {
    /// The folder of its module, or else its own.
    root: PathBuf,
    /// Its folder's path from there, or the name of the root.
    pub name: String,
}

impl Package {
    /// `go test` runs each binary in its package's folder.
    pub fn in_folder(folder: &Path) -> Self {
        let root =
            folder.ancestors().find(|above| above.join("go.mod").is_file()).unwrap_or(folder);
        let path = folder.strip_prefix(root).ok().filter(|path| *path != "");
        let name = path.map(Path::as_os_str).or(folder.file_name()).unwrap_or_default();
        Self { root: root.into(), name: name.to_string_lossy().into() }
    }

    /// Returns the page, and the diagnosis whose commands name the kept trace. No file is replaced.
    pub fn keep(
        &self,
        trace: &Path,
        folder: &Path,
        options: &Options,
    ) -> Outcome<(PathBuf, Diagnosis)> {
        let folder = self.root.join(folder);
        make_folder(&folder)?;
        let stem = self.name.replace(std::path::is_separator, "-");
        let [kept, page] = crate::free_names(&folder, &stem);
        trace2pprof::save_trace(&kept, File::open(trace)?, None)?;
        let mut diagnoses = options.clone().charts(true).diagnose(Input::path(&kept))?;
        Output::new(Format::Html).save_diagnoses(&diagnoses, &page)?;
        Ok((page, diagnoses.swap_remove(0)))
    }
}
