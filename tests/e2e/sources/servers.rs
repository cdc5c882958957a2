//! A real SNMP agent, and an MCP server that is built with the official Python SDK.

use serde_json::json;

use super::{ask, expect, site};
use crate::support::servers::{Server, eventually};
use crate::support::{FAST, TestSite};

/// LLDP's tables are synthetic, by LLDP-MIB.
const AGENT: &str = "agentaddress udp:127.0.0.1:{port}\nsysName agent-one\nrocommunity c0mmunity-1 127.0.0.1\n\
    createUser noc SHA-256 auth-phrase-1 AES priv-phrase-1\nrouser noc priv\n\
    createUser plain SHA auth-phrase-1 AES-256 priv-phrase-1\nrouser plain priv\n\
    createUser cisco SHA auth-phrase-1 AES-256-C priv-phrase-1\nrouser cisco priv\n\
    override .1.0.8802.1.1.2.1.3.7.1.3.4 octet_str eth4\noverride .1.0.8802.1.1.2.1.4.1.1.7.0.4.1 octet_str \"Port 9\"\n\
    override .1.0.8802.1.1.2.1.4.1.1.9.0.4.1 octet_str sw9\n";

/// The port of a relay to the agent, which holds its first answer back until the second request has come.
async fn late_once(agent: u16) -> u16 {
    let bound = async || tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (front, back) = (bound().await, bound().await);
    let port = front.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (mut datagram, mut answers) = (vec![0; 65_536], Vec::new());
        for request in 0.. {
            let (length, client) = front.recv_from(&mut datagram).await.unwrap();
            back.send_to(&datagram[..length], ("127.0.0.1", agent)).await.unwrap();
            let length = back.recv(&mut datagram).await.unwrap();
            answers.push((datagram[..length].to_vec(), client));
            for (answer, client) in answers.extract_if(.., |_| request > 0) {
                front.send_to(&answer, client).await.unwrap();
            }
        }
    });
    port
}

#[tokio::test]
#[ignore = "needs snmpd"]
async fn snmp_answers_by_both_versions_and_stands_in_for_ssh_with_a_label() {
    let agent = Server::spawn(
        "snmpd",
        &[("conf", AGENT)],
        &["-f", "-C", "-c", "{dir}/conf", "-Le", "-I", "-smux", "--persistentDir={dir}"],
    );
    eventually("the agent runs", async || agent.output().contains("NET-SNMP version").then_some(())).await;
    let with = |account: &str, secret: &str| -> TestSite {
        let site = site(&format!("{FAST}[[sources.snmp]]\nport = {}\ntimeout = '2s'\n{account}\n", agent.port));
        site.write("secret", secret);
        site.write("privacy", "priv-phrase-1");
        site
    };
    let v2 = "community = { file = 'secret' }";
    let v3 = "username = 'noc'\nauth = 'sha256'\nauth_password = { file = 'secret' }\nprivacy_password = { file = 'privacy' }";
    let read = async |site: &TestSite, operation| ask(site, &["now", operation, "--source", "snmp"]).await;
    for site in [with(v2, "c0mmunity-1"), with(v3, "auth-phrase-1")] {
        expect(read(&site, "facts").await, "data", &["hostname=agent-one"]);
        expect(read(&site, "interfaces").await, "data", &["name=lo admin=up oper=up mtu=65536"]);
        expect(read(&site, "neighbors").await, "data", &["interface=eth4 remote_name=sw9", "Port 9"]);
        assert!(!expect(read(&site, "counters").await, "data", &["interface=lo rx_packets="]).contains("rise"));
        expect(read(&site, "counters").await, "data", &["rise interface=lo since="]);
        site.run(&["source", "check"]).await.expect(0);
    }
    for user in ["plain", "cisco"] {
        let account = v3.replace("'noc'", &format!("'{user}'")).replace("auth = 'sha256'", "privacy = 'aes256'");
        expect(read(&with(&account, "auth-phrase-1"), "facts").await, "data", &["hostname=agent-one"]);
    }
    let slow = with(v2, "c0mmunity-1");
    let settings = std::fs::read_to_string(slow.dir().join("site.toml")).unwrap();
    let relay = late_once(agent.port).await;
    slow.write("site.toml", settings.replace(&format!("port = {}", agent.port), &format!("port = {relay}")));
    expect(read(&slow, "facts").await, "data", &["hostname=agent-one"]);
    expect(read(&with(v2, "c0mmunity-2"), "facts").await, "timeout", &["wrong community"]);
    expect(read(&with(v3, "wrong-phrase-1"), "facts").await, "auth-failed", &[]);

    let site = with(v2, "c0mmunity-1");
    site.run(&["case", "open", "Is lo up on r1?"]).await.expect(0);
    let collect = json!({"devices": ["r1"], "operation": "interfaces", "reason": "x"}).to_string();
    assert!(site.run(&["case", "call", "case-1", "collect", &collect]).await.expect(0).stdout.contains("65536"));
    let record = site.run(&["evidence", "list", "--limit", "1", "--json"]).await.json().remove(0);
    assert!(record["notes"][0].as_str().unwrap().contains("fallback for SSH"), "{record}");
    site.run(&["stop"]).await.expect(0);
    expect(read(&site, "facts").await, "refused", &["halted"]);
}

#[tokio::test]
#[ignore = "needs the official MCP SDK for Python"]
async fn only_listed_and_pinned_tools_are_called_within_our_bounds() {
    let script = crate::support::script("mcp_server.py");
    let settings = |pins: &[(&str, &str)]| {
        let tool =
            |(name, schema): &(&str, &str)| format!("tools.{name} = {{ about = 'a test', schema = '{schema}' }}\n");
        format!(
            "[sources.mcp.desk]\ncommand = ['python3', {script:?}]\nmax_reply_size = '10 kB'\n{}",
            pins.iter().map(tool).collect::<String>()
        )
    };
    let site = site(&settings(&[("tickets", "an older one"), ("flood", ""), ("hang", "")]));
    let checked = site.run(&["source", "check", "--json"]).await.expect(1).column("detail").concat();
    let digests: Vec<&str> = checked.split("set schema = \"").skip(1).map(|rest| &rest[..64]).collect();
    expect(ask(&site, &["tool", "desk.tickets", "device=r1"]).await, "refused", &["has changed"]);

    let pinned = settings(&[("flood", digests[0]), ("hang", digests[1]), ("tickets", digests[2])]);
    site.configure(&pinned);
    let answer = expect(ask(&site, &["tool", "desk.tickets", "device=r1", "days=3"]).await, "data", &["r1 in 3 days"]);
    assert!(!answer.contains("s3cr3t") && answer.contains("NOC_PASSWORD unset"), "{answer}");
    expect(ask(&site, &["tool", "desk.tickets", "device=r1", "days=many"]).await, "refused", &["do not fit"]);
    expect(ask(&site, &["tool", "desk.close_all"]).await, "refused", &["lists no tool"]);
    expect(ask(&site, &["tool", "desk.flood"]).await, "truncated", &["max_reply_size"]);
    site.configure(&format!("{pinned}timeout = '5s'\n"));
    expect(ask(&site, &["tool", "desk.hang"]).await, "timeout", &[]);
}
