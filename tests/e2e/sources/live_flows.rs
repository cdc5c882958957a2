//! Flow records that pmacct makes on the routers of the live lab, and a trap from one of them.

use jiff::Timestamp;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::UdpSocket;

use super::live::{investigate, quotes};
use super::traps::{LINK_DOWN, notify, receiver};
use crate::support::live::{Live, ONE_LAB};
use crate::support::servers::{eventually, free_port, within_patience};

/// Exports what comes in by one interface. A node has no way to this machine, so its IPFIX leaves by a pipe.
async fn export(lab: &mut Live, (node, interface): (&str, &str), from: &str, port: u16) {
    let script = format!(
        "printf '%s\\n' 'pcap_interface: {interface}' 'pcap_direction: in' 'pcap_ifindex: sys' 'plugins: nfprobe' \
         'plugin_buffer_size: 1' 'nfprobe_receiver: 127.0.0.1:4739' 'nfprobe_version: 10' 'nfprobe_timeouts: maxlife=1:expint=1:icmp=2' \
         'aggregate: src_host,dst_host,src_port,dst_port,proto,in_iface,out_iface' > /run/pmacct.conf; \
         (sleep 1; exec pmacctd -f /run/pmacct.conf >&2) & exec socat -u UDP-RECV:4739,bind=127.0.0.1 -"
    );
    let mut pipe = lab.keep_running(node, &script).await.stdout.take().unwrap();
    let socket = UdpSocket::bind((from, 0)).await.unwrap();
    tokio::spawn(async move {
        while let Ok(start) = pipe.read_u32().await {
            let mut message = start.to_be_bytes().to_vec();
            message.resize(start as u16 as usize, 0);
            pipe.read_exact(&mut message[4..]).await.unwrap();
            socket.send_to(&message, ("127.0.0.1", port)).await.unwrap();
        }
    });
}

async fn shows(lab: &Live, node: &str, query: &[&str], is_it: impl Fn(&str) -> bool) {
    let asked = [&["source", "query", "flows", "--device", node], query].concat();
    let shown = within_patience(async || is_it(&lab.site.run(&asked).await.stdout).then_some(())).await;
    assert!(shown.is_some(), "{:?}", lab.site.run(&asked).await);
}

fn summary(report: &Value) -> &str {
    report["causes"][0]["summary"].as_str().unwrap_or_else(|| panic!("{report}"))
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH, user namespaces, pmacct, socat and net-snmp's tools"]
async fn flows_date_a_loss_and_explain_a_full_link_and_a_trap_opens_a_case() {
    let (_turn, mut lab, [flows, traps]) =
        (ONE_LAB.lock().await, Live::up("wan-healthy").await, [free_port(), free_port()]);
    let [far, core, port] = <[&str; 3]>::from(lab.last_link()).map(str::to_owned);
    let [host, near] = ["host", "edge"].map(|role| lab.nodes("A", role)[0].to_owned());
    let (source, target) = (lab.host_address("A").await, lab.host_address("C").await);
    let senders = format!("senders = {{ '127.0.1.1' = '{near}', '127.0.1.2' = '{far}', '127.0.1.3' = '{core}' }}");
    let receiver = receiver(&lab.site, traps, &format!("{senders}\nalerts = ['link']"));
    lab.edit(|it| {
        format!("{it}\n[sources.flows]\nudp = '127.0.0.1:{flows}'\nactive_timeout = '8s'\n{senders}\n{receiver}")
    });
    let (token, service) = (lab.site.token("viewer").await, lab.site.serve().await);
    for (node, before, from) in [(&near, &host, "127.0.1.1"), (&far, &core, "127.0.1.2")] {
        let interface = lab.port(node, before).unwrap().to_owned();
        export(&mut lab, (node, &interface), from, flows).await;
    }
    lab.keep_running(&host, &format!("exec ping -q -i 0.2 -w 600 {target}")).await;
    let (seen, between) = (
        ["seen", &format!("source={source}"), &format!("destination={target}")],
        format!("{host} cannot reach {target}"),
    );
    shows(&lab, &far, &seen, |said| said.contains(" traffic ")).await;

    let before = Timestamp::now().as_second();
    lab.exec(&core, &format!("iptables -I FORWARD -s {source} -d {target} -j DROP")).await.expect(0);
    let during = before - 4..=Timestamp::now().as_second() + 4;
    shows(&lab, &far, &seen, |said| said.contains("resumed=no exporter=heard")).await;
    tokio::time::sleep(std::time::Duration::from_secs(8)).await;
    let report = investigate(&lab, &between, &[]).await;
    let stopped = |report: &Value| {
        let (_, rest) =
            summary(report).split_once(&format!("stopped reaching {far} at ")).unwrap_or_else(|| panic!("{report}"));
        assert!(
            rest.contains(&format!("still reached {near}")) && quotes(report, Some("flows")).len() == 2,
            "{report}"
        );
        rest[..20].parse::<Timestamp>().unwrap().as_second()
    };
    assert!(report["causes"][0]["device"] == core && during.contains(&stopped(&report)), "{during:?}: {report}");

    let ticket = lab.site.run(&["case", "report", "case-1"]).await.expect(0).stdout;
    let at = Timestamp::from_second(stopped(&report)).unwrap().strftime("%H:%M:%S").to_string();
    assert!(ticket.lines().any(|line| line.contains("Since:") && line.contains(&at)), "{ticket}");
    let crossed = investigate(&lab, &format!("Did traffic from {source} to {target} cross {far}?"), &[]).await;
    assert!(
        crossed["verdict"] == "answered" && crossed["answer"].to_string().contains("none of this traffic after 20"),
        "{crossed}"
    );
    let talkers = investigate(&lab, &format!("Who is using the bandwidth on {near}?"), &[]).await;
    assert!(
        talkers["answer"].to_string().contains(&format!("the top talker is {source} to {target}, ICMP")),
        "{talkers}"
    );

    // Once it is mended, only the flow records know.
    lab.exec(&core, "iptables -D FORWARD 1").await.expect(0);
    shows(&lab, &far, &seen, |said| said.contains("resumed=yes")).await;
    let report = investigate(&lab, &format!("{host} could not reach {target} for a while"), &["--since", "10m"]).await;
    assert!(during.contains(&stopped(&report)) && summary(&report).contains("It came back at"), "{report}");

    lab.exec(&core, &format!("tc qdisc add dev {port} root tbf rate 20mbit burst 30000 latency 20ms")).await.expect(0);
    let sink = lab.nodes("C", "host")[0].to_owned();
    lab.keep_running(&sink, "exec socat -u TCP-LISTEN:5201 /dev/null").await;
    lab.keep_running(&host, &format!("exec timeout 100 socat -u /dev/zero TCP:{target}:5201,retry=20")).await;
    shows(&lab, &far, &["top"], |said| said.contains("port=5201 percent=100")).await;
    for (question, is_a_link) in
        [(format!("What is filling {port} on {core}?"), true), (format!("It is slow from {host} to {target}"), false)]
    {
        let report = investigate(&lab, &question, &[]).await;
        assert!(!is_a_link || report["causes"][0]["kind"] == "link-full", "{report}");
        assert!(
            summary(&report).contains(&format!("the top talker is {source} to {target}, TCP port 5201")),
            "{report}"
        );
        assert!(report["causes"][0]["device"] == core && !quotes(&report, Some("flows")).is_empty(), "{report}");
    }

    let index =
        lab.exec(&core, &format!("ip link set {port} down; cat /sys/class/net/{port}/ifindex")).await.expect(0).stdout;
    let trap = format!("1 {LINK_DOWN} 1.3.6.1.2.1.2.2.1.1.{0} i {0}", index.trim());
    assert!(notify(&lab.site, "snmpinform -v2c -c c0mmunity --clientaddr=127.0.1.3", traps, &trap).await);
    let opened = async || service.items("/api/v1/alerts", &token).await.first()?["case"].as_str().map(str::to_owned);
    let report = service.report(&eventually("the trap opens a case", opened).await, &token).await;
    assert!(report["causes"][0]["kind"] == "interface-shutdown" && report["causes"][0]["device"] == core, "{report}");
    assert!(quotes(&report, Some("traps")).concat().contains("linkDown"), "{report}");
}
