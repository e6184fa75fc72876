//! Starts an MCP server with variables that neither a harness nor an agent program is shown.
//!
//! Harnesses put a server's `env` on command lines, and so do the programs behind some ACP agents. So the variables go
//! into a private file, and the server that a harness is given is this program, which reads the file and then becomes
//! the real server.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::harness_api::McpServer;
use crate::dirs;

pub const SUBCOMMAND: &str = "__mcp-server";

/// Moves the server's variables into a file in `folder`, and returns a server that has none and does the same.
pub fn hide_environment(server: McpServer, folder: &Path) -> io::Result<McpServer> {
    if server.environment.is_empty() {
        return Ok(server);
    }
    let file = folder.join(format!("mcp-env-{}.json", dirs::escape(&server.name)));
    dirs::save_json(&file, &server.environment)?;
    let mut arguments = vec![SUBCOMMAND.to_owned(), file.display().to_string(), server.program];
    arguments.extend(server.arguments);
    Ok(McpServer { name: server.name, program: own_path()?, arguments, environment: Vec::new() })
}

/// Takes the file, the server's program and its arguments from the command line. It returns only if it fails.
pub fn main() -> io::Result<()> {
    let arguments: Vec<OsString> = std::env::args_os().skip(2).collect();
    let [file, program, rest @ ..] = arguments.as_slice() else {
        return Err(io::Error::other(format!("{SUBCOMMAND} needs a file and a program")));
    };
    let environment: Vec<(String, String)> = serde_json::from_slice(&fs_err::read(PathBuf::from(file))?)?;
    let error = Command::new(program).args(rest).envs(environment).exec();
    Err(io::Error::new(error.kind(), format!("cannot start the MCP server {}: {error}", program.display())))
}

/// Linux adds a suffix to the path once an upgrade has replaced the file. The new file serves as well.
fn own_path() -> io::Result<String> {
    let path = std::env::current_exe()?.display().to_string();
    Ok(path.trim_end_matches(" (deleted)").to_owned())
}
