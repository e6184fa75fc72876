//! Enforces a confinement on macOS, by running the command under `sandbox-exec` with a Seatbelt profile.
#![cfg_attr(not(target_os = "macos"), expect(dead_code, reason = "elsewhere, only the profile is tested"))]

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Child, Command};

use super::{Access, Backend, Confinement};

/// In a profile, the last rule that matches decides.
const PROFILE_START: &str = r##"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ttys[0-9]+|ptmx|dtracehelper|fd/[0-9]+)$"))
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"##;

pub fn backends() -> Vec<Backend> {
    vec![Backend::Seatbelt]
}

pub(super) fn may_mount() -> bool {
    false
}

pub fn enter_user_namespace() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Paths are passed as parameters, so that none can be read as part of the profile.
pub(super) fn command(confinement: &Confinement, program: &OsStr) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    let mut profile = PROFILE_START.to_owned();
    for (number, rule) in confinement.rules.iter().enumerate() {
        let mut parameter = OsString::from(format!("PATH{number}="));
        parameter.push(&rule.path);
        command.arg("-D").arg(parameter);
        let path = format!("(subpath (param \"PATH{number}\"))");
        profile += &match rule.access {
            Access::Hidden | Access::Private => format!("(deny file-read-data file-write* {path})\n"),
            Access::Read => format!("(allow file-read-data {path})\n(deny file-write* {path})\n"),
            Access::Write => format!(
                "(allow file-read-data file-write* {path})\n(allow network-outbound (remote unix-socket {path}))\n"
            ),
        };
    }
    command.arg("-p").arg(profile).arg("--").arg(program);
    command
}

pub(super) fn spawn(_: &Confinement, mut command: Command) -> io::Result<Child> {
    command.spawn()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::Rule;

    #[test]
    fn an_inner_rule_comes_last_and_no_path_enters_the_profile() {
        let rules = [("/state\"))/settings", Access::Read), ("/state\"))", Access::Write)];
        let rules = rules.map(|(path, access)| Rule { path: path.into(), access });
        let command = command(&Confinement::new(Backend::Seatbelt, rules.into()), "true".as_ref());
        let arguments: Vec<&str> = command.get_args().map(|argument| argument.to_str().unwrap()).collect();

        assert_eq!(arguments[..5], ["-D", "PATH0=/state\"))", "-D", "PATH1=/state\"))/settings", "-p"]);
        assert!(arguments[5].ends_with("(deny file-write* (subpath (param \"PATH1\")))\n"));
        assert!(!arguments[5].contains("/state"));
    }
}
