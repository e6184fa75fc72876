//! Gives the calling thread a view of the file system in which all is read-only but what a confinement grants.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::libc;
use nix::sched::{CloneFlags, unshare};
use rustix::fs::CWD;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind, mount_change, mount_remount,
    move_mount, open_tree,
};

use crate::sandbox::{Access, Confinement, Rule};

const TMPFS_FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub(super) fn apply(confinement: &Confinement) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    // Mounts made from here on must not spread to the rest of the machine.
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;

    // A copy keeps the flags that its mount had, and outlasts whatever covers its path later.
    let rules = &confinement.rules;
    let mut copies: Vec<Option<OwnedFd>> = rules.iter().map(|_| None).collect();
    let mut copy_all = |access: Access| -> io::Result<()> {
        for (rule, copy) in rules.iter().zip(&mut copies).filter(|(rule, _)| rule.access == access) {
            let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
            *copy =
                crate::dirs::if_found(open_tree(CWD, &rule.path, flags).map_err(|error| at(&rule.path, error.into())))?;
        }
        Ok(())
    };
    copy_all(Access::Write)?;
    make_all_read_only()?;
    copy_all(Access::Read)?;

    let mut hidden_folders = Vec::new();
    for (rule, copy) in rules.iter().zip(copies) {
        mount_rule(rule, copy, &mut hidden_folders).map_err(|error| at(&rule.path, error))?;
    }
    // They were writable so far, to take the mount points of what is granted inside them.
    for folder in hidden_folders {
        mount_remount(folder, TMPFS_FLAGS | MountFlags::BIND | MountFlags::RDONLY, "")?;
    }
    Ok(())
}

fn mount_rule<'a>(rule: &'a Rule, copy: Option<OwnedFd>, hidden_folders: &mut Vec<&'a Path>) -> io::Result<()> {
    let path = rule.path.as_path();
    match (rule.access, copy) {
        (Access::Read | Access::Write, Some(copy)) => {
            create_mount_point(path, &copy)?;
            move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        }
        (Access::Private, _) => mount("tmpfs", path, "tmpfs", TMPFS_FLAGS, c"mode=1777")?,
        (Access::Hidden, _) if path.is_dir() => {
            mount("tmpfs", path, "tmpfs", TMPFS_FLAGS, c"mode=700")?;
            hidden_folders.push(path);
        }
        (Access::Hidden, _) if path.exists() => mount_bind("/dev/null", path)?,
        // The path has gone, or a rule further out has covered it.
        _ => {}
    }
    Ok(())
}

/// The path is missing if an empty folder has taken the place of one that holds it.
fn create_mount_point(path: &Path, copy: &OwnedFd) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    if rustix::fs::FileType::from_raw_mode(rustix::fs::fstat(copy)?.st_mode).is_dir() {
        return std::fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, "")
}

fn make_all_read_only() -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (root, size) = (c"/".as_ptr(), size_of_val(&attributes));
    // SAFETY: the kernel only reads the path and the attributes, which outlive the call. Neither rustix nor nix wraps it.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, root, libc::AT_RECURSIVE, &raw const attributes, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot mount {}: {error}", path.display()))
}
