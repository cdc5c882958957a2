//! A loopback port for each row of the inventory.
//!
//! Each connection is handed to an sshd of its own, as inetd would do it. Management traffic therefore crosses no
//! interface of the lab, and no fault or filter there can cut it.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use linesman_core::Device;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::spaces::Spaces;
use crate::LabError;
use crate::topology::{Node, Topology};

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

impl Doors {
    pub fn open(spaces: &Spaces, topology: &Topology, unreachable: &[String]) -> Result<Self, LabError> {
        let mut doors = Self { devices: Vec::new(), listeners: JoinSet::new(), shut: Vec::new() };
        for node in &topology.nodes {
            let rows: &[_] = match node.is_router() {
                true => &[("", "frr", "vtysh"), ("-shell", "linux", "bash")],
                false => &[("", "linux", "bash")],
            };
            for &(suffix, platform, program) in rows {
                let program = Some(program).filter(|_| !unreachable.contains(&node.handle));
                let port = doors.bind(spaces, node, program).map_err(LabError::io("listen on loopback"))?;
                doors.devices.push(Device {
                    name: format!("{}{suffix}", node.name),
                    host: Ipv4Addr::LOCALHOST.to_string(),
                    port,
                    platform: platform.to_owned(),
                    node: Some(node.name.clone()),
                    site: Some(node.site.clone()),
                    role: Some(node.role.clone()),
                    ..Device::default()
                });
            }
        }
        Ok(doors)
    }

    fn bind(&mut self, spaces: &Spaces, node: &Node, program: Option<&'static str>) -> io::Result<u16> {
        let (socket, port) = crate::site::loopback_port()?;
        match program {
            Some(program) => {
                drop(self.listeners.spawn(admit(socket.listen(64)?, spaces.clone(), node.name.clone(), program)))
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
