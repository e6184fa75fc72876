//! Keeps the known values up to date with the files that they come from.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::forms::{self, Secret};
use super::known::KnownValues;
use super::values::looks_random;

/// A copied file that is larger than this is not searched, since it holds no settings.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// After a look at the files, the next one waits this many times as long as that took. A few files are thus looked at
/// on nearly every call, and thousands do not slow down a program's output.
const PAUSE_FACTOR: u32 = 10;

/// Who may have written a file's values.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    User,
    /// An agent also makes up values, which it may rightly repeat in an example file. Only random ones count.
    Agent,
}

/// A file's inode, its size, and the time of its last change in seconds and nanoseconds.
type Stamp = (u64, u64, i64, i64);

struct WatchedFile {
    writer: Writer,
    last_read: Option<Stamp>,
}

pub struct Sources {
    files: BTreeMap<PathBuf, WatchedFile>,
    /// Each value that has been seen, with its name.
    values: BTreeMap<String, String>,
    known: Arc<KnownValues>,
    next_look: Instant,
}

impl Sources {
    pub fn new(secrets: Vec<Secret>) -> Self {
        let values = BTreeMap::new();
        let known = Arc::new(KnownValues::new(&values));
        let mut sources = Self { files: BTreeMap::new(), values, known, next_look: Instant::now() };
        sources.add(secrets);
        sources
    }

    pub fn add(&mut self, secrets: Vec<Secret>) {
        let count_before = self.values.len();
        for Secret { name, value } in secrets {
            self.values.entry(value).or_insert(name);
        }
        if self.values.len() > count_before {
            self.known = Arc::new(KnownValues::new(&self.values));
        }
    }

    pub fn watch(&mut self, files: impl Iterator<Item = impl AsRef<Path>>, writer: Writer) {
        for file in files {
            self.files.entry(file.as_ref().to_owned()).or_insert(WatchedFile { writer, last_read: None });
        }
        self.read_changed_files();
    }

    pub fn known_values(&mut self) -> Arc<KnownValues> {
        if Instant::now() >= self.next_look {
            self.read_changed_files();
        }
        self.known.clone()
    }

    fn read_changed_files(&mut self) {
        let started = Instant::now();
        let mut changed = Vec::new();
        for (path, file) in &mut self.files {
            if let Ok(found) = path.metadata()
                && found.is_file()
                && found.len() <= MAX_FILE_BYTES
                && file.last_read != Some(stamp(&found))
            {
                changed.push((path, file, stamp(&found)));
            }
        }
        self.next_look = Instant::now() + started.elapsed() * PAUSE_FACTOR;

        let mut secrets = Vec::new();
        for (path, file, current) in changed {
            let Ok(bytes) = std::fs::read(path) else { continue };
            file.last_read = Some(current);
            let counts = |secret: &Secret| file.writer == Writer::User || looks_random(&secret.value);
            secrets.extend(forms::in_file(path, &bytes).into_iter().filter(counts));
        }
        self.add(secrets);
    }
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}
