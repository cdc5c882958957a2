//! DHCP, its relay and DNS, by dnsmasq. The truth is whether a real client gets a lease, a name and a connection.

mod wordings;

use std::net::IpAddr;

use ipnet::IpNet;

use super::Design;
use super::branch::Branch;
use crate::draw::Draw;
use crate::generated::demand::Demand;
use crate::generated::layout::Layout;
use crate::generated::mutation::Subject;
use crate::generated::network::{End, nth};
use crate::generated::{InventoryStyle, Network};

pub(super) const DESIGN: Design = Design {
    word: "services",
    build,
    inventory: |seed| {
        if Draw::new(seed ^ 0x7573_6572).chance(20) { InventoryStyle::OrdinaryUser } else { InventoryStyle::WithHosts }
    },
    programs: &["dnsmasq", "busybox", "dig", "getent", "ss"],
    kernel_test: "",
};

const LEASES: &str = "/var/lib/misc/dnsmasq.leases";
/// The pool's place in the client's subnet, above the fixed hosts and below a gateway at the top of a /26.
const POOL: [u32; 2] = [51, 58];
/// No host or gateway has this place in a subnet.
const VACANT: u32 = 7;

struct Services<'a> {
    layout: Layout<'a>,
    branch: Branch,
    /// The gateway's address on the client's LAN.
    gateway: IpNet,
    /// Where each dnsmasq's settings are.
    file: &'static str,
    daemons: Vec<usize>,
    domain: String,
}

fn build(network: &mut Network, draw: &mut Draw) {
    let mut layout = Layout::documented(network, draw);
    let branch = layout.add_branch(3);
    let (client, [web, names, other]) = (branch.client, [0, 1, 2].map(|index| branch.servers[index]));
    layout.intend(branch.neighbour, web);
    layout.intend(branch.neighbour, names);
    for node in 0..layout.network.nodes.len() {
        layout.at_boot(node, include_str!("own-etc.sh"));
        layout.install(node, "/run/serve", include_str!("serve.sh"));
    }
    let gateway = layout.network.port(branch.gateway).addresses[0];
    let file = *layout.draw.pick(&["/etc/dnsmasq.conf", "/etc/dnsmasq.d/site.conf"]);
    let domain = format!("{}.{}", layout.draw.pick(&["corp", "office", "hq"]), layout.draw.pick(&["test", "internal"]));
    let leaser = *layout.draw.pick(&[branch.gateway.node, names, other, other]);
    let mut services = Services { layout, branch, gateway, file, daemons: Vec::new(), domain };
    let name = services.add_records(names, web, other);
    let resolver = services.add_resolver(names);
    services.add_dhcp(leaser, resolver, other);
    services.offer_rogues(resolver);
    services.add_client(&name, web, other);

    let Services { mut layout, daemons, .. } = services;
    for node in daemons {
        layout.network.nodes[node].after_boot.push("sh /run/serve".to_owned());
        layout.offer(node, 4, Subject::Service, "sh /run/serve stop");
    }
    let (port, own) = (layout.network.nodes[web].listens[0], layout.name(End { node: client, port: 0 }));
    let client_name = layout.network.nodes[client].name.clone();
    layout.network.demand = Some(Demand {
        description: format!("a lease for {client_name}, and tcp/{port} from there to {name}"),
        client,
        renewal: format!("ip -4 address flush dev {own}\nbusybox udhcpc -i {own} -fnq -t 2 -T 3 -s /run/lease || true"),
        trial: format!("bash /run/try {name} {port}"),
        outcomes: wordings::OUTCOMES,
        words: vec![("{a}", client_name), ("{name}", name), ("{port}", port.to_string())],
    });
}

impl Services<'_> {
    fn set(&mut self, node: usize, line: &str) {
        if !self.daemons.contains(&node) {
            self.daemons.push(node);
            self.set(node, "no-resolv");
        }
        self.layout.at_boot(node, format!("echo '{line}' >>{}", self.file));
    }

    /// Sets a line, and offers to put each of the others in its place. An empty one removes it.
    fn set_or(&mut self, node: usize, line: &str, others: &[(u32, String)]) {
        self.set(node, line);
        for (weight, other) in others {
            let command = format!("sed -i 's|^{line}$|{other}|' {} && sh /run/serve", self.file);
            self.layout.offer(node, *weight, Subject::Service, command);
        }
    }

    fn offer_line(&mut self, node: usize, weight: u32, line: &str) {
        self.layout.offer(node, weight, Subject::Service, format!("echo '{line}' >>{} && sh /run/serve", self.file));
    }

    fn vacant_beside(&self, host: usize) -> IpAddr {
        nth(self.layout.network.nodes[host].ports[0].addresses[0], VACANT).addr()
    }

    /// Returns the name by which the client knows the web server.
    fn add_records(&mut self, server: usize, web: usize, other: usize) -> String {
        let (domain, [address, wrong]) = (self.domain.clone(), [web, other].map(|it| self.layout.address_of(it)));
        let [own, stranger] = [web, other].map(|it| format!("{}.{domain}", self.layout.network.nodes[it].name));
        let alias = format!("{}.{domain}", self.layout.draw.pick(&["wiki", "intranet", "erp", "files"]));
        let style = self.layout.draw.index(4);
        let record = |address: IpAddr| match style {
            0 => format!("address=/{alias}/{address}"),
            1 => format!("host-record={alias},{address}"),
            _ => format!("host-record={own},{address}"),
        };
        self.set(server, &format!("local=/{domain}/"));
        let changes = [(4, record(self.vacant_beside(web))), (3, record(wrong)), (3, String::new())];
        self.set_or(server, &record(address), &changes);
        self.set_or(server, &format!("host-record={stranger},{wrong}"), &[(2, String::new())]);
        if style == 2 {
            self.layout.note("alias");
            self.set_or(server, &format!("cname={alias},{own}"), &[(2, String::new())]);
        }
        let port = End { node: server, port: 0 };
        self.offer_line(server, 2, &format!("except-interface={}", self.layout.name(port)));
        self.offer_line(server, 2, "cache-size=2000");
        self.layout.install_load(server);
        self.layout.offer_lag(port, 4, 700, 0);
        self.offer_filters(server, "udp dport 53");
        if style == 3 { own } else { alias }
    }

    /// On a server, and on the router before it.
    fn offer_filters(&mut self, server: usize, matching: &str) {
        let router = self.layout.network.nodes[server].ports[0].peer.node;
        for (node, hook) in [(server, "input"), (router, "forward")] {
            let chain =
                format!("add table inet edge; add chain inet edge {hook} {{ type filter hook {hook} priority 0; }}");
            let command = format!("nft '{chain}; add rule inet edge {hook} {matching} counter drop'");
            self.layout.offer(node, 2, Subject::Filter, command);
        }
    }

    /// Returns the address that clients ask: the name server's, or that of a forwarder on their gateway.
    fn add_resolver(&mut self, server: usize) -> IpAddr {
        let address = self.layout.address_of(server);
        if self.layout.draw.chance(55) {
            return address;
        }
        self.layout.note("dns-forwarder");
        let scope = if self.layout.draw.chance(50) { format!("/{}/", self.domain) } else { String::new() };
        let changes = [(4, format!("server={scope}{}", self.vacant_beside(server))), (3, String::new())];
        self.set_or(self.branch.gateway.node, &format!("server={scope}{address}"), &changes);
        self.gateway.addr()
    }

    fn add_dhcp(&mut self, server: usize, resolver: IpAddr, other: usize) {
        let (gateway, router) = (self.gateway, self.branch.gateway.node);
        let at = |offset| nth(gateway, offset).addr();
        let range = |last, mask: &str, time| format!("dhcp-range=set:lan,{},{},{mask},{time}", at(POOL[0]), at(last));
        let mask = gateway.netmask().to_string();
        // The delay lets a second server on the LAN win every time, so that the truth does not hang on a race.
        self.set(server, "no-ping\ndhcp-reply-delay=1");
        let masks = [(3, range(POOL[1], "255.0.0.0", "12h")), (2, range(POOL[1], "255.255.255.240", "12h"))];
        let changes = [&[(4, String::new()), (2, range(POOL[1], &mask, "2h"))], &masks[..]].concat();
        self.set_or(server, &range(POOL[1], &mask, "12h"), &changes);
        for (weight, last) in [(5, POOL[1]), (2, POOL[1] - 2)] {
            let lease = |offset| format!(" \"$(($(date +%s) + 9000)) 02:00:00:00:01:{offset:02x} {} * *\"", at(offset));
            let leases = String::from_iter((POOL[0]..=last).map(lease));
            let command = format!("sh /run/serve stop && printf '%s\\n'{leases} >{LEASES} && sh /run/serve");
            self.layout.offer(server, weight, Subject::Service, command);
        }

        let is_named = self.layout.draw.chance(50);
        let option = |number: u8, name: &str, value: IpAddr| match is_named {
            true => format!("dhcp-option=tag:lan,option:{name},{value}"),
            false => format!("dhcp-option={number},{value}"),
        };
        let strays = [(3, at(VACANT)), (2, self.layout.address_of(self.branch.neighbour))];
        self.set_or(
            server,
            &option(3, "router", gateway.addr()),
            &strays.map(|(weight, it)| (weight, option(3, "router", it))),
        );
        let strays = [(3, self.vacant_beside(other)), (2, self.layout.address_of(self.branch.neighbour))];
        self.set_or(
            server,
            &option(6, "dns-server", resolver),
            &strays.map(|(weight, it)| (weight, option(6, "dns-server", it))),
        );
        let mac = self.layout.network.nodes[self.branch.client].ports[0].mac.clone();
        self.offer_line(server, 1, &format!("dhcp-host={mac},ignore"));
        self.offer_line(server, 2, &format!("dhcp-option=42,{}", at(VACANT)));
        if server == router {
            return self.offer_line(server, 2, &format!("no-dhcp-interface={}", self.layout.name(self.branch.gateway)));
        }
        self.layout.note("dhcp-relay");
        let relay = |server: IpAddr| format!("dhcp-relay={},{server}", gateway.addr());
        let web = self.layout.address_of(self.branch.servers[0]);
        let changes = [(4, String::new()), (3, relay(self.vacant_beside(server))), (2, relay(web))];
        self.set_or(router, &relay(self.layout.address_of(server)), &changes);
        self.offer_filters(server, "udp dport 67");
    }

    /// A neighbour that serves the LAN's own subnet, or one of its own as a home router would.
    fn offer_rogues(&mut self, resolver: IpAddr) {
        let (rogue, file) = (self.branch.neighbour, self.file);
        let port = self.layout.name(End { node: rogue, port: 0 });
        let [first, last] = [4, 6].map(|offset| nth(self.gateway, offset).addr());
        let serve = |range: &str| format!("printf '%s\\n' no-ping no-resolv {range} >{file} && sh /run/serve");
        let home =
            format!("ip address add 192.168.1.1/24 dev {port} && {}", serve("dhcp-range=192.168.1.50,192.168.1.99"));
        self.layout.offer(rogue, 3, Subject::Service, home);
        self.layout.offer(
            rogue,
            3,
            Subject::Service,
            serve(&format!("dhcp-range={first},{last} dhcp-option=6,{resolver}")),
        );
    }

    fn add_client(&mut self, name: &str, web: usize, other: usize) {
        let client = self.branch.client;
        let node = &mut self.layout.network.nodes[client];
        (node.ports[0].addresses, node.routes) = (Vec::new(), Vec::new());
        self.layout.install(client, "/run/lease", include_str!("lease.sh"));
        self.layout.install(client, "/run/try", include_str!("try.sh"));
        self.layout.at_boot(client, "chmod +x /run/lease");
        let (vacant, right) = (self.vacant_beside(other), self.layout.address_of(web));
        for (weight, command) in [
            (3, format!("sed -i 's/^nameserver.*/nameserver {vacant}/' /etc/resolv.conf")),
            (3, format!("sed -i '1i nameserver {vacant}' /etc/resolv.conf")),
            (1, format!("echo nameserver {vacant} >>/etc/resolv.conf")),
            (2, format!("echo {} {name} >>/etc/hosts", self.vacant_beside(web))),
            (1, format!("echo {right} {name} >>/etc/hosts")),
        ] {
            self.layout.offer(client, weight, Subject::Service, command);
        }
    }
}
