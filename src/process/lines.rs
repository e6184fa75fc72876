//! Cuts a stream of output at its line ends.

/// A longer line is given in pieces.
const MAX_LINE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// The lines that these bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Option<String> {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|at| self.unfinished.len() + at + 1);
        self.unfinished.extend(bytes);
        self.take(whole.or((self.unfinished.len() > MAX_LINE_BYTES).then_some(self.unfinished.len()))?)
    }

    /// The last line, if it had no end.
    pub fn finish(&mut self) -> Option<String> {
        self.take(self.unfinished.len())
    }

    fn take(&mut self, length: usize) -> Option<String> {
        let lines = String::from_utf8_lossy(&self.unfinished[..length]).into_owned();
        self.unfinished.drain(..length);
        Some(lines).filter(|lines| !lines.is_empty())
    }
}
