//! Writing a file that another program reads, so that it can still read it, and notices.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Linux's limit on a chain of links.
const MOST_LINKS: usize = 40;
/// How the proxies' settings for a password or a key start, in lower case and with single spaces.
const SECRETS: [&str; 8] = [
    " redis_auth:",
    " stats auth ",
    " send auth ",
    "-header authorization ",
    " hdr authorization ",
    "\"key\": \"authorization\"",
    "\"private_key\":",
    "\"privatekey\":",
];

/// Writes a file so that a reader sees all of the old or all of the new, unless it can only be written in place. It
/// keeps its owner, group and permissions, and a link stays a link.
///
/// A new file that holds a secret is for its owner alone. An old one that everyone can read is refused, as only the
/// operator knows who needs to read it.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let ((links, file), is_secret) = (follow(path)?, holds_a_secret(contents));
    // Such a link, as /dev/stdout is, stands for a file that is already open.
    if links.iter().any(|link| link.starts_with("/proc")) {
        return fs::write(path, contents);
    }
    match fs::metadata(&file).ok() {
        Some(old) if !old.is_file() => return fs::write(file, contents),
        Some(old) if is_secret && os::is_public(&old) => {
            let cause = "it would hold a secret, and everyone can read it; give it to the proxy's user or group, and `chmod o-r` it";
            return Err(io::Error::new(ErrorKind::PermissionDenied, cause));
        }
        Some(_) if is_mounted(&file) => overwrite(&file, contents)?,
        old => {
            let mut draft = draft_beside(&file, |draft| os::create(draft, is_secret || old.is_some()))?;
            old.map_or(Ok(()), |old| os::copy_access(&old, draft.as_file()))?;
            draft.write_all(contents)?;
            draft.as_file().sync_all()?;
            draft.persist(&file)?;
        }
    }
    // Envoy watches for a move onto the very path that it was given. Other readers need none, so this may fail.
    links.iter().for_each(|link| _ = os::renew(link));
    Ok(())
}

fn holds_a_secret(contents: &[u8]) -> bool {
    let text = Vec::from_iter(String::from_utf8_lossy(contents).split_whitespace()).join(" ").to_ascii_lowercase();
    // HAProxy's arguments may be quoted, or have their spaces escaped.
    let unquoted = text.replace(['"', '\'', '\\'], "");
    SECRETS.iter().any(|secret| text.contains(secret) || unquoted.contains(secret))
}

/// The links that lead from a path to its file, and that file, which need not exist.
fn follow(path: &Path) -> io::Result<(Vec<PathBuf>, PathBuf)> {
    let (mut links, mut path) = (Vec::new(), std::path::absolute(path)?);
    while links.len() < MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(ErrorKind::IsADirectory.into());
        };
        let folder = fs::canonicalize(folder)?;
        let Ok(target) = fs::read_link(&path) else { return Ok((links, folder.join(name))) };
        links.push(folder.join(name));
        path = folder.join(target);
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// It is hidden, so that a pattern such as `conf.d/*` does not take it.
fn draft_beside<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".").make_in(path.parent().unwrap_or(path), make)
}

/// Whether the file alone is mounted, here or in a container. A mount stays with the old file when a new one takes its name.
fn is_mounted(file: &Path) -> bool {
    let mounts = |process: &Path| fs::read(process.join("mountinfo")).unwrap_or_default();
    let has = |mounts: Vec<u8>, field: usize, is_it: &dyn Fn(&Path) -> bool| {
        let mounts = String::from_utf8_lossy(&mounts);
        mounts
            .lines()
            .filter_map(|mount| mount.split(' ').nth(field))
            .any(|path| is_it(path.replace("\\040", " ").as_ref()))
    };
    // A mount's fourth field is its source, from the root of that file system, and its fifth is where it is.
    let is_source =
        |source: &Path| source.strip_prefix("/").is_ok_and(|end| end.file_name().is_some() && file.ends_with(end));
    let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    has(mounts("/proc/self".as_ref()), 4, &|point| point == file)
        || processes.any(|process| has(mounts(&process.path()), 3, &is_source))
}

/// The file is never empty meanwhile.
fn overwrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(contents)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}

#[cfg(unix)]
mod os {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown, lchown, symlink};

    use super::*;

    pub fn create(path: &Path, is_private: bool) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(if is_private { 0o600 } else { 0o666 }).open(path)
    }

    pub fn is_public(file: &Metadata) -> bool {
        file.mode() & 0o004 != 0
    }

    /// Only root may give a file away. That is no loss if all who could read the old one can read the new.
    pub fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
        let (owner, group, mode) = (old.uid(), old.gid(), old.mode());
        let keeps_group = fchown(new, None, Some(group)).is_ok() || mode & 0o040 == 0;
        let keeps_owner = fchown(new, Some(owner), None).is_ok() || owner == 0;
        if !(is_public(old) || (keeps_group && keeps_owner)) {
            let cause = format!(
                "only root could keep its owner and group, {owner}:{group}; make this user its owner, and a member of that group"
            );
            return Err(io::Error::new(ErrorKind::PermissionDenied, cause));
        }
        new.set_permissions(old.permissions())
    }

    /// Moves an equal link onto a link.
    pub fn renew(link: &Path) -> io::Result<()> {
        let (target, old) = (fs::read_link(link)?, fs::symlink_metadata(link)?);
        let draft = draft_beside(link, |draft| symlink(&target, draft))?;
        _ = lchown(draft.path(), Some(old.uid()), Some(old.gid()));
        Ok(draft.persist(link)?)
    }
}

#[cfg(not(unix))]
mod os {
    use super::*;

    pub fn create(path: &Path, _is_private: bool) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn is_public(_file: &Metadata) -> bool {
        false
    }

    pub fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
        new.set_permissions(old.permissions())
    }

    pub fn renew(_link: &Path) -> io::Result<()> {
        Ok(())
    }
}
