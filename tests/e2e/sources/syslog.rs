//! The syslog receiver, with real senders and with bad ones.

use tokio::process::Command;

use super::{ask, expect};
use crate::support::TestSite;
use crate::support::servers::{Server, eventually, free_port, send};

async fn arrives(site: &TestSite, term: &str) -> String {
    eventually(term, async || Some(ask(site, &["logs", term]).await).filter(|(outcome, _)| outcome == "data")).await.1
}

#[tokio::test]
#[ignore = "needs logger and rsyslog"]
async fn logger_and_rsyslog_are_heard_over_udp_tcp_and_tls() {
    let ([port, tls], made) =
        ([free_port(), free_port()], rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let listening = format!("udp = '127.0.0.1:{port}'\ntcp = '127.0.0.1:{port}'\ntls = '127.0.0.1:{tls}'");
    let site = super::site(&format!("[sources.syslog]\n{listening}\ncertificate = 'cert.pem'\nkey = 'key.pem'\n"));
    site.write("cert.pem", made.cert.pem());
    site.write("key.pem", made.signing_key.serialize_pem());
    let _service = site.serve().await;
    let logger = async |port: u16, options: &str, message: &str| {
        let mut command = Command::new("logger");
        command.args(["-n", "127.0.0.1", "-P", &port.to_string(), "-t", "test"]).args(options.split(' ')).arg(message);
        command.output().await.unwrap().status.success().then_some(())
    };
    for (options, word) in [
        ("-d --rfc3164", "alpha"),
        ("-d --rfc5424", "bravo"),
        ("-T --rfc3164", "charlie"),
        ("-T --octet-count", "delta"),
    ] {
        logger(port, options, &format!("said {word}")).await.unwrap();
        assert!(arrives(&site, word).await.contains(&format!("test: said {word}")));
    }
    let forward = format!(
        "global(defaultNetstreamDriverCAFile=\"{{dir}}/ca.pem\")\nmodule(load=\"imtcp\")\n\
         input(type=\"imtcp\" address=\"127.0.0.1\" port=\"{{port}}\")\n\
         action(type=\"omfwd\" target=\"127.0.0.1\" port=\"{tls}\" protocol=\"tcp\" TCP_Framing=\"octet-counted\" \
         StreamDriver=\"gtls\" StreamDriverMode=\"1\" StreamDriverAuthMode=\"x509/certvalid\")\n"
    );
    let rsyslog = Server::spawn(
        "rsyslogd",
        &[("conf", &forward), ("ca.pem", &made.cert.pem())],
        &["-n", "-f", "{dir}/conf", "-i", "{dir}/pid"],
    );
    eventually("rsyslog listens", async || logger(rsyslog.port, "-T", "said echo").await).await;
    arrives(&site, "echo").await;
    site.run(&["source", "check"]).await.expect(0);
}

#[tokio::test]
async fn like_lines_are_grouped_secrets_go_and_bad_lines_are_gaps() {
    let port = free_port();
    let inventory = "name,host,port,platform\nr1,127.0.0.1,1,cisco_ios\nr2,127.0.0.2,1,cisco_ios\n";
    let site = TestSite::unpinned(inventory, &format!("[sources.syslog]\ntcp = '127.0.0.1:{port}'\n"));
    let first = site.run(&["source", "query", "logs", "--device", "r1", "--source", "syslog"]).await.expect(1);
    assert!(first.stdout.contains("was not receiving"), "{first:?}");
    let service = site.serve().await;
    let flaps = (0..1000).map(|n| {
        format!("<187>{n}: *Mar  1 00:01:02: %LINK-3-UPDOWN: Interface GigabitEthernet0/1, changed state to down\n")
    });
    let others = format!(
        "<999>malformed\n<13>{}\n<13>Dec  5 12:00:00 r2 app: forged\n\
         <189>9: %PARSER-5-CFGLOG_LOGGEDCMD: User:noc logged command:snmp-server community s3cr3t-c0mm RO\n",
        "x".repeat(20_000)
    );
    send(port, (flaps.collect::<String>() + &others).as_bytes()).await;
    assert!(!arrives(&site, "snmp-server").await.contains("s3cr3t"));
    service.terminate().await;
    let stored = std::fs::read_dir(site.dir().join("state/syslog"))
        .unwrap()
        .map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap());
    assert!(!stored.collect::<String>().contains("s3cr3t"));

    let words = ["count=1000", "clock-never-set", "dropped as malformed", "oversized", "nothing was being received"];
    expect(ask(&site, &["logs", "gi0/1"]).await, "data", &words);
    let forged = site.run(&["source", "query", "logs", "--device", "r2", "--source", "syslog"]).await.expect(1).stdout;
    assert!(forged.contains("dropped as forged") && !forged.contains("app: forged"), "{forged}");
}

#[tokio::test]
async fn a_relayed_line_is_its_devices_or_a_gap() {
    let port = free_port();
    let settings = format!("[sources.syslog]\ntcp = '127.0.0.1:{port}'\nrelays = ['127.0.0.1']\n");
    let site = TestSite::unpinned("name,host,platform\nr1,127.0.0.9,huawei_vrp\n", &settings);
    let _service = site.serve().await;
    let lines = "<188>no name in this one\n\
        <188>2026-3-9 07:00:01.5.1 r1 %%01IFNET/4/IF_STATE(l)[1]:Interface GE0/0/1 has turned into UP state.\n\
        <188>Mar  9 07:00:02 2026 r1 %%10IFNET/3/PHY_UPDOWN: GE1/0/2 link status is up.\n\
        <188>date=2026-03-09 time=07:00:03 devname=\"r1\" msg=\"Interface port3 was turned up\"\n";
    send(port, lines.as_bytes()).await;
    arrives(&site, "port3").await;
    expect(ask(&site, &["logs", "up"]).await, "data", &["GE0/0/1", "GE1/0/2", "1 line from 127.0.0.1 dropped"]);
}
