//! A live lab with a site of its own.

use serde_json::Value;
use tokio::process::Child;

use super::servers::Server;
use super::service::first_line;
use super::{Ran, TestSite};

pub struct Live {
    pub site: TestSite,
    devices: Vec<Value>,
    links: Vec<Value>,
    /// The lab, and what follows the logs of its nodes.
    processes: Vec<Child>,
}

/// Two labs at once starve each other's routing daemons on a small machine.
pub static ONE_LAB: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

impl Live {
    pub async fn up(scenario: &str) -> Self {
        Self::up_with(scenario, &[]).await
    }

    pub async fn up_with(scenario: &str, options: &[&str]) -> Self {
        let site = TestSite::unpinned("name,host,platform\n", "");
        let mut lab = site.command(&[&["lab", "up", scenario, "--seed", "5"], options].concat()).spawn().unwrap();
        if !first_line(&mut lab).await.starts_with("ready") {
            panic!("{}", Ran::ended(lab).await.stderr);
        }
        let devices = site.run(&["device", "list", "--json"]).await.expect(0).json();
        let links = site.run(&["device", "list", "--links", "--json"]).await.expect(0).json();
        Self { site, devices, links, processes: vec![lab] }
    }

    pub fn edit(&self, change: impl FnOnce(String) -> String) {
        self.site.write("site.toml", change(std::fs::read_to_string(self.site.dir().join("site.toml")).unwrap()));
    }

    /// The nodes of a site that have a role.
    pub fn nodes(&self, site: &str, role: &str) -> Vec<&str> {
        let own = self.devices.iter().filter(|it| it["site"] == site && it["role"] == role && it["name"] == it["node"]);
        own.map(|it| it["name"].as_str().unwrap()).collect()
    }

    /// The interface of `near` that leads to `far`.
    pub fn port(&self, near: &str, far: &str) -> Option<&str> {
        let mut ends = self.links.iter().flat_map(|link| [(&link["a"], &link["b"]), (&link["b"], &link["a"])]);
        ends.find(|(a, b)| a["device"] == near && b["device"] == far).and_then(|(a, _)| a["interface"].as_str())
    }

    /// The edge router of site C, the core router beside it, and that one's port towards it.
    pub fn last_link(&self) -> (&str, &str, &str) {
        let edge = self.nodes("C", "edge")[0];
        self.nodes("B", "core").into_iter().find_map(|core| Some((edge, core, self.port(core, edge)?))).unwrap()
    }

    pub async fn exec(&self, node: &str, script: &str) -> Ran {
        self.site.run(&["lab", "exec", node, "--", "sh", "-c", script]).await
    }

    pub async fn host_address(&self, site: &str) -> String {
        let script = "ip -4 -o address show scope global | awk '{print $4}' | cut -d/ -f1";
        self.exec(self.nodes(site, "host")[0], script).await.expect(0).stdout.trim().to_owned()
    }

    /// Whether real packets pass from site A to site C.
    pub async fn passes(&self) -> bool {
        let ping = format!("ping -c 2 -i 0.2 -W 1 {}", self.host_address("C").await);
        self.exec(self.nodes("A", "host")[0], &ping).await.code == Some(0)
    }

    /// Runs a script on a node until the lab ends. The process has printed a first line.
    pub async fn keep_running(&mut self, node: &str, script: &str) -> &mut Child {
        let mut process =
            self.site.command(&["lab", "exec", node, "--", "sh", "-c", &format!("echo; {script}")]).spawn().unwrap();
        first_line(&mut process).await;
        self.processes.push_mut(process)
    }

    /// A Prometheus that scrapes a node each second, through a node exporter that reads that node's /sys.
    pub async fn monitor(&mut self, node: &str, more: &str, files: &[(&str, &str)]) -> [Server; 2] {
        // The lab runs the command, not our child, so it is found by an argument that no other process has.
        let seconds = format!("600.{}", fastrand::u64(..));
        self.keep_running(node, &format!("exec sleep {seconds}")).await;
        let is_it = |pid: &String| {
            std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it == format!("sleep\0{seconds}\0").as_bytes())
        };
        let find =
            async || std::fs::read_dir("/proc").ok()?.flatten().flat_map(|it| it.file_name().into_string()).find(is_it);
        let pid = super::servers::eventually("the command runs", find).await;
        let exporter = Server::node_exporter(format!("/proc/{pid}/root/sys").as_ref()).await;
        let config = format!(
            "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\n{more}\nscrape_configs:\n- job_name: node\n  \
             static_configs: [{{targets: ['127.0.0.1:{}'], labels: {{instance: '{node}:9100'}}}}]\n",
            exporter.port
        );
        let prometheus = Server::prometheus(&config, files).await;
        let is_scraped =
            async || prometheus.get("/api/v1/query?query=node_network_up").await.filter(|it| it.contains(node));
        super::servers::eventually("the node is scraped", is_scraped).await;
        [prometheus, exporter]
    }
}
