//! The runner's side of its socket. No client can slow the run: one that falls behind only misses output.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, mpsc};

use super::link::{Notice, Request, encode};
use crate::engine::Command;

/// Commands, and the connection that awaits the answer.
pub type Errand = (Vec<Command>, UnixStream);

pub async fn attend(listener: UnixListener, errands: mpsc::Sender<Errand>, notices: broadcast::Sender<Notice>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => _ = tokio::spawn(serve(stream, errands.clone(), notices.subscribe())),
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        }
    }
}

async fn serve(
    stream: UnixStream,
    errands: mpsc::Sender<Errand>,
    mut notices: broadcast::Receiver<Notice>,
) -> io::Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    stream.read_line(&mut line).await?;
    if let Request::Obey(commands) = serde_json::from_str(&line)? {
        return errands.send((commands, stream.into_inner())).await.map_err(io::Error::other);
    }
    let mut notice = Notice::Journal;
    loop {
        stream.write_all(&encode(&notice)?).await?;
        notice = tokio::select! {
            next = notices.recv() => match next {
                Ok(notice) => notice,
                Err(RecvError::Lagged(_)) => Notice::Journal,
                Err(RecvError::Closed) => return Ok(()),
            },
            // A watcher sends nothing more, so this is its leaving.
            _ = stream.read_u8() => return Ok(()),
        };
    }
}
