use std::io;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// A name or a folder that the caller gave is wrong.
    #[error("{0}")]
    Usage(String),
    #[error("the live lab needs {0}; on Debian or Ubuntu: apt-get install {PACKAGES}")]
    Missing(String),
    #[error(
        "cannot make the lab's namespaces: {0}\nThe live lab needs user namespaces, which Ubuntu and most containers \
         allow only to root. `linesman demo` and `linesman eval` need none."
    )]
    NoNamespaces(String),
    #[error(
        "this kernel cannot run the design {design}: {said}\nLoad the modules that it needs, or run the same command \
         in a guest with Debian's kernel: `tests/guest linesman ...`, from Linesman's source."
    )]
    Kernel { design: &'static str, said: String },
    /// A topology, scenario or recording is malformed.
    #[error("{name}: {problem}")]
    Data { name: String, problem: String },
    /// The lab did not come up, or did not show the symptom.
    #[error("{0}")]
    Failed(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

const PACKAGES: &str = "frr openssh-server iproute2 iptables iputils-ping keepalived netcat-openbsd nftables procps \
    traceroute ethtool openvswitch-switch wireguard-go wireguard-tools";

impl LabError {
    pub(crate) fn data(name: &str, problem: impl std::fmt::Display) -> Self {
        Self::Data { name: name.to_owned(), problem: format!("{problem:#}") }
    }

    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        Self::io(format!("write {}", path.display()))
    }
}
