//! A log file of bounded size: the start of the output and its end.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const HEAD_BYTES: usize = 4 << 20;
const TAIL_BYTES: usize = 256 << 10;

pub struct Log {
    file: fs_err::File,
    written: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), crate::dirs::create_private)?;
        Ok(Self { file: crate::dirs::create_file(path)?, written: 0, tail: VecDeque::new() })
    }

    pub fn path(&self) -> PathBuf {
        self.file.path().into()
    }

    /// A log that cannot be written must not cost the work that it describes.
    pub fn write(&mut self, bytes: &[u8]) {
        let room = HEAD_BYTES.saturating_sub(self.written).min(bytes.len());
        if let Err(error) = self.file.write_all(&bytes[..room]) {
            tracing::debug!("{error}");
        }
        self.written += bytes.len();
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    pub fn line(&mut self, text: &str) {
        self.write(format!("{}\n", text.trim_end_matches('\n')).as_bytes());
    }

    /// The end of what was written.
    pub fn tail(&mut self) -> String {
        String::from_utf8_lossy(self.tail.make_contiguous()).into_owned()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let unwritten = self.written.saturating_sub(HEAD_BYTES);
        let tail = self.tail.make_contiguous();
        let kept = &tail[tail.len().saturating_sub(unwritten)..];
        let gap = match unwritten - kept.len() {
            0 => String::new(),
            bytes => format!("\n[{bytes} bytes left out]\n"),
        };
        if let Err(error) = self.file.write_all(&[gap.as_bytes(), kept].concat()) {
            tracing::debug!("{error}");
        }
    }
}
