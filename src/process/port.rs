//! A TCP port that no other agent or check of this user's is given.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use crate::dirs;

/// Below the ports that the kernel hands to outgoing connections.
const RANGE: std::ops::Range<u16> = 20_000..32_000;

pub struct Port {
    pub number: u16,
    path: PathBuf,
    _lock: dirs::Lock,
}

impl Port {
    pub fn lease() -> io::Result<Self> {
        let folder = dirs::sockets()?;
        for number in std::iter::repeat_with(|| fastrand::u16(RANGE)).take(200) {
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
