//! A network whose replies are written as rows: a line of `name=value` words for each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use linesman_core::token::Term;
use linesman_core::{
    Check, CitedRow, Claim, Collection, Coverage, Device, EvidenceId, Halt, Inventory, Link, LinkEnd, Operation,
    Outcome, Query, Row, Topic, Value,
};
use linesman_playbooks::{Bench, Diagnosis, Freshness, Settings, diagnose_symptom, understand};

pub const LOSS: &str = "Users at site A cannot reach site B.";

const SHELL: &str = "addresses interfaces routes arp filters shapers forwarding route_rules sockets counters ping connect \
    bridge_ports mac stack_settings switchports lag vnis vxlan_peers tunnels ipsec mpls_labels";
const SERVICES: &str = "dhcp dhcp_leases dns resolvers name_lookup delay classifiers connection_table health";
const CLI: &str = "addresses interfaces routes bgp bgp_routes bgp_advertised ospf ospf_interfaces routing_config prefix_lists route_maps static_routes";
const SWITCH: &str = "addresses interfaces counters neighbors trunks switchports vlans disabled_ports lag gateways \
    spanning_tree optics vrfs vnis routes bgp bgp_advertised";

#[derive(Default)]
pub struct Net {
    inventory: Inventory,
    /// By row and operation. A ping's key has its destination too, and its size if it has one.
    replies: BTreeMap<String, Vec<String>>,
    failures: BTreeMap<String, Outcome>,
    partial: BTreeSet<String>,
    has_services: bool,
    /// Makes the devices answer in the opposite order.
    pub reversed: bool,
    pub asked: Mutex<Vec<String>>,
    /// How many connections each TCP probe asked for.
    pub connections: Mutex<Vec<Value>>,
    texts: Mutex<BTreeMap<EvidenceId, String>>,
}

impl Net {
    /// `h1 - r1 - r2 - h2`, healthy, with external BGP between the routers.
    pub fn two_sites() -> Self {
        let row = |name: &str, node: &str, platform: &str, site: &str| Device {
            name: name.into(),
            node: Some(node.into()),
            platform: platform.into(),
            site: Some(site.into()),
            ..Device::default()
        };
        let mut net = Self::default();
        let mut devices = Vec::new();
        for (own, other, site) in [(1, 2, "A"), (2, 1, "B")] {
            let (host, router, shell) = (format!("h{own}"), format!("r{own}"), format!("r{own}-sh"));
            devices.extend([
                row(&host, &host, "shell", site),
                row(&router, &router, "cli", site),
                row(&shell, &router, "shell", site),
            ]);
            let up = |name: &str, id: u8| {
                format!("name={name} admin=up oper=up mtu=1500 mac=02:00:00:00:0{own}:0{id} carrier_changes=2\n")
            };
            net.set(&host, "addresses", &format!("interface=eth0 address=10.{own}.0.9 length=24"));
            net.set(&host, "interfaces", &up("eth0", 9));
            net.set(&host, "routes", &format!("prefix=0.0.0.0/0 protocol=kernel next_hop=10.{own}.0.1 interface=eth0"));
            for row in [&host, &shell] {
                let forwards = *row == shell;
                net.set(row, "forwarding", &format!("family=ipv4 enabled={forwards} source_check=off"));
            }
            for row in [&router, &shell] {
                net.set(
                    row,
                    "addresses",
                    &format!(
                        "interface=lan0 address=10.{own}.0.1 length=24\ninterface=wan0 address=10.0.0.{own} length=30"
                    ),
                );
                net.set(row, "interfaces", &(up("lan0", 1) + &up("wan0", 2)));
                let attached = "prefix=10.0.0.0/30 protocol=connected interface=wan0";
                let learned = format!("prefix=10.{other}.0.0/24 protocol=bgp next_hop=10.0.0.{other} interface=wan0");
                net.set(
                    row,
                    "routes",
                    &format!("prefix=10.{own}.0.0/24 protocol=connected interface=lan0\n{attached}\n{learned}"),
                );
            }
            let peer = format!("neighbor=10.0.0.{other} state=established local_as=6500{own} remote_as=6500{other}");
            net.set(&router, "bgp", &format!("{peer} families=ipv4-unicast drops=0 uptime_seconds=90"));
            net.set(&router, "bgp_routes", &format!("prefix=10.{own}.0.0/24 local=true valid=true best=true"));
        }
        let end = |device: &str, interface: &str| LinkEnd { device: device.into(), interface: Some(interface.into()) };
        let links = [("h1", "eth0", "r1", "lan0"), ("r1", "wan0", "r2", "wan0"), ("h2", "eth0", "r2", "lan0")];
        net.inventory = Inventory::new(devices, links.map(|(a, x, b, y)| Link { a: end(a, x), b: end(b, y) }).into());
        net
    }

    /// Shells that answer everything with nothing. A cable is written `a:port-b:port`.
    pub fn cabled(cables: &str) -> Self {
        let end = |text: &str| {
            text.split_once(':')
                .map(|(device, port)| LinkEnd { device: device.into(), interface: Some(port.into()) })
                .unwrap()
        };
        let links: Vec<Link> = cables
            .split(' ')
            .map(|it| it.split_once('-').map(|(a, b)| Link { a: end(a), b: end(b) }).unwrap())
            .collect();
        let names: BTreeSet<&String> = links.iter().flat_map(|link| [&link.a.device, &link.b.device]).collect();
        let row = |name: &String| Device { name: name.clone(), platform: "shell".into(), ..Device::default() };
        Self { inventory: Inventory::new(names.into_iter().map(row).collect(), links), ..Self::default() }
    }

    /// Adds to a reply of every row of a node.
    pub fn add(&mut self, node: &str, operation: &str, lines: &str) -> &mut Self {
        for row in self.inventory.rows_of(node) {
            let replies = self.replies.entry(format!("{} {operation}", row.name)).or_insert(vec![String::new()]);
            replies[0] = format!("{}\n{lines}", replies[0].trim_end()).trim_start().to_owned();
        }
        self
    }

    /// Switches that answer everything with nothing.
    pub fn switches(names: &[&str]) -> Self {
        let row = |name: &&str| Device { name: (*name).into(), platform: "switch".into(), ..Device::default() };
        Self { inventory: Inventory::new(names.iter().map(row).collect(), Vec::new()), ..Self::default() }
    }

    /// Adds r3 and r4, as two equal paths from r1 to r2 in place of their link.
    pub fn with_equal_paths(mut self) -> Self {
        let mut devices = self.inventory.devices().to_vec();
        for (own, other) in [(1, 2), (2, 1)] {
            let (mut addresses, mut routes) = (format!("interface=lan0 address=10.{own}.0.1 length=24"), String::new());
            for middle in [3, 4] {
                addresses += &format!("\ninterface=wan{middle} address=10.{middle}.{own}.1 length=30");
                routes += &format!(
                    "\nprefix=10.{other}.0.0/24 protocol=ospf next_hop=10.{middle}.{own}.2 interface=wan{middle}"
                );
            }
            self.set(&format!("r{own}-sh"), "addresses", &addresses);
            self.set(
                &format!("r{own}-sh"),
                "routes",
                &format!("prefix=10.{own}.0.0/24 protocol=connected interface=lan0{routes}"),
            );
        }
        for middle in [3, 4] {
            let (node, shell) = (format!("r{middle}"), format!("r{middle}-sh"));
            for (name, platform) in [(&node, "cli"), (&shell, "shell")] {
                devices.push(Device {
                    name: name.clone(),
                    node: Some(node.clone()),
                    platform: platform.into(),
                    ..Device::default()
                });
            }
            let each = |line: &dyn Fn(u8) -> String| format!("{}\n{}", line(1), line(2));
            self.set(
                &shell,
                "addresses",
                &each(&|end| format!("interface=e{end} address=10.{middle}.{end}.2 length=30")),
            );
            self.set(
                &shell,
                "routes",
                &each(&|end| {
                    format!("prefix=10.{end}.0.0/24 protocol=ospf next_hop=10.{middle}.{end}.1 interface=e{end}")
                }),
            );
            self.set(&shell, "forwarding", "family=ipv4 enabled=true source_check=off");
        }
        self.inventory = Inventory::new(devices, Vec::new());
        self
    }

    /// Changes the inventory, and takes its links away.
    pub fn with_rows(mut self, change: impl FnOnce(&mut Vec<Device>)) -> Self {
        let mut devices = self.inventory.devices().to_vec();
        change(&mut devices);
        self.inventory = Inventory::new(devices, Vec::new());
        self
    }

    /// Its shells also read DHCP, DNS and what slows traffic.
    pub fn with_services(self) -> Self {
        Self { has_services: true, ..self }
    }

    pub fn without_hosts(self) -> Self {
        self.with_rows(|rows| rows.retain(|row| !row.name.starts_with('h')))
    }

    /// The routers' CLIs alone, with no sites and no links.
    pub fn only_routers(mut self) -> Self {
        let routers = self.inventory.devices().iter().filter(|device| device.platform == "cli");
        self.inventory =
            Inventory::new(routers.map(|device| Device { site: None, ..device.clone() }).collect(), Vec::new());
        self
    }

    pub fn with_platform(mut self, row: &str, platform: &str) -> Self {
        let mut devices = self.inventory.devices().to_vec();
        devices.iter_mut().find(|device| device.name == row).unwrap().platform = platform.into();
        self.inventory = Inventory::new(devices, self.inventory.links().to_vec());
        self
    }

    pub fn set(&mut self, row: &str, operation: &str, reply: &str) -> &mut Self {
        self.replies.insert(format!("{row} {operation}"), vec![reply.to_owned()]);
        self
    }

    /// The reply to the next sample, and all after it.
    pub fn then(&mut self, row: &str, operation: &str, reply: &str) -> &mut Self {
        self.replies.entry(format!("{row} {operation}")).or_default().push(reply.to_owned());
        self
    }

    /// Changes a reply on every row of a node that has the text.
    pub fn edit(&mut self, node: &str, operation: &str, from: &str, to: &str) -> &mut Self {
        let keys = [format!("{node} {operation}"), format!("{node}-sh {operation}")];
        let replies = self.replies.iter_mut().filter(|(key, _)| keys.contains(key)).flat_map(|(_, replies)| replies);
        let changed =
            replies.filter(|reply| reply.contains(from)).map(|reply| *reply = reply.replace(from, to)).count();
        assert!(changed > 0, "{node} {operation} has no {from}");
        self
    }

    pub fn answers(&mut self, row: &str, ping: &str, received: u32) -> &mut Self {
        self.set(row, &format!("ping {ping}"), &format!("sent=50 received={received}"))
    }

    pub fn opens(&mut self, row: &str, address: &str, received: u32) -> &mut Self {
        self.set(row, &format!("connect {address}"), &format!("sent=10 received={received}"))
    }

    /// Rules that name no chain are in a forward chain.
    pub fn filters(&mut self, row: &str, rules: &[&str]) -> &mut Self {
        let line = |rule: &&str| {
            let is_placed = rule.contains("chain=") || rule.contains("members=");
            format!("family=inet {}{rule}\n", if is_placed { "" } else { "chain=transit hook=forward " })
        };
        self.set(row, "filters", &rules.iter().map(line).collect::<String>())
    }

    /// Takes away the route to the other site, and with it the answers to pings.
    pub fn withdraw(&mut self, router: &str) -> &mut Self {
        let learned = if router == "r1" { "prefix=10.2.0.0/24" } else { "prefix=10.1.0.0/24" };
        self.edit(router, "routes", learned, "prefix=192.0.2.0/24").answers("h1", "10.2.0.9", 0)
    }

    pub fn session_down(&mut self) -> &mut Self {
        self.edit("r1", "bgp", "established", "active").edit("r2", "bgp", "established", "active");
        self.withdraw("r1").withdraw("r2")
    }

    /// `what` is a row, or a row and an operation.
    pub fn fail(&mut self, what: &str, outcome: Outcome) -> &mut Self {
        self.failures.insert(what.to_owned(), outcome);
        self
    }

    pub fn cut_short(&mut self, what: &str) -> &mut Self {
        self.partial.insert(what.to_owned());
        self
    }

    /// Also checks that each observation stands in the reply that it cites.
    pub async fn diagnose(&self, question: &str) -> Diagnosis {
        self.asked.lock().unwrap().clear();
        self.connections.lock().unwrap().clear();
        let symptom = understand(question, &[], &self.inventory).unwrap();
        let diagnosis = diagnose_symptom(self, &symptom, question, &Settings::default()).await;
        let texts = self.texts.lock().unwrap();
        for observation in &diagnosis.observations {
            let quotes = match &observation.claim {
                Claim::Quoted(quote) | Claim::Row(quote) => vec![quote],
                Claim::Delta { before, after } => vec![before, after],
                Claim::Absent { evidence, subject } => {
                    assert!(evidence.iter().all(|id| !texts[id].split([' ', '=', '\n']).any(|word| word == subject)));
                    Vec::new()
                }
            };
            for quote in quotes {
                let text = &texts[&quote.evidence];
                let is_word = |part: &String| Term::new(part).is_some_and(|term| term.is_in(text));
                assert!(is_word(&quote.subject) && is_word(&quote.value), "{observation:?}");
                assert!(text.contains(&quote.quote) && quote.quote.contains(&quote.value), "{observation:?}");
                assert!(
                    text.lines().any(|line| line.contains(&quote.quote) && line.contains(&quote.subject)),
                    "{observation:?}"
                );
            }
        }
        assert!(diagnosis.suspects.iter().all(|suspect| !suspect.support.is_empty()));
        diagnosis
    }

    /// The causes as `node kind confidence`, or else the verdict.
    pub async fn finds(&self, question: &str) -> Vec<String> {
        let diagnosis = self.diagnose(question).await;
        let causes =
            diagnosis.suspects.iter().map(|cause| format!("{} {} {:?}", cause.node, cause.kind, cause.confidence));
        let causes: Vec<String> = causes.map(|cause| cause.to_lowercase()).collect();
        if causes.is_empty() { vec![format!("{:?}", diagnosis.verdict).to_lowercase()] } else { causes }
    }
}

fn row_of(line: &str, start: usize, operation: &str) -> Row {
    let kind = match operation {
        _ if let Some(rest) = line.strip_prefix("kind=") => rest.split(' ').next().unwrap(),
        "ping" | "connect" => "probe",
        "filters" if line.contains("members=") => "filter_set",
        "route_rules" => "route_rule",
        "bgp" => "bgp_peer",
        "ipsec" if line.contains("spi=") => "ipsec_association",
        "filters" => "filter_rule",
        other => other.trim_end_matches('s'),
    };
    let mut row = Row {
        kind: kind.into(),
        values: BTreeMap::new(),
        span: start..start + line.len(),
        value_spans: BTreeMap::new(),
    };
    let mut at = start;
    for word in line.split(' ') {
        if let Some((name, text)) = word.split_once('=') {
            let list = || Value::List(text.split(',').map(str::to_owned).collect());
            let text_or_list = if text.contains(',') { list() } else { text.into() };
            let value = text.parse().map(Value::Integer).or(text.parse().map(Value::Boolean)).unwrap_or(text_or_list);
            row.values.insert(name.into(), value);
            row.value_spans.insert(name.into(), at + name.len() + 1..at + word.len());
        }
        at += word.len() + 1;
    }
    row
}

#[async_trait]
impl Bench for Net {
    fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    fn has_source(&self, topic: Topic, _: Option<&str>) -> bool {
        topic == Topic::Logs && self.replies.keys().any(|key| key.ends_with(" logs"))
    }

    async fn query(&self, query: Query, reason: &str) -> Result<Arc<Collection>, Halt> {
        match query.device.filter(|_| self.has_source(query.about, None)) {
            Some(node) => self.collect(&node, &Operation::new("logs"), reason, Freshness::Reuse).await,
            None => Err(Halt::Stopped(format!("there is no source of {}", query.about))),
        }
    }

    async fn has_rows(&self, device: &str, operation: &str) -> bool {
        let operations = match self.inventory.get(device).unwrap().platform.as_str() {
            platform if platform.ends_with("cli") => CLI,
            "switch" => SWITCH,
            "router" if ["neighbors", "bgp"].contains(&operation) => return true,
            _ if self.has_services && SERVICES.split(' ').any(|known| known == operation) => return true,
            _ => SHELL,
        };
        operations.split(' ').any(|known| known == operation)
    }

    async fn collect(
        &self,
        device: &str,
        operation: &Operation,
        _: &str,
        _: Freshness,
    ) -> Result<Arc<Collection>, Halt> {
        let place = self.inventory.devices().iter().position(|row| row.name == device).unwrap();
        for _ in 0..if self.reversed { 10 - place } else { place } {
            tokio::task::yield_now().await;
        }
        let target = ["destination", "size"].iter().filter_map(|name| operation.arguments.get(*name));
        let key = target.fold(format!("{device} {}", operation.name), |key, value| format!("{key} {value}"));
        let sample = {
            let mut asked = self.asked.lock().unwrap();
            asked.push(key.clone());
            asked.iter().filter(|earlier| **earlier == key).count() - 1
        };
        if operation.name == "connect" {
            self.connections.lock().unwrap().push(operation.arguments["count"].clone());
        }
        let usual = match operation.name.as_str() {
            "ping" => "sent=50 received=50",
            "connect" => "sent=10 received=10",
            _ => "",
        };
        let failure = self.failures.get(device).or(self.failures.get(&key)).copied();
        let samples = self.replies.get(&key).and_then(|samples| samples.get(sample).or(samples.last()));
        let output = if failure.is_some() { "" } else { samples.map_or(usual, String::as_str) }.to_owned();

        // An id that does not depend on who answers first.
        let id = format!("{key} {sample}")
            .bytes()
            .fold(0_u64, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
        let evidence = EvidenceId(id);
        self.texts.lock().unwrap().insert(evidence, output.clone());
        let mut rows = Vec::new();
        let mut start = 0;
        for line in output.lines() {
            rows.push(CitedRow { evidence, row: row_of(line, start, &operation.name) });
            start += line.len() + 1;
        }
        let coverage = match failure {
            Some(outcome) => Coverage::Failed(outcome.to_string()),
            None if self.partial.contains(&key) => Coverage::Partial("some lines were not understood".into()),
            None => Coverage::Complete,
        };
        let (outcome, at) = (failure.unwrap_or(Outcome::Data), jiff::Timestamp::UNIX_EPOCH);
        let detail = (outcome == Outcome::Rejected).then(|| "not available: the feature is off".into());
        let check =
            Check { output, detail, ..Check::bare(device.into(), operation.to_string(), outcome, evidence, at) };
        Ok(Arc::new(Collection {
            device: device.into(),
            operation: operation.clone(),
            checks: vec![check],
            rows,
            coverage,
        }))
    }

    async fn pause(&self, _: Duration) {}
}
