//! The runner's side of its socket. No client can slow the run: one that falls behind only misses output.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, mpsc, watch};

use super::client::{Interest, Notice, Request, Submission, encode};
use crate::protocol::Output;
use crate::text::printable;

/// Pieces of output that a watcher may fall behind by.
const MAX_UNSENT: usize = 256;

#[derive(Clone)]
pub struct Notices {
    journal: watch::Sender<()>,
    output: broadcast::Sender<Output>,
}

impl Notices {
    pub fn new() -> Self {
        Self { journal: watch::Sender::new(()), output: broadcast::Sender::new(MAX_UNSENT) }
    }

    pub fn journal_grew(&self) {
        self.journal.send_replace(());
    }

    pub fn show(&self, output: Output) {
        // Nobody need be watching.
        let _ = self.output.send(output);
    }
}

pub struct CommandRequest {
    pub commands: Vec<Submission>,
    /// The connection that awaits the reply.
    pub client: UnixStream,
}

pub async fn accept_clients(listener: UnixListener, requests: mpsc::Sender<CommandRequest>, notices: Notices) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = tokio::spawn(serve(stream, requests.clone(), notices.clone())),
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        }
    }
}

async fn serve(stream: UnixStream, requests: mpsc::Sender<CommandRequest>, notices: Notices) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut line = String::new();
    stream.read_line(&mut line).await?;
    let interest = match serde_json::from_str(&line)? {
        Request::Commands(commands) => {
            return requests
                .send(CommandRequest { commands, client: stream.into_inner() })
                .await
                .map_err(io::Error::other);
        }
        Request::Watch(interest) => interest,
    };
    let mut journal = notices.journal.subscribe();
    let mut output = notices.output.subscribe();
    let mut dropped = None;
    journal.mark_changed();
    loop {
        let notice = tokio::select! {
            _ = journal.changed() => Notice::Journal,
            next = output.recv(), if interest == Interest::OutputToo => match next {
                Ok(piece) => Notice::Output(Output { text: printable(&piece.text), dropped: dropped.take(), ..piece }),
                Err(RecvError::Lagged(missed)) => {
                    *dropped.get_or_insert(0) += missed;
                    continue;
                }
                Err(RecvError::Closed) => return Ok(()),
            },
            // A watcher sends nothing more, so this is its leaving.
            _ = stream.read_u8() => return Ok(()),
        };
        stream.write_all(&encode(&notice)?).await?;
    }
}
