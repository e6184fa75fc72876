//! `laneway ui`: a web page on loopback, which speaks the same JSON-RPC as any other client, over a WebSocket.

mod guard;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use guard::Guard;
use tokio::sync::mpsc;

use crate::rpc::{self, Frame};
use crate::service::Service;

#[derive(rust_embed::Embed)]
#[folder = "src/ui/page"]
struct Page;

pub struct Dashboard {
    listener: TcpListener,
    guard: Arc<Guard>,
}

impl Dashboard {
    /// Port 0 asks for any free port.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on port {port}: {error}")))?;
        let guard = Guard::new(listener.local_addr()?.port())?;
        Ok(Self { listener, guard: Arc::new(guard) })
    }

    pub fn link(&self) -> String {
        self.guard.link()
    }

    pub fn serve(self, service: Service) -> io::Result<()> {
        let routes = axum::Router::new()
            .route("/", get(async || asset("index.html")))
            .route("/rpc", get(upgrade))
            .route_layer(from_fn_with_state(self.guard.clone(), guard::require_token))
            .route("/assets/{name}", get(async |Path(name): Path<String>| asset(&name)))
            .layer(from_fn_with_state(self.guard, guard::require_own_origin))
            .with_state(service);
        self.listener.set_nonblocking(true)?;
        rpc::runtime()?.block_on(async { axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await })
    }
}

fn asset(name: &str) -> Response {
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match Page::get(name) {
        Some(file) => ([(header::CONTENT_TYPE, content_type)], file.data).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn upgrade(State(service): State<Service>, request: WebSocketUpgrade) -> Response {
    request.max_message_size(rpc::MAX_MESSAGE_BYTES).on_upgrade(|socket| relay(socket, service))
}

/// Passes messages between a WebSocket and its own JSON-RPC server, until either side closes.
async fn relay(mut socket: WebSocket, service: Service) {
    let (inbox, frames) = mpsc::channel(1);
    let (output, mut outbox) = mpsc::channel(rpc::MAX_UNSENT);
    tokio::spawn(rpc::serve_connection(service, frames, output));
    loop {
        let is_open = tokio::select! {
            received = socket.recv() => match received {
                Some(Ok(Message::Text(text))) => inbox.send(Frame::Message(text.as_bytes().into())).await.is_ok(),
                Some(Ok(_)) => true,
                Some(Err(_)) | None => false,
            },
            reply = outbox.recv() => match reply {
                Some(reply) => socket.send(reply.to_string().into()).await.is_ok(),
                None => false,
            },
        };
        if !is_open {
            // `exit` cuts short any waiting requests, whose replies nobody is left to read.
            let _ = inbox.send(Frame::Message(br#"{"method":"exit"}"#.into())).await;
            return;
        }
    }
}
