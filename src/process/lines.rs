//! Cuts a stream of output at its line ends.

const MAX_LINE_BYTES: usize = 4 << 20;
/// A longer line is given in pieces of this size, since each is copied several times on its way.
const PIECE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Gives `each` the lines that these bytes complete.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|at| self.unfinished.len() + at + 1);
        self.unfinished.extend(bytes);
        if let Some(length) = whole {
            each(&String::from_utf8_lossy(&self.unfinished[..length]));
            self.unfinished.drain(..length);
        } else if self.unfinished.len() >= MAX_LINE_BYTES {
            self.unfinished.chunks(PIECE_BYTES).for_each(|piece| each(&String::from_utf8_lossy(piece)));
            self.unfinished.clear();
        }
    }

    /// Gives `each` the last line, if it had no end.
    pub fn finish(self, mut each: impl FnMut(&str)) {
        if !self.unfinished.is_empty() {
            each(&String::from_utf8_lossy(&self.unfinished));
        }
    }
}
