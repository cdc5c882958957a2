//! A loopback port for each row of the inventory.
//!
//! Each connection is handed to an sshd of its own, as inetd would do it. Management traffic therefore crosses no
//! interface of the lab, and no fault or filter there can cut it.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use linesman_core::{Device, Link};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::spaces::Spaces;
use crate::LabError;
use crate::site::{Login, SitePlan};

const SSHD: &str = r#"read -r pid </run/lab/pids/@login
exec nsenter -t "$pid" --user --preserve-credentials "$(command -v sshd)" -i -e -f /run/lab/sshd_config \
    -o "ForceCommand exec sh /run/lab/login $1 $2""#;

/// The ports close when this is dropped.
pub(super) struct Doors {
    pub devices: Vec<Device>,
    listeners: JoinSet<()>,
    /// Bound but not listening, so that they refuse connections and no other program takes them.
    shut: Vec<TcpSocket>,
}

/// What someone who logs in is given.
#[derive(Clone, Copy)]
pub(super) enum Shell {
    Vtysh,
    Root,
    OrdinaryUser,
}

/// A node as the inventory knows it.
pub(super) struct Entrance<'a> {
    pub node: &'a str,
    pub site: &'a str,
    pub role: &'a str,
    /// A row for each. The first has the node's name.
    pub shells: Vec<Shell>,
    pub is_reachable: bool,
}

impl Doors {
    pub fn open<'a>(spaces: &Spaces, entrances: impl Iterator<Item = Entrance<'a>>) -> Result<Self, LabError> {
        let mut doors = Self { devices: Vec::new(), listeners: JoinSet::new(), shut: Vec::new() };
        for Entrance { node, site, role, shells, is_reachable } in entrances {
            for (shell, suffix) in shells.into_iter().zip(["", "-shell"]) {
                let (platform, program) = match shell {
                    Shell::Vtysh => ("frr", "vtysh"),
                    Shell::Root => ("linux", "bash"),
                    Shell::OrdinaryUser => ("linux", "user"),
                };
                let program = is_reachable.then_some(program);
                let port = doors.bind(spaces, node, program).map_err(LabError::io("listen on loopback"))?;
                doors.devices.push(Device {
                    name: format!("{node}{suffix}"),
                    host: Ipv4Addr::LOCALHOST.to_string(),
                    port,
                    platform: platform.to_owned(),
                    node: Some(node.to_owned()),
                    site: Some(site.to_owned()),
                    role: Some(role.to_owned()),
                    ..Device::default()
                });
            }
        }
        Ok(doors)
    }

    /// What a site needs to come in by these doors.
    pub async fn site_plan(&self, spaces: &Spaces, links: Vec<Link>, deny: Vec<String>) -> Result<SitePlan, LabError> {
        let keys = spaces.output(None, "cat /run/lab/host_key.pub /run/lab/user_key").await?.stdout;
        let keys = String::from_utf8_lossy(&keys);
        let (host_key, user_key) = keys.split_once('\n').ok_or_else(|| LabError::failed("the lab has no keys"))?;
        Ok(SitePlan {
            devices: self.devices.iter().map(|device| (device.clone(), host_key.to_owned())).collect(),
            links,
            username: "noc".to_owned(),
            login: Login::Key(user_key.to_owned()),
            deny,
        })
    }

    fn bind(&mut self, spaces: &Spaces, node: &str, program: Option<&'static str>) -> io::Result<u16> {
        let (socket, port) = crate::site::loopback_port()?;
        match program {
            Some(program) => {
                drop(self.listeners.spawn(admit(socket.listen(64)?, spaces.clone(), node.to_owned(), program)))
            }
            None => self.shut.push(socket),
        }
        Ok(port)
    }
}

async fn admit(listener: TcpListener, spaces: Spaces, node: String, program: &'static str) {
    loop {
        let admitted = listener.accept().await.and_then(|(stream, _)| hand_over(stream, &spaces, &node, program));
        if let Err(error) = admitted {
            tracing::warn!(%error, node, "cannot start sshd for a connection");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

fn hand_over(stream: TcpStream, spaces: &Spaces, node: &str, program: &str) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    let socket = OwnedFd::from(stream);
    let mut command = tokio::process::Command::from(spaces.command(None));
    command.args(["sh", "-c", SSHD, "sshd", node, program]).process_group(0);
    command.stdin(socket.try_clone()?).stdout(socket).stderr(Stdio::null());
    let mut sshd = command.spawn()?;
    tokio::spawn(async move { sshd.wait().await });
    Ok(())
}
