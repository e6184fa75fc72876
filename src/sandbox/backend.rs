//! The means by which a machine can enforce a sandbox, and what each of them stops.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first versions of Landlock's ABI that can stop each of these.
const TRUNCATION_ABI: u8 = 3;
const SIGNAL_ABI: u8 = 6;
const SOCKET_ABI: u8 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Backend {
    LandlockAndMounts { abi: u8 },
    Landlock { abi: u8 },
    Mounts,
    Seatbelt,
}

impl Backend {
    pub(super) fn landlock_abi(self) -> Option<u8> {
        match self {
            Self::LandlockAndMounts { abi } | Self::Landlock { abi } => Some(abi),
            Self::Mounts | Self::Seatbelt => None,
        }
    }

    pub(super) fn has_mounts(self) -> bool {
        matches!(self, Self::LandlockAndMounts { .. } | Self::Mounts)
    }

    /// Landlock can only add rights further down a path, so it cannot protect a file inside a writable folder.
    pub fn can_restrict_within_writable(self) -> bool {
        !matches!(self, Self::Landlock { .. })
    }

    /// Returns what this backend leaves open, and the best one would stop.
    pub fn gaps(self) -> Vec<&'static str> {
        let lacks_abi = |needed: u8| self != Self::Seatbelt && self.landlock_abi().is_none_or(|abi| abi < needed);
        let is_landlock_alone = matches!(self, Self::Landlock { .. });
        let gaps = [
            (is_landlock_alone && lacks_abi(TRUNCATION_ABI), "emptying a file with truncate(2)"),
            (is_landlock_alone, "changing a file's mode or times"),
            (is_landlock_alone, "listing the names in a hidden folder"),
            (lacks_abi(SIGNAL_ABI), "signalling your other processes"),
            (is_landlock_alone && lacks_abi(SOCKET_ABI), "connecting to any Unix socket, even Docker's"),
            (self.has_mounts() && lacks_abi(SOCKET_ABI), "connecting to Unix sockets that are not hidden"),
        ];
        gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LandlockAndMounts { abi } => write!(f, "Landlock ABI {abi} with mounts"),
            Self::Landlock { abi } => write!(f, "Landlock ABI {abi} without mounts"),
            Self::Mounts => f.write_str("mounts without Landlock"),
            Self::Seatbelt => f.write_str("Seatbelt"),
        }
    }
}
