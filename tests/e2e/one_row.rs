//! A router whose one inventory row reaches both its shell and vtysh. The simulated replies are synthetic.

use linesman_sim::{Answer, Device, Running};
use serde_json::{Value, json};

use crate::support::{FAST, TestSite};

const BGP: &str = "show bgp vrf all neighbors json";
const PEERS: &str = r#"{"default":{"vrfId":0,"vrfName":"default","192.0.2.2":{"remoteAs":65002,"localAs":65001,"bgpState":"Established"}}}"#;
const ADDRESSES: &str =
    r#"[{"ifname":"swp1","flags":["UP","LOWER_UP"],"mtu":1500,"addr_info":[{"local":"192.0.2.1","prefixlen":30}]}]"#;
const NOT_IN_GROUP: &str =
    "Exiting: failed to connect to any daemons.\nHint: if this seems wrong, try running me as a privileged user!";

/// `way` is the only one that starts vtysh. It warns before each reply.
async fn router(way: &'static str) -> Running {
    let answer = move |line: &str| {
        let warning = "% Can't open configuration file /etc/frr/vtysh.conf due to 'No such file or directory'.";
        Answer::text(match line.strip_prefix(way).map(|quoted| quoted.trim_matches([' ', '\''])) {
            Some(BGP) => format!("{warning}\n{PEERS}"),
            Some("show version") => format!("{warning}\nFRRouting 10.3 (r1) on Linux(6.1.0).\nCopyright 1996-2005"),
            Some(command) => format!("% Unknown command: {command}"),
            None if line.starts_with("vtysh") => NOT_IN_GROUP.to_owned(),
            None if line.starts_with("sudo") => "sudo: a password is required".to_owned(),
            None if line == "uname -a" => "Linux r1 6.1.0-18-amd64 #1 SMP Debian x86_64 GNU/Linux".to_owned(),
            None if line.ends_with("address show") => ADDRESSES.to_owned(),
            None => format!("-bash: {}: command not found", line.split(' ').next().unwrap()),
        })
    };
    Device::new("ops@r1:~$", answer).start().await.unwrap()
}

async fn site(platform: &str, router: &Running, settings: &str) -> TestSite {
    TestSite::of(&[("r1", platform, router)], &format!("{FAST}{settings}")).await
}

async fn neighbors(site: &TestSite) -> Vec<Value> {
    let rows = site.run(&["collect", "bgp", "r1", "--json"]).await.expect(0).json();
    rows.iter().map(|row| row["values"]["neighbor"].clone()).collect()
}

#[tokio::test]
async fn only_a_name_that_promises_frr_implies_a_row_and_only_where_there_is_none() {
    let rows = "name,host,platform,node\nhost,192.0.2.1,debian,\nleaf,192.0.2.2,Cumulus Linux,\nleaf-frr,192.0.2.3,ios,\n\
                tor,192.0.2.4,sonic,\nold,192.0.2.5,frr,\nold-shell,192.0.2.5,cumulus,old\n";
    let site = TestSite::unpinned(rows, "");
    let listed = site.run(&["device", "list", "--json"]).await.expect(0);
    assert_eq!(listed.column("name"), ["host", "leaf", "leaf-frr-2", "leaf-frr", "tor", "tor-frr", "old", "old-shell"]);
    assert_eq!(listed.column("platform"), ["linux", "linux", "frr", "cisco_ios", "linux", "frr", "frr", "linux"]);
    assert_eq!(listed.column("through"), ["", "", "leaf", "", "", "tor", "", ""]);

    let hosts = site.write("hosts", "new ansible_host=192.0.2.6 ansible_network_os=sonic\n");
    for result in ["added", "unchanged"] {
        let import = ["device", "import", hosts.to_str().unwrap(), "--from", "ansible", "--json"];
        assert_eq!(site.run(&import).await.expect(0).column("result"), [result]);
    }
    assert_eq!(site.run(&["device", "list", "new", "--json"]).await.column("name"), ["new", "new-frr"]);
}

#[tokio::test]
async fn run_sends_a_command_to_the_command_line_that_has_it_and_records_it_as_sent() {
    let router = router("vtysh -c").await;
    let site = site("cumulus", &router, "").await;
    let ran = site.run(&["run", "r1", "uname -a", BGP, "show version", "--json"]).await.expect(0);
    let sent = ["uname -a", &format!("vtysh -c '{BGP}'"), "show version", "vtysh -c 'show version'"];
    assert_eq!(router.log().commands(), sent);
    assert_eq!(ran.column("sent"), [sent[0], sent[1], sent[3]]);
    assert_eq!(ran.column("device"), ["r1", "r1-frr", "r1-frr"]);
    assert_eq!(ran.column("output")[1], PEERS);

    let refused = site.run(&["run", "r1-frr", "configure terminal", "show version' -c 'write", "--json"]).await;
    assert_eq!(refused.expect(1).column("outcome"), ["refused", "refused"]);
    assert_eq!(router.log().commands().len(), sent.len());
}

#[tokio::test]
async fn sudo_is_tried_when_vtysh_is_out_of_reach_and_then_remembered() {
    let router = router("sudo -n vtysh -c").await;
    let site = site("sonic", &router, "").await;
    site.run(&["run", "r1-frr", "show version", BGP]).await.expect(0);
    let sent = ["vtysh -c 'show version'", "sudo -n vtysh -c 'show version'", &format!("sudo -n vtysh -c '{BGP}'")];
    assert_eq!(router.log().commands(), sent);
    assert_eq!(neighbors(&site).await, ["192.0.2.2"]);
    assert_eq!(site.run(&["device", "check", "r1", "--json"]).await.expect(0).json().len(), 2);
}

#[tokio::test]
async fn what_a_site_denies_either_platform_is_not_sent() {
    for (platform, family, sent) in [("linux", "sudo", 1), ("cumulus", "show bgp", 0), ("frr", "show bgp", 0)] {
        let router = router("sudo -n vtysh -c").await;
        let deny = format!("[[policy.deny]]\nplatform = '{platform}'\nfamilies = ['{family}']\nreason = 'Not here'\n");
        site("cumulus", &router, &deny).await.run(&["collect", "bgp", "r1"]).await.expect(1);
        assert_eq!(router.log().commands().len(), sent, "{platform} {family}");
    }
}

#[tokio::test]
async fn an_account_that_may_not_run_vtysh_leaves_a_gap() {
    let router = router("no way").await;
    let site = site("linux_frr", &router, "").await;
    assert!(site.run(&["collect", "bgp", "r1"]).await.expect(1).stderr.contains("group frrvty"));
    assert!(site.run(&["device", "check", "r1"]).await.expect(1).stdout.contains("group frrvty"));
    let report = site.run(&["investigate", "Is BGP healthy on r1?", "--json"]).await.json().remove(0);
    assert_eq!(report["verdict"], "unresolved", "{report}");
    assert!(report["gaps"].to_string().contains("bgp"), "{report}");

    let file = site.dir().join("saved.jsonl");
    site.run(&["capture", "r1", "-o", file.to_str().unwrap()]).await.expect(1);
    assert!(!std::fs::read_to_string(file).unwrap().contains(BGP));
}

#[tokio::test]
async fn a_host_is_never_asked_for_vtysh_and_a_router_in_a_shell_is_told_what_to_write() {
    let router = router("vtysh -c").await;
    site("linux", &router, "").await.run(&["investigate", "Is BGP healthy on r1?"]).await;
    let sent = router.log().commands();
    assert!(!sent.is_empty() && sent.iter().all(|line| !line.contains("vtysh")), "{sent:?}");

    let checked = site("frr", &router, "").await.run(&["device", "check", "r1"]).await.expect(1);
    assert!(checked.stdout.contains("write `linux_frr`"), "{}", checked.stdout);
}

#[tokio::test]
async fn a_capture_of_a_shell_gives_the_rows_of_what_was_quoted_in_it() {
    let uname = "Linux r1 6.1.0-18-amd64 #1 SMP Debian x86_64 GNU/Linux";
    let log = format!("ops@r1:~$ uname -a\n{uname}\nops@r1:~$ sudo vtysh -c \"{BGP}\"\n{PEERS}\nops@r1:~$ \n");
    let bare = json!({"device": "r1", "platform": "cumulus", "command": BGP, "output": PEERS}).to_string();
    for (name, saved) in [("r1.log", log), ("r1.jsonl", bare)] {
        let (files, site) = (TestSite::empty(), TestSite::empty());
        let saved = files.write(name, saved);
        site.run(&["init", site.dir().to_str().unwrap(), "--captures", saved.to_str().unwrap()]).await.expect(0);
        assert_eq!(neighbors(&site).await, ["192.0.2.2"], "{name}");
    }
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR"]
async fn real_routers_are_diagnosed_through_their_shells_alone() {
    use crate::support::live::{Live, ONE_LAB};

    let (_turn, lab) = (ONE_LAB.lock().await, Live::up("wan-bgp-as-mismatch").await);
    let (site, (edge, _, _)) = (&lab.site, lab.last_link());
    let two_rows = std::fs::read_to_string(site.dir().join("inventory.csv")).unwrap();
    let one_row = |line: &str| match line.contains("-shell,") {
        true => line.replace("-shell,", ",").replace(",linux,", ",cumulus,") + "\n",
        false => format!("{line}\n"),
    };
    site.write("inventory.csv", String::from_iter(two_rows.lines().filter(|it| !it.contains(",frr,")).map(one_row)));

    site.run(&["device", "check"]).await.expect(0);
    assert_eq!(site.run(&["collect", "bgp", "*", "--json"]).await.expect(0).json().len(), 8);
    assert_eq!(site.run(&["discover", "--json"]).await.expect(0).json()[0]["links"].as_array().unwrap().len(), 6);
    let (from, to) = (lab.nodes("A", "host")[0], lab.host_address("C").await);
    let report = site.run(&["investigate", &format!("{from} cannot reach {to}"), "--json"]).await.json().remove(0);
    let cause = &report["causes"][0];
    assert_eq!([&cause["device"], &cause["kind"]], [edge, "bgp-as-mismatch"], "{report}");

    let (file, copy) = (site.dir().join("saved.jsonl"), TestSite::empty());
    site.run(&["capture", "-o", file.to_str().unwrap()]).await.expect(0);
    copy.run(&["init", copy.dir().to_str().unwrap(), "--captures", file.to_str().unwrap()]).await.expect(0);
    assert_eq!(copy.run(&["collect", "bgp", "*", "--json"]).await.expect(0).json().len(), 8);

    site.run(&["baseline", "take", "before"]).await.expect(0);
    lab.exec(edge, "vtysh -c configure -c 'ip prefix-list LATER permit 192.0.2.0/24'").await.expect(0);
    assert!(site.run(&["baseline", "diff", "before"]).await.expect(1).stdout.contains("LATER"));
}
