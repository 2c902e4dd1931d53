//! Replacing a file atomically, by one that no more people can read.
//!
//! The new file is written beside the old one and renamed. All else is as if the old one had been
//! opened for writing: links are followed, a read-only file is refused, and access stays the same.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// Linux's own limit on a chain of links.
const MOST_LINKS: usize = 40;

/// Makes `path` hold what `write` writes, or leaves it as it was.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let earlier = match fs::metadata(path) {
        // Opening it unchanged asks the system whether we may write it.
        Ok(found) if found.is_file() => Some(File::options().write(true).open(path)?),
        Ok(found) => {
            let kind =
                if found.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::InvalidInput };
            return Err(io::Error::new(kind, "a model can only be saved as a regular file"));
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = follow_links(path);
    let mut file = match earlier {
        #[cfg(unix)]
        Some(earlier) => unix::successor(&earlier, &target)?,
        // Windows cannot always rename over a file that is open.
        other => {
            drop(other);
            AtomicWriteFile::open(target)?
        }
    };
    write(file.as_file_mut())?;
    file.commit()
}

/// The name at the end of any links, which need not exist.
fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next);
    chain.take(MOST_LINKS + 1).last().expect("the chain starts with the path")
}

#[cfg(unix)]
mod unix {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt as _, PermissionsExt, fchown};

    use atomic_write_file::unix::OpenOptionsExt as _;

    use super::{AtomicWriteFile, File, Path, io};

    /// An empty file with the owner, group, ACL and mode of `earlier`, or with less access.
    pub fn successor(earlier: &File, target: &Path) -> io::Result<AtomicWriteFile> {
        // Whoever opens it keeps their access, so it is private from the start.
        let mut options = AtomicWriteFile::options();
        let file = options.mode(0o600).preserve_mode(false).preserve_owner(false).open(target)?;
        let (old, new) = (earlier.metadata()?, file.as_file());
        // Only root can give a file away, and only a member can give it to a group.
        _ = fchown(new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new, None, Some(old.gid())));
        let is_same_group = new.metadata()?.gid() == old.gid();
        let mut mode = old.mode() & 0o777;
        if is_same_group {
            acl::copy(Some(earlier), new)?;
        } else {
            acl::copy(None, new)?;
            // Anyone may now be in the group or out of it, and gets only what both had.
            let shared = if acl::exists(earlier)? { 0 } else { mode & mode >> 3 & 0o7 };
            mode = mode & 0o700 | shared << 3 | shared;
        }
        // Some file systems refuse any change of mode, and give every file the same.
        if new.metadata()?.mode() & 0o777 != mode {
            new.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(file)
    }

    #[cfg(target_os = "linux")]
    mod acl {
        use std::ffi::CStr;
        use std::os::fd::AsRawFd;

        use super::{File, io};

        /// The attributes that hold an ACL, on local file systems and on NFS.
        const NAMES: [&CStr; 2] = [c"system.posix_acl_access", c"system.nfs4_acl"];
        /// Linux's `XATTR_SIZE_MAX`.
        const LONGEST: usize = 1 << 16;

        pub fn exists(file: &File) -> io::Result<bool> {
            Ok(read(file, NAMES[0])?.or(read(file, NAMES[1])?).is_some())
        }

        /// Gives `to` the ACL of `from`, in place of any that it inherited from its directory.
        pub fn copy(from: Option<&File>, to: &File) -> io::Result<()> {
            for name in NAMES {
                let (descriptor, key) = (to.as_raw_fd(), name.as_ptr());
                let status = match from.map(|from| read(from, name)).transpose()?.flatten() {
                    // SAFETY: the name ends in a zero, and the length is that of the value.
                    Some(value) => unsafe {
                        libc::fsetxattr(descriptor, key, value.as_ptr().cast(), value.len(), 0)
                    },
                    // On NFS every file has an ACL, which follows its mode.
                    None if name == NAMES[1] || read(to, name)?.is_none() => 0,
                    // SAFETY: the name ends in a zero.
                    None => unsafe { libc::fremovexattr(descriptor, key) },
                };
                if status != 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(())
        }

        fn read(file: &File, name: &CStr) -> io::Result<Option<Vec<u8>>> {
            let mut value = vec![0_u8; LONGEST];
            // SAFETY: the name ends in a zero, and the length is that of the buffer.
            let len = unsafe {
                libc::fgetxattr(file.as_raw_fd(), name.as_ptr(), value.as_mut_ptr().cast(), LONGEST)
            };
            let error = io::Error::last_os_error();
            match (usize::try_from(len), error.raw_os_error()) {
                (Ok(len), _) => Ok(Some(value[..len].to_vec())),
                (_, Some(libc::ENODATA | libc::ENOTSUP)) => Ok(None),
                _ => Err(error),
            }
        }
    }

    /// Only Linux's ACLs are carried over.
    #[cfg(not(target_os = "linux"))]
    #[allow(clippy::unnecessary_wraps, reason = "these match Linux's functions")]
    mod acl {
        use super::{File, io};

        pub fn exists(_: &File) -> io::Result<bool> {
            Ok(false)
        }

        pub fn copy(_: Option<&File>, _: &File) -> io::Result<()> {
            Ok(())
        }
    }
}
