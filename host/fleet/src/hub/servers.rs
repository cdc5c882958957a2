//! The configuration of the NATS servers: a folder for each, to copy there as it is.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;

use jiff::civil::Date;
use linesman_site::config::NatsServer;

use super::Hub;
use super::authority::{SERVER_DAYS, in_days};
use crate::FleetError;
use crate::identity::write_private;
use crate::seat::{self, Seat};

const HEADING: &str = "# Written by `linesman fleet nats`, which replaces it.";

impl Hub {
    /// Writes each server's folder, and returns them. A server keeps its certificate until that is a year old.
    pub async fn write_server_folders(&self) -> Result<Vec<PathBuf>, FleetError> {
        let _turn = self.take_turn().await;
        let members = self.members()?;
        let given = members.iter().map(|member| member.seat.0).max().unwrap_or(0);
        let held = members.iter().filter(|member| member.removed_at.is_none()).map(|member| member.seat);
        let seats = seats_conf(&held.chain((given + 1..=self.settings.seats as u32).map(Seat)).collect());
        let write = |server: &NatsServer| {
            let folder = self.dir.join("nats").join(name_of(server));
            let tls = self.authority.server(&server.host)?;
            let is_ours = std::fs::read_to_string(folder.join("servers.pem")).is_ok_and(|found| found == tls.authority);
            if !is_ours || self.expiry_of(server).is_none_or(|day| day < in_days(SERVER_DAYS - 365)) {
                write_private(&folder.join("certificate.pem"), &tls.certificate)?;
                write_private(&folder.join("key.pem"), &tls.key)?;
                write_private(&folder.join("clients.pem"), self.authority.clients_certificate())?;
                write_private(&folder.join("servers.pem"), &tls.authority)?;
                write_private(&folder.join("expires"), format!("{}\n", in_days(SERVER_DAYS)))?;
            }
            write_private(&folder.join("seats.conf"), &seats)?;
            write_private(&folder.join("nats.conf"), nats_conf(server, &self.settings.servers))?;
            Ok(folder)
        };
        self.settings.servers.iter().map(write).collect()
    }

    /// Says so, if a server's certificate has under half a year left.
    pub(super) fn coming_expiry(&self) -> Option<String> {
        let day = self.settings.servers.iter().filter_map(|server| self.expiry_of(server)).min()?;
        let remedy = "run `linesman fleet nats`, copy each folder to its server, and reload that";
        (day < in_days(180)).then(|| format!("a NATS server's certificate lasts only until {day}; {remedy}"))
    }

    fn expiry_of(&self, server: &NatsServer) -> Option<Date> {
        std::fs::read_to_string(self.dir.join("nats").join(name_of(server)).join("expires")).ok()?.trim().parse().ok()
    }
}

fn name_of(server: &NatsServer) -> String {
    format!("{}-{}", server.host.replace(['.', ':', '%'], "-"), server.port)
}

/// A server's name may be that of a NAT or a balancer in front of it, so it listens everywhere unless it is on loopback.
fn listener(server: &NatsServer) -> NatsServer {
    let is_loopback = server.host == "localhost" || server.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    NatsServer { host: if is_loopback { server.host.clone() } else { "0.0.0.0".into() }, port: server.port }
}

fn nats_conf(server: &NatsServer, all: &[NatsServer]) -> String {
    let (name, listen) = (name_of(server), listener(server));
    let mut conf = format!(
        r#"{HEADING}
# Start the server in this folder: nats-server -c nats.conf
server_name: "{name}"
listen: "{listen}"
tls {{
  cert_file: "certificate.pem"
  key_file: "key.pem"
  ca_file: "clients.pem"
  verify_and_map: true
  timeout: 15
}}
jetstream {{ store_dir: "data" }}
max_subscriptions: 32
include "seats.conf"
"#
    );
    if let Some(listen) = listen.cluster_side().filter(|_| all.len() > 1) {
        let others = all.iter().filter(|other| *other != server).filter_map(NatsServer::cluster_side);
        let routes = others.map(|other| format!("\"nats://{other}\"")).collect::<Vec<_>>().join(", ");
        conf += &format!(
            r#"cluster {{
  name: "linesman"
  listen: "{listen}"
  routes: [{routes}]
  no_advertise: true
  tls {{
    cert_file: "certificate.pem"
    key_file: "key.pem"
    ca_file: "servers.pem"
    verify: true
    timeout: 15
  }}
}}
"#
        );
    }
    conf
}

fn seats_conf(seats: &BTreeSet<Seat>) -> String {
    let user = |name: &str, publish: &[&str], inbox: &str, also: &[&str]| {
        let inbox = format!("{inbox}.>");
        let subscribe = [&[inbox.as_str()], also].concat();
        format!("    {{ user: {name:?}, permissions: {{ publish: {publish:?}, subscribe: {subscribe:?} }} }}\n")
    };
    let hub = user(seat::HUB_USER, &[seat::TO_ANY_SITE, "$JS.API.>", "$JS.ACK.>"], seat::HUB_INBOX, &[seat::HELLOS]);
    let sites = seats.iter().map(|seat| user(&seat.user(), &[&seat.letters(), &seat.hellos()], &seat.inbox(), &[]));
    format!("{HEADING}\nauthorization {{\n  timeout: 15\n  users: [\n{hub}{}  ]\n}}\n", sites.collect::<String>())
}
