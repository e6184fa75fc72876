//! Cuts a stream of output at its line ends.

const MAX_LINE_BYTES: usize = 4 << 20;
/// A line past the limit is passed on in pieces of this size, because each piece is copied several times.
const PIECE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Calls `on_text` with the lines that these bytes complete.
    pub fn push(&mut self, bytes: &[u8], mut on_text: impl FnMut(&str)) {
        let earlier_length = self.unfinished.len();
        self.unfinished.extend(bytes);
        if let Some(last_newline) = bytes.iter().rposition(|&byte| byte == b'\n') {
            let length = earlier_length + last_newline + 1;
            on_text(&String::from_utf8_lossy(&self.unfinished[..length]));
            self.unfinished.drain(..length);
        } else if self.unfinished.len() >= MAX_LINE_BYTES {
            for piece in self.unfinished.chunks(PIECE_BYTES) {
                on_text(&String::from_utf8_lossy(piece));
            }
            self.unfinished.clear();
        }
    }

    /// Calls `on_text` with the last line, if that line had no newline.
    pub fn finish(self, mut on_text: impl FnMut(&str)) {
        if !self.unfinished.is_empty() {
            on_text(&String::from_utf8_lossy(&self.unfinished));
        }
    }
}
