//! Turns a confinement into Landlock rules, which can grant access to a path but never take it away.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, LandlockStatus, PathBeneath, PathFd, RestrictSelf,
    Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};

use crate::sandbox::{Access, Confinement};

const WRITABLE_DEVICES: [&str; 7] =
    ["/dev/full", "/dev/null", "/dev/ptmx", "/dev/pts", "/dev/tty", "/dev/urandom", "/dev/zero"];
/// The C library asks these services for the addresses of hosts, and for the names of users.
const NAME_SERVICES: [&str; 4] = ["/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes"];

/// Returns 0 if the kernel has no Landlock.
pub(super) fn kernel_abi() -> u8 {
    match RestrictSelf::default().no_new_privs(false).apply().map(|status| status.landlock) {
        Ok(LandlockStatus::Available { effective_abi, .. }) => effective_abi as u8,
        _ => 0,
    }
}

pub(super) fn apply(confinement: &Confinement, abi: u8) -> Result<(), RulesetError> {
    let abi = ABI::from(i32::from(abi));
    // Terminals need their ioctls, and so does a graphics card that the user has granted.
    let handled = AccessFs::from_all(abi) & !AccessFs::IoctlDev;
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    for (path, mut rights) in grants(confinement) {
        rights &= if path.is_dir() { handled } else { handled & AccessFs::from_file(abi) };
        // A path that cannot be opened needs no rule.
        if !rights.is_empty()
            && let Ok(opened) = PathFd::new(&path)
        {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

fn grants(confinement: &Confinement) -> Vec<(PathBuf, BitFlags<AccessFs>)> {
    let read = AccessFs::ReadFile | AccessFs::Execute;
    // A device that root made in its worktree would lead to the whole disk.
    let write = BitFlags::all() & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut grants = vec![(PathBuf::from("/"), AccessFs::ReadDir.into())];
    grants.extend(WRITABLE_DEVICES.map(|device| (device.into(), write)));
    grants.extend(NAME_SERVICES.map(|service| (service.into(), AccessFs::ResolveUnix.into())));

    // With mounts, what is hidden has been covered already.
    let rules = confinement.rules.iter().filter(|_| !confinement.backend.has_mounts());
    let hidden: Vec<&Path> = rules.filter(|rule| rule.access == Access::Hidden).map(|rule| &*rule.path).collect();
    let mut readable = Vec::new();
    collect_around(Path::new("/"), &hidden, &mut readable);
    for rule in &confinement.rules {
        match rule.access {
            Access::Write => grants.push((rule.path.clone(), write)),
            // Outside folders are mounted in here, and their sockets must stay out of reach.
            Access::Private => grants.push((rule.path.clone(), write & !AccessFs::ResolveUnix)),
            Access::Read if hidden.iter().any(|folder| rule.path.starts_with(folder)) => {
                collect_around(&rule.path, &hidden, &mut readable);
            }
            Access::Read | Access::Hidden => {}
        }
    }
    grants.extend(readable.into_iter().map(|path| (path, read)));
    grants
}

/// Collects the fewest paths that cover all of `path` but what is `hidden` in it.
fn collect_around(path: &Path, hidden: &[&Path], readable: &mut Vec<PathBuf>) {
    let hidden: Vec<&Path> = hidden.iter().copied().filter(|hidden| hidden.starts_with(path)).collect();
    if hidden.is_empty() {
        readable.push(path.into());
    } else if !hidden.contains(&path) {
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            // A rule for a link would apply to its target, which may be hidden.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                collect_around(&entry.path(), &hidden, readable);
            }
        }
    }
}
