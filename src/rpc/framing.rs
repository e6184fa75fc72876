//! Where one message ends and the next begins. A broken frame costs only itself.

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

pub struct Frames<R> {
    input: R,
    framing: Framing,
    /// After a broken frame, everything up to the next length header is dropped without a word.
    lost: bool,
}

impl<R: BufRead> Frames<R> {
    pub fn new(input: R, framing: Framing) -> Self {
        Self { input, framing, lost: false }
    }

    /// Nothing at the end of the input.
    pub fn read(&mut self) -> io::Result<Option<Frame>> {
        match self.framing {
            Framing::Lines => self.read_line(),
            Framing::ContentLength => {
                let frame = self.read_framed()?;
                self.lost = !matches!(frame, Some(Frame::Message(_)));
                Ok(frame)
            }
        }
    }

    fn read_line(&mut self) -> io::Result<Option<Frame>> {
        if std::mem::take(&mut self.lost) {
            self.input.skip_until(b'\n')?;
        }
        loop {
            let mut line = Vec::new();
            if (&mut self.input).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            } else if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
                self.lost = true;
                return Ok(Some(Frame::TooLarge));
            } else if !line.trim_ascii().is_empty() {
                return Ok(Some(Frame::Message(line)));
            }
        }
    }

    fn read_framed(&mut self) -> io::Result<Option<Frame>> {
        let (mut length, mut in_header) = (None, false);
        while let Some(line) = self.header_line()? {
            // The header may follow straight on from the rest of a broken body.
            if let Some((_, value)) = line.rsplit_once(LENGTH_HEADER).filter(|(before, _)| !before.ends_with('-')) {
                let value = value.trim();
                if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_digit()) {
                    return Ok(Some(Frame::Broken("Content-Length is not a number")));
                }
                length = Some(value.parse().unwrap_or(usize::MAX));
            } else if let (true, Some(length)) = (line.is_empty(), length) {
                return self.read_body(length).map(Some);
            } else if line
                .split_once(':')
                .is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
            {
                in_header = true;
            } else if !self.lost && (in_header || !line.is_empty()) {
                return Ok(Some(Frame::Broken(
                    "expected a Content-Length header; for one message a line, use --ndjson",
                )));
            }
        }
        Ok(None)
    }

    /// A length that is too large may also be a lie, so the body is passed over by looking for the next header.
    fn read_body(&mut self, length: usize) -> io::Result<Frame> {
        if length > MAX_MESSAGE_BYTES {
            return Ok(Frame::TooLarge);
        }
        let mut body = Vec::new();
        (&mut self.input).take(length as u64).read_to_end(&mut body)?;
        Ok(if body.len() == length { Frame::Message(body) } else { Frame::Broken("the input ended inside a message") })
    }

    /// The end of the next line, in lower case.
    fn header_line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(MAX_HEADER_BYTES));
            if (&mut self.input).take(64 << 10).read_until(b'\n', &mut line)? == 0 {
                break;
            }
        }
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim().to_ascii_lowercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(input: &[u8], framing: Framing) -> Vec<Frame> {
        let mut frames = Frames::new(input, framing);
        std::iter::from_fn(|| frames.read().unwrap()).collect()
    }

    #[test]
    fn the_frame_after_a_broken_one_is_read() {
        let good = "content-LENGTH: 2\r\nContent-Type: application/vscode-jsonrpc; charset=utf-8\r\n\r\n{}";
        let huge = format!("Content-Length: {}\r\n\r\n{}", MAX_MESSAGE_BYTES + 1, "x".repeat(MAX_MESSAGE_BYTES + 1));
        let lie = "Content-Length: 99999999999999999999999\r\n\r\n";
        for broken in
            ["garbage\n", "Content-Length: -1\r\n\r\n{\"a\":1}", "Content-Type: x\r\n\r\n{\"a\":1}", lie, &huge]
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
