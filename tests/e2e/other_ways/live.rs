//! A router of the live lab, reached by serial lines that end in its own vtysh and its own shell.

use super::{PLANT_PASSWORD, allow_telnet, expect, ser2net};
use crate::support::live::{Live, ONE_LAB};
use crate::support::servers::{Server, eventually};

/// A line whose login, like a router's, redraws itself.
async fn console(lab: &Live, node: &str, program: &str) -> [Server; 2] {
    let login = format!(
        r#"export PS1='noc@{node}:~$ ' TERM=vt100 VTYSH_PAGER=cat; stty cols 500; trap : INT
        while :; do read -er -p '{node} login: ' && read -rs -p 'Password: ' && echo && [ "$REPLY" = {PLANT_PASSWORD} ] && {program}; done"#
    );
    let (linesman, site) = (env!("CARGO_BIN_EXE_linesman"), lab.site.dir().display());
    let getty = format!("exec {linesman} --site {site} lab exec {node} -- bash -c \"$(cat login)\"");
    ser2net("EXEC:sh getty,pty,setsid,ctty,stderr,sane", &[("login", &login), ("getty", &getty)]).await
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH, user namespaces, ser2net and socat"]
async fn a_router_whose_management_is_cut_is_diagnosed_over_its_console() {
    let (_turn, lab) = (ONE_LAB.lock().await, Live::up("wan-healthy").await);
    let ((_, core, port), target) = (lab.last_link(), lab.host_address("C").await);
    let lines = [console(&lab, core, "vtysh").await, console(&lab, core, "bash --norc").await];
    let inventory = std::fs::read_to_string(lab.site.dir().join("inventory.csv")).unwrap();
    let row = |row: &str| {
        let line = [format!("{core},"), format!("{core}-shell,")].iter().position(|start| row.starts_with(start));
        let ways = line.map(|line| format!("ssh://127.0.0.1:1 console:ts1:{}", lines[line][0].port));
        format!("{row},{}\n", if row.starts_with("name,") { "ways".to_owned() } else { ways.unwrap_or_default() })
    };
    lab.site.write("inventory.csv", inventory.lines().map(row).collect::<String>());
    lab.edit(|settings| format!("{settings}\n{}", allow_telnet(&lab.site)));

    let fault = format!("vtysh -c configure -c 'interface {port}' -c shutdown");
    lab.exec(core, &fault).await.expect(0);
    eventually("traffic stops", async || (!lab.passes().await).then_some(())).await;
    let question = format!("{} cannot reach {target}", lab.nodes("A", "host")[0]);
    let report = lab.site.run(&["investigate", &question, "--json"]).await.expect(0).json().remove(0);
    let cause = &report["causes"][0];
    assert!(cause["kind"] == "interface-shutdown" && cause["device"] == core, "{report}");
    let is_the_detour =
        |it: &serde_json::Value| it["status"] == "verified" && it.to_string().contains("on its console");
    assert!(report["findings"].as_array().unwrap().iter().any(is_the_detour), "{report}");

    // Someone logs in, starts to configure, and hangs up in the middle of a line.
    let mut someone = tokio::net::TcpStream::connect(("127.0.0.1", lines[0][0].port)).await.unwrap();
    let typed = [
        ("\x0c", "login: "),
        ("noc\r", "Password: "),
        (&format!("{PLANT_PASSWORD}\r"), "# "),
        ("configure\r", "(config)# "),
        ("no router bgp", "bgp"),
    ];
    for (keys, awaited) in typed {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        someone.write_all(keys.as_bytes()).await.unwrap();
        let mut heard = Vec::new();
        while !heard.ends_with(awaited.as_bytes()) {
            heard.push(someone.read_u8().await.unwrap());
        }
    }
    drop(someone);
    expect(&super::show_version(&lab.site, core).await, "unreachable", "configuration mode");
    lab.exec(core, "vtysh -c 'show running-config' | grep -q '^router bgp'").await.expect(0);
}
