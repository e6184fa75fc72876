//! Leases a TCP port, so that no two of a user's agents or checks are given the same one.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use crate::dirs;

/// These ports lie below the ones that the kernel hands to outgoing connections.
const RANGE: std::ops::Range<u16> = 20_000..32_000;
const MAX_TRIES: usize = 200;

pub struct Port {
    pub number: u16,
    path: PathBuf,
    _lock: dirs::Lock,
}

impl Port {
    pub fn lease() -> io::Result<Self> {
        let folder = dirs::sockets()?;
        for _ in 0..MAX_TRIES {
            let number = fastrand::u16(RANGE);
            let path = folder.join(format!("port-{number}"));
            let Some(lock) = dirs::try_lock(&path)? else { continue };
            let port = Self { number, path, _lock: lock };
            match TcpListener::bind((Ipv4Addr::LOCALHOST, number)) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                // With no loopback at all, one number is as good as another.
                _ => return Ok(port),
            }
        }
        Err(io::Error::other("found no free TCP port"))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
