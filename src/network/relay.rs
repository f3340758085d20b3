//! Passes TCP connections on, byte for byte.

use std::{net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

const BUFFER_BYTES: usize = 64 * 1024;

/// Sends each connection that `listener` accepts on to `target`.
pub async fn relay(listener: TcpListener, target: SocketAddr) {
    loop {
        let client = accept(&listener).await;
        tokio::spawn(async move {
            match TcpStream::connect(target).await {
                Ok(server) => {
                    server.set_nodelay(true).ok();
                    copy(client, server).await;
                }
                Err(error) => tracing::debug!("cannot reach the service at {target}: {error}"),
            }
        });
    }
}

pub(super) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                stream.set_nodelay(true).ok();
                return stream;
            }
            // Most likely there are too many open files, until some connections end.
            Err(error) => {
                tracing::debug!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Either side learns of an error when its connection closes.
pub(super) async fn copy(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
) {
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .ok();
}
