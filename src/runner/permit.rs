//! Lets only a client that could write the journal itself command a runner.
//!
//! Older kernels cannot keep a sandboxed command from connecting to the runner's socket, but all can keep it from
//! creating a file beside the journal. The file is named after the commands, so it permits no others.

use std::io;
use std::path::{Path, PathBuf};

use super::client::{Submission, encode};
use crate::dirs;
use crate::model::{Problem, ProblemKind};

/// The file is removed when this is dropped, unless the runner has taken it.
pub struct Permit(PathBuf);

impl Permit {
    pub fn issue(common_dir: &Path, commands: &[Submission]) -> io::Result<Self> {
        let path = path_for(common_dir, commands)?;
        dirs::create_file(&path)?;
        Ok(Self(path))
    }

    /// Fails unless a client has issued a permit for these commands.
    pub fn take(common_dir: &Path, commands: &[Submission]) -> io::Result<()> {
        fs_err::remove_file(path_for(common_dir, commands)?)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn missing() -> Problem {
    Problem::new(ProblemKind::Refused, "a run takes no commands from inside its sandbox, or from an older Laneway")
}

fn path_for(common_dir: &Path, commands: &[Submission]) -> io::Result<PathBuf> {
    Ok(dirs::journal(common_dir).join(format!("permit-{}", dirs::digest([&encode(&commands)?[..]]))))
}
