//! Learns which tracked files a command reads, from their access times.
//!
//! File systems are usually mounted with `relatime`, which records a read only if the last one is older than the file.
//! So every access time is first set far back.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};

/// What a command's output may depend on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reads {
    pub files: BTreeSet<PathBuf>,
    /// The folders that it listed, in which a new file could change the output.
    pub folders: BTreeSet<PathBuf>,
}

pub struct ReadTrace {
    root: PathBuf,
    candidates: Reads,
    /// Where reads are not recorded, every file counts as read.
    records_reads: bool,
}

impl ReadTrace {
    /// `probe` is a file of the same file system that the command does not care about.
    pub fn begin(root: &Path, files: Vec<PathBuf>, probe: &Path) -> Self {
        let folders = files.iter().flat_map(|file| file.ancestors().skip(1)).map(PathBuf::from).collect();
        let candidates = Reads { files: files.into_iter().collect(), folders };
        for path in candidates.files.iter().chain(&candidates.folders) {
            mark_unread(&root.join(path));
        }
        mark_unread(probe);
        let probe_was_read = std::fs::File::open(probe).and_then(|mut file| file.read(&mut [0])).is_ok();
        Self { root: root.into(), candidates, records_reads: probe_was_read && was_read(probe) }
    }

    pub fn finish(self) -> Reads {
        let mut reads = self.candidates;
        if self.records_reads {
            reads.files.retain(|path| was_read(&self.root.join(path)));
            reads.folders.retain(|path| was_read(&self.root.join(path)));
        }
        reads
    }
}

/// A file that cannot be marked counts as read, which is the safe mistake.
fn mark_unread(path: &Path) {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    let _ = utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW);
}

fn was_read(path: &Path) -> bool {
    std::fs::symlink_metadata(path).is_ok_and(|found| found.atime() != 0)
}
