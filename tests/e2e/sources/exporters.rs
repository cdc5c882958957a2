//! pmacct and Open vSwitch as exporters, with nfdump as a second opinion.

use std::collections::BTreeMap;

use tokio::net::UdpSocket;
use tokio::process::Command;

use super::flows::collector;
use super::{ask, once_it_shows};
use crate::support::servers::{Server, eventually, within_patience};

/// The last byte of the source's address, the destination's port, the packets, and the length of each.
const TRAFFIC: [(u8, u16, u32, u16); 3] = [(1, 5201, 60, 1000), (2, 53, 25, 100), (3, 123, 5, 76)];

const FILLER: u8 = 200;

fn frame(host: u8, port: u16, length: u16) -> Vec<u8> {
    let header = [
        [0x45, 0],
        length.to_be_bytes(),
        [0, 0],
        [0x40, 0],
        [64, 17],
        [0, 0],
        [192, 0],
        [2, host],
        [198, 51],
        [100, 1],
    ];
    let udp = [40_000, port, length - 20, 0].map(u16::to_be_bytes);
    let mut frame = [&[2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 8, 0][..], &header.concat(), &udp.concat()].concat();
    frame.resize(14 + usize::from(length), 0);
    frame
}

fn frames() -> impl Iterator<Item = Vec<u8>> {
    TRAFFIC.into_iter().flat_map(|(host, port, packets, length)| (0..packets).map(move |_| frame(host, port, length)))
}

fn capture() -> Vec<u8> {
    let now = jiff::Timestamp::now().as_second() as u32;
    let packet = |frame: Vec<u8>| {
        [[now, 0, frame.len() as u32, frame.len() as u32].map(u32::to_le_bytes).concat(), frame].concat()
    };
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 1].map(u32::to_le_bytes).concat();
    // pmacct holds its last samples until a datagram is full.
    let filler = std::iter::repeat_n(frame(FILLER, 9, 28), 30);
    header.into_iter().chain(frames().chain(filler).flat_map(packet)).collect()
}

/// A port whose datagrams go on to each of these.
async fn tee(ports: [u16; 2]) -> u16 {
    let (socket, mut datagram) = (UdpSocket::bind("127.0.0.1:0").await.unwrap(), vec![0; 65_535]);
    let port = socket.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok(length) = socket.recv(&mut datagram).await {
            for port in ports {
                socket.send_to(&datagram[..length], ("127.0.0.1", port)).await.unwrap();
            }
        }
    });
    port
}

fn bytes_by_source(answer: &str) -> BTreeMap<String, u64> {
    let value = |line: &str, name: &str| Some(line.split(' ').find_map(|word| word.strip_prefix(name))?.to_owned());
    answer.lines().filter_map(|line| Some((value(line, "source=")?, value(line, "bytes=")?.parse().ok()?))).collect()
}

async fn by_nfdump(collector: &mut Server) -> BTreeMap<String, u64> {
    collector.terminate().await;
    let mut nfdump = Command::new("nfdump");
    let said = nfdump
        .args(["-q", "-N", "-A", "srcip", "-o", "fmt:%sa %byt", "-R"])
        .arg(collector.dir())
        .output()
        .await
        .unwrap();
    let row = |line: &str| {
        line.trim().split_once(' ').and_then(|(source, bytes)| Some((source.into(), bytes.trim().parse().ok()?)))
    };
    String::from_utf8(said.stdout).unwrap().lines().filter_map(row).collect()
}

#[tokio::test]
#[ignore = "needs pmacct and nfdump"]
async fn what_pmacct_exports_adds_up_as_it_does_for_nfdump() {
    let exported = async |(daemon, settings): (&str, &str)| {
        let (site, port) = collector("");
        let mut other = Server::spawn(daemon, &[], &["-b", "127.0.0.1", "-p", "{port}", "-w", "{dir}"]).bound().await;
        let (_service, both) = (site.serve().await, tee([other.port, port]).await);
        let config = format!(
            "pcap_savefile: {}\npcap_savefile_delay: 2\nplugin_buffer_size: 1\n\
             nfprobe_receiver: 127.0.0.1:{both}\nsfprobe_receiver: 127.0.0.1:{both}\n{settings}\n",
            site.write("traffic.pcap", capture()).display()
        );
        let mut pmacct = Server::spawn("pmacctd", &[("config", &config)], &["-f", "{dir}/config"]);
        let words = once_it_shows(&site, &["flows", "top", "source=192.0.2.0/25"], " packets=90 ").await;
        pmacct.terminate().await;
        let (ours, mut theirs) = (bytes_by_source(&words), by_nfdump(&mut other).await);
        theirs.remove(&format!("192.0.2.{FILLER}"));
        assert!(ours == theirs && ours.len() == 3, "{settings}: {words}\n{theirs:?}");
        let first = words.lines().nth(1).unwrap();
        assert!(
            first.contains("source=192.0.2.1 destination=198.51.100.1 protocol=udp port=5201 percent=95"),
            "{words}"
        );
        assert!(!words.contains("flow packet") && !words.contains("restart"), "{settings}: {words}");
    };
    let netflow = |version| {
        format!(
            "plugins: nfprobe\nnfprobe_version: {version}\nnfprobe_timeouts: maxlife=1:udp=1:expint=1\naggregate: src_host,dst_host,src_port,dst_port,proto"
        )
    };
    let [five, nine, ten] = [5, 9, 10].map(netflow);
    let kinds =
        [("nfcapd", &*five), ("nfcapd", &nine), ("nfcapd", &ten), ("sfcapd", "plugins: sfprobe\nsampling_rate: 1")];
    futures::future::join_all(kinds.map(exported)).await;
}

#[tokio::test]
#[ignore = "needs Open vSwitch"]
async fn what_open_vswitch_exports_is_read_by_each_protocol() {
    let exported = async |(table, settings): (&str, &str)| {
        let (site, port) = collector("");
        let (_service, dir) = (site.serve().await, site.dir());
        let tool = |words: &str| {
            let mut command = Command::new("sh");
            command.arg("-c").arg(format!("exec {words}")).current_dir(dir).kill_on_drop(true);
            command.envs(["OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR"].map(|name| (name, dir)));
            command
        };
        let run = async |words: &str| tool(words).output().await.unwrap().status.success().then_some(());
        run("ovsdb-tool create").await.unwrap();
        let _database = tool("ovsdb-server -vconsole:off --remote=punix:db.sock").spawn().unwrap();
        eventually("the database answers", async || run("ovs-vsctl --no-wait init").await).await;
        let _switch = tool(
            "ovs-vswitchd -vconsole:off --enable-dummy=override --disable-system --disable-system-route --pidfile",
        )
        .spawn()
        .unwrap();
        let ports = [1, 2]
            .map(|it| format!("-- add-port b p{it} -- set interface p{it} type=dummy options:ifindex=10{it}"))
            .join(" ");
        let export =
            format!("-- --id=@e create {table} 'targets=\"127.0.0.1:{port}\"' {settings} -- set bridge b {table}=@e");
        run(&format!("ovs-vsctl add-br b {ports} {export}")).await.unwrap();
        run("ovs-ofctl add-flow b in_port=p1,actions=output:p2").await.unwrap();
        for frame in frames() {
            run(&format!("ovs-appctl netdev-dummy/receive p1 {}", hex::encode(frame))).await.unwrap();
        }
        let has_all = async || {
            run("ovs-appctl revalidator/purge").await;
            Some(ask(&site, &["flows", "top"]).await.1).filter(|words| words.contains(" packets=90 "))
        };
        let Some(words) = within_patience(has_all).await else {
            panic!("{table}: {:?}", ask(&site, &["flows", "top"]).await)
        };
        assert!(
            words.lines().nth(1).unwrap().contains("source=192.0.2.1 destination=198.51.100.1 protocol=udp port=5201"),
            "{words}"
        );
        assert!(!words.contains("flow packet") && !words.contains("restart"), "{table}: {words}");
        if table != "netflow" {
            once_it_shows(&site, &["flows", "top", "interface=p1"], "interface=p1 direction=in source=192.0.2.1").await;
        }
    };
    let kinds =
        [("sflow", "agent=127.0.0.1 sampling=1 polling=1"), ("netflow", "active_timeout=1"), ("ipfix", "sampling=1")];
    futures::future::join_all(kinds.map(exported)).await;
}
