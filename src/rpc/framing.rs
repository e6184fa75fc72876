//! Cuts a byte stream into messages, and recovers after a broken one.

use std::io::{self, BufRead, Read, Write};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_HEADER_BYTES: usize = 4096;
const LENGTH_HEADER: &str = "content-length:";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    ContentLength,
    Lines,
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Message(Vec<u8>),
    TooLarge,
    Broken(&'static str),
}

impl Framing {
    pub fn write(self, output: &mut impl Write, message: &str) -> io::Result<()> {
        let frame = match self {
            Self::ContentLength => format!("Content-Length: {}\r\n\r\n{message}", message.len()),
            Self::Lines => format!("{message}\n"),
        };
        output.write_all(frame.as_bytes())?;
        output.flush()
    }
}

pub struct FrameReader<R> {
    input: R,
    framing: Framing,
    /// The last frame was broken, so input is silently dropped up to the start of the next one.
    is_resyncing: bool,
}

impl<R: BufRead> FrameReader<R> {
    pub fn new(input: R, framing: Framing) -> Self {
        Self { input, framing, is_resyncing: false }
    }

    /// Returns `None` at the end of the input.
    pub fn read(&mut self) -> io::Result<Option<Frame>> {
        match self.framing {
            Framing::Lines => self.read_line(),
            Framing::ContentLength => {
                let frame = self.read_framed()?;
                self.is_resyncing = !matches!(frame, Some(Frame::Message(_)));
                Ok(frame)
            }
        }
    }

    fn read_line(&mut self) -> io::Result<Option<Frame>> {
        if std::mem::take(&mut self.is_resyncing) {
            self.input.skip_until(b'\n')?;
        }
        loop {
            let mut line = Vec::new();
            let length = (&mut self.input).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
            if length == 0 {
                return Ok(None);
            }
            if length > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
                self.is_resyncing = true;
                return Ok(Some(Frame::TooLarge));
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(Frame::Message(line)));
            }
        }
    }

    fn read_framed(&mut self) -> io::Result<Option<Frame>> {
        let mut length: Option<usize> = None;
        let mut in_header = false;
        while let Some(line) = self.header_line()? {
            if let Some(value) = length_value(&line) {
                if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_digit()) {
                    return Ok(Some(Frame::Broken("Content-Length is not a number")));
                }
                length = Some(value.parse().unwrap_or(usize::MAX));
            } else if line.is_empty()
                && let Some(length) = length
            {
                return self.read_body(length).map(Some);
            } else if is_header(&line) {
                in_header = true;
            } else if !self.is_resyncing && (in_header || !line.is_empty()) {
                return Ok(Some(Frame::Broken(
                    "expected a Content-Length header; for one message a line, use --ndjson",
                )));
            }
        }
        Ok(None)
    }

    /// A length past the limit may be wrong, so such a body is skipped by searching for the next header.
    fn read_body(&mut self, length: usize) -> io::Result<Frame> {
        if length > MAX_MESSAGE_BYTES {
            return Ok(Frame::TooLarge);
        }
        let mut body = Vec::new();
        (&mut self.input).take(length as u64).read_to_end(&mut body)?;
        if body.len() != length {
            return Ok(Frame::Broken("the input ended inside a message"));
        }
        Ok(Frame::Message(body))
    }

    /// Returns the next line, trimmed and in lower case. Of a very long line, only the end is kept.
    fn header_line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(MAX_HEADER_BYTES));
            if (&mut self.input).take(64 << 10).read_until(b'\n', &mut line)? == 0 {
                break;
            }
        }
        if line.is_empty() {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&line).trim().to_ascii_lowercase()))
    }
}

/// Returns the value of a `Content-Length` header, which may follow the rest of a broken body on the same line.
fn length_value(line: &str) -> Option<&str> {
    let (before, value) = line.rsplit_once(LENGTH_HEADER)?;
    // A name such as `X-Content-Length` is another header.
    if before.ends_with('-') {
        return None;
    }
    Some(value.trim())
}

fn is_header(line: &str) -> bool {
    let Some((name, _)) = line.split_once(':') else { return false };
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(input: &[u8], framing: Framing) -> Vec<Frame> {
        let mut frames = FrameReader::new(input, framing);
        std::iter::from_fn(|| frames.read().unwrap()).collect()
    }

    #[test]
    fn the_frame_after_a_broken_one_is_read() {
        let good = "content-LENGTH: 2\r\nContent-Type: application/vscode-jsonrpc; charset=utf-8\r\n\r\n{}";
        let huge = format!("Content-Length: {}\r\n\r\n{}", MAX_MESSAGE_BYTES + 1, "x".repeat(MAX_MESSAGE_BYTES + 1));
        let overflowing = "Content-Length: 99999999999999999999999\r\n\r\n";
        for broken in
            ["garbage\n", "Content-Length: -1\r\n\r\n{\"a\":1}", "Content-Type: x\r\n\r\n{\"a\":1}", overflowing, &huge]
        {
            let found = frames(format!("{broken}{good}").as_bytes(), Framing::ContentLength);
            assert!(
                matches!(&found[..], [Frame::Broken(_) | Frame::TooLarge, Frame::Message(body)] if body == b"{}"),
                "{found:?}"
            );
        }
    }

    #[test]
    fn a_line_past_the_limit_costs_only_itself() {
        let input = format!("\r\n{}\n{{}}", "x".repeat(MAX_MESSAGE_BYTES + 9));
        assert_eq!(frames(input.as_bytes(), Framing::Lines), [Frame::TooLarge, Frame::Message(b"{}".into())]);
    }
}
