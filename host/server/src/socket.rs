//! The two files by which commands find a site's owner: its lock and its socket.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use tokio::net::UnixListener;

/// The kernel's limit on the path of a Unix socket.
const SOCKET_PATH_BYTES: usize = 107;

pub struct Rendezvous {
    socket: PathBuf,
    lock: File,
    /// Held open, since a long path is reached through it.
    _dir: File,
}

impl Rendezvous {
    pub fn of(site: &Path) -> io::Result<Self> {
        let state = site.join("state");
        DirBuilder::new().recursive(true).mode(0o700).create(&state)?;
        let dir = File::open(&state)?;
        let mut socket = state.join("owner.sock");
        if socket.as_os_str().len() > SOCKET_PATH_BYTES {
            socket = format!("/proc/self/fd/{}/owner.sock", dir.as_raw_fd()).into();
        }
        let lock = File::options().create(true).read(true).append(true).open(state.join("owner.lock"))?;
        Ok(Self { socket, lock, _dir: dir })
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// Takes the site, until this is dropped or the process dies. False if another process has it.
    pub fn try_own(&self) -> io::Result<bool> {
        match self.lock.try_lock() {
            Ok(()) => {
                // Only for messages, so a full disk must not keep the owner out.
                let _ = self
                    .lock
                    .set_len(0)
                    .and_then(|()| (&self.lock).write_all(std::process::id().to_string().as_bytes()));
                Ok(true)
            }
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Names the process that last took the site.
    pub fn holder(&self) -> String {
        let mut id = [0; 16];
        match self.lock.read_at(&mut id, 0) {
            Ok(length @ 1..) => format!("process {}", String::from_utf8_lossy(&id[..length])),
            _ => "another Linesman process".to_owned(),
        }
    }

    /// For the owner alone. Only its own user may connect, whatever the folder's mode and the umask.
    pub fn listen(&self) -> io::Result<UnixListener> {
        self.stop_listening();
        let listener = UnixListener::bind(&self.socket)?;
        fs::set_permissions(&self.socket, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(listener)
    }

    pub fn stop_listening(&self) {
        // It is absent unless an owner is running or was killed.
        let _ = fs::remove_file(&self.socket);
    }
}
