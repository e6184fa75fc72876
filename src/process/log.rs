//! A log file of bounded size, which keeps the start and the end of the output.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const HEAD_BYTES: usize = 4 << 20;
const TAIL_BYTES: usize = 256 << 10;

pub struct Log {
    file: fs_err::File,
    /// The size of all output so far, including what the file had no room for.
    total_bytes: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: &Path) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            crate::dirs::create_private(folder)?;
        }
        Ok(Self { file: crate::dirs::create_file(path)?, total_bytes: 0, tail: VecDeque::new() })
    }

    pub fn path(&self) -> PathBuf {
        self.file.path().into()
    }

    /// Ignores write errors, because a broken log must not fail the work that it describes.
    pub fn write(&mut self, bytes: &[u8]) {
        let room = HEAD_BYTES.saturating_sub(self.total_bytes).min(bytes.len());
        if let Err(error) = self.file.write_all(&bytes[..room]) {
            tracing::debug!("{error}");
        }
        self.total_bytes += bytes.len();
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn line(&mut self, text: &str) {
        self.write(format!("{}\n", text.trim_end_matches('\n')).as_bytes());
    }

    /// Returns the end of the output.
    pub fn tail(&mut self) -> String {
        String::from_utf8_lossy(self.tail.make_contiguous()).into_owned()
    }
}

impl Drop for Log {
    /// Appends the end of the output, after a note of how much was left out.
    fn drop(&mut self) {
        let unwritten = self.total_bytes.saturating_sub(HEAD_BYTES);
        let tail = self.tail.make_contiguous();
        let kept = &tail[tail.len().saturating_sub(unwritten)..];
        let left_out = unwritten - kept.len();
        let gap = if left_out == 0 { String::new() } else { format!("\n[{left_out} bytes left out]\n") };
        if let Err(error) = self.file.write_all(&[gap.as_bytes(), kept].concat()) {
            tracing::debug!("{error}");
        }
    }
}
