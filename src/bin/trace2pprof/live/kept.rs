//! The folder in which `--watch` saves its incidents, within a limit.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use trace2pprof::{Error, Format, Options, Output};

use super::scene::Scene;
use crate::messages::Messages;
use crate::{Outcome, free_names, make_folder};

pub struct Kept<'k> {
    folder: &'k Path,
    most_bytes: u64,
    options: Options,
    /// Each trace and page that this process has saved, the oldest first, with their size.
    saved: VecDeque<([PathBuf; 2], u64)>,
}

impl<'k> Kept<'k> {
    pub fn new(folder: &'k Path, most_bytes: u64, options: &Options) -> Outcome<Self> {
        make_folder(folder)?;
        let options = options.clone().charts(true);
        Ok(Self { folder, most_bytes, options, saved: VecDeque::new() })
    }

    /// Saves a scene under the time of its incident, and returns the page. A failure is no reason to stop watching.
    pub fn save(
        &mut self,
        scene: &Scene,
        time: SystemTime,
        messages: &Messages,
    ) -> Option<PathBuf> {
        let stamp = humantime::format_rfc3339_seconds(time).to_string().replace([':', '-'], "");
        let files = free_names(self.folder, &stamp);
        match self.write(scene, &files, 0, messages) {
            Ok(bytes) => self.saved.push_back((files.clone(), bytes)),
            Err(error) => {
                files.iter().for_each(|file| drop(std::fs::remove_file(file)));
                messages.warning(format_args!("an incident is not saved: {error}"));
                return None;
            }
        }
        let [_, page] = files;
        Some(page)
    }

    /// Replaces the last incident by a scene that also has what followed, unless that cannot be saved.
    pub fn extend(&mut self, scene: &Scene, messages: &Messages) {
        let Some((files, bytes)) = self.saved.pop_back() else { return };
        let bytes = self.write(scene, &files, bytes, messages).unwrap_or(bytes);
        self.saved.push_back((files, bytes));
    }

    /// Returns the size of both files. `replaced` is that of those which are there.
    fn write(
        &mut self,
        scene: &Scene,
        [trace, page]: &[PathBuf; 2],
        replaced: u64,
        messages: &Messages,
    ) -> Outcome<u64> {
        // The page's commands are for its own folder, wherever that is moved.
        let name = trace.file_name().unwrap_or_default().to_string_lossy();
        let diagnoses = self.options.diagnose(scene.input().named(name))?;
        let mut html = Vec::new();
        Output::new(Format::Html).write_diagnoses(&diagnoses, &mut html)?;
        let bytes = scene.bytes + html.len() as u64;
        if bytes > self.most_bytes {
            return Err(format!("its {bytes} bytes are over --keep-mb").into());
        }
        while self.saved.iter().map(|(_, bytes)| bytes).sum::<u64>() + bytes > self.most_bytes {
            self.delete_oldest("to stay within --keep-mb", messages);
        }
        std::fs::create_dir_all(self.folder)?;
        loop {
            let saved = match replaced {
                0 if !trace.exists() => trace2pprof::save_trace(trace, scene.reader()?, None),
                0 => Ok(()),
                _ => trace2pprof::save_file(trace, scene.reader()?),
            };
            match saved.and_then(|()| trace2pprof::save_file(page, &html[..])) {
                Err(error) if is_full(&error) && replaced == 0 && !self.saved.is_empty() => {
                    self.delete_oldest("since the disk is full", messages)
                }
                saved => return Ok(saved.map(|()| bytes)?),
            }
        }
    }

    fn delete_oldest(&mut self, why: &str, messages: &Messages) {
        let Some((files, _)) = self.saved.pop_front() else { return };
        files.iter().for_each(|file| drop(std::fs::remove_file(file)));
        messages.note(format_args!("deleted {:?} and its page, {why}", files[0]));
    }
}

fn is_full(error: &Error) -> bool {
    matches!(error, Error::Write { source, .. }
        if matches!(source.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
