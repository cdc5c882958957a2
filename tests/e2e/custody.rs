//! Keeping evidence for years: checkpoints, keys, erasure, backups, a full disk, and what leaves the box.

use linesman_sim::Running;
use tokio::process::Command;

use crate::support::servers::{eventually, mock};
use crate::support::{FAST, Ran, TestSite, VERSION, ios, linesman, python};

pub async fn used_site(settings: &str) -> (Running, TestSite) {
    let r1 = ios("r1").await;
    let site = TestSite::of(&[("r1", "cisco_ios", &r1)], &format!("{FAST}{settings}")).await;
    site.run(&["investigate", "Is r1 well?"]).await.expect(0);
    site.run(&["run", "r1", "show version"]).await.expect(0);
    (r1, site)
}

async fn key(site: &TestSite) -> String {
    site.run(&["evidence", "key"]).await.expect(0).stdout.trim().to_owned()
}

#[tokio::test]
#[ignore = "needs Python's cryptography"]
async fn an_independent_verifier_agrees_also_after_rotation_and_erasure() {
    let ((_r1, site), other) = (used_site("").await, TestSite::unpinned("name,host,platform\n", ""));
    other.run(&["case", "list"]).await.expect(0);
    let first = key(&site).await;
    let second = site.run(&["evidence", "rotate-key"]).await.expect(0).stdout.trim().to_owned();
    site.run(&["evidence", "erase", "ev-4", "--reason", "a test", "--yes"]).await.expect(0);
    site.run(&["evidence", "verify", "--key", &first]).await.expect(0);
    let both = async |bytes: &[u8], key: &str| {
        let file = site.write("tried", bytes).display().to_string();
        let ours = Ran::of(&mut linesman(&["evidence", "verify", &file, "--key", key])).await;
        [ours.code, Ran::of(python("bundle_verifier.py").args([&file, key])).await.code].map(|code| code == Some(0))
    };
    let mut random = fastrand::Rng::with_seed(3);
    for scope in [&[][..], &["--case", "case-1"]] {
        site.run(&[&["evidence", "export", "--out", "bundle"], scope].concat()).await.expect(0);
        let bytes = std::fs::read(site.dir().join("bundle")).unwrap();
        assert_eq!([both(&bytes, &first).await, both(&bytes, &second).await], [[true; 2]; 2]);
        assert_eq!(both(&bytes, &key(&other).await).await, [false; 2]);
        for _ in 0..5 {
            let mut changed = bytes.clone();
            changed[random.usize(..bytes.len())] ^= 1;
            assert_eq!(both(&changed, &second).await, [false; 2]);
        }
    }
}

#[tokio::test]
async fn checkpoints_kept_elsewhere_show_a_restored_copy_and_a_fork() {
    let (syslog, (hooked, mut hook)) =
        (tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap(), tokio::sync::mpsc::unbounded_channel());
    let url = mock(axum::Router::new().fallback(async move |body: String| drop(hooked.send(body)))).await;
    let (_r1, site) = used_site(&format!(
        "[evidence]\ncheckpoint_every = '1s'\ncheckpoint_file = 'kept'\ncheckpoint_syslog = 'udp://{}'\n\
         [channels.witness]\nkind = 'webhook'\nurl = '{url}'\nevents = ['checkpoint']\n",
        syslog.local_addr().unwrap()
    ))
    .await;
    let service = site.serve().await;
    site.run(&["backup", "--out", "site.tar"]).await.expect(0);
    service.terminate().await;
    site.run(&["run", "r1", "show clock"]).await.expect(0);
    let latest = site.run(&["evidence", "checkpoint"]).await.expect(0).stdout;
    let (size, _service) = (format!("\\n{}\\n", latest.lines().nth(1).unwrap()), site.serve().await);
    let mut datagram = vec![0; 2048];
    let heard = async || {
        syslog
            .recv(&mut datagram)
            .await
            .ok()
            .map(|it| String::from_utf8_lossy(&datagram[..it]).into_owned())
            .filter(|it| it.contains(&size))
    };
    site.write("heard", eventually("syslog has it", heard).await);
    site.write(
        "posted",
        eventually("the webhook has it", async || hook.recv().await.filter(|it| it.contains(&size))).await,
    );
    eventually("the file has it", async || {
        std::fs::read_to_string(site.dir().join("kept")).ok().filter(|it| it.contains(&latest))
    })
    .await;

    let whole = std::fs::read(site.dir().join("site.tar")).unwrap();
    site.write("cut.tar", &whole[..whole.len() - 4096]);
    site.run(&["restore", "cut.tar", "old"]).await.expect(1);
    site.run(&["restore", "site.tar", "."]).await.expect(2);
    site.run(&["restore", "site.tar", "old"]).await.expect(0);
    assert_eq!(site.run(&["--site", "old", "case", "list", "--json"]).await.expect(0).column("id"), ["case-1"]);
    for file in ["kept", "heard", "posted"] {
        site.run(&["evidence", "verify", "--checkpoint", file]).await.expect(0);
        assert!(
            site.run(&["--site", "old", "evidence", "verify", "--checkpoint", file])
                .await
                .expect(1)
                .stderr
                .contains("older copy")
        );
    }
    site.run(&["--site", "old", "run", "r1", "show version", "show clock"]).await.expect(0);
    site.run(&["--site", "old", "evidence", "export", "--out", "fork"]).await.expect(0);
    for log in [&["--site", "old", "evidence", "verify"][..], &["evidence", "verify", "fork"]] {
        assert!(site.run(&[log, &["--checkpoint", "kept"]].concat()).await.expect(1).stderr.contains("forked"));
    }
}

#[tokio::test]
async fn a_hold_outlasts_erasure_and_retention_and_every_proof_stays_valid() {
    let (_r1, site) = used_site("[evidence]\nmax_size = 1\n").await;
    let last = site.run(&["evidence", "list", "--limit", "1", "--json"]).await.column("id").remove(0);
    assert!(site.run(&["evidence", "show", &last]).await.stdout.contains(VERSION));
    site.run(&["evidence", "hold", "add", "dispute", "--case", "case-1", "--reason", "a test"]).await.expect(0);
    let erase = ["evidence", "erase", "--case", "case-1", "--reason", "a test", "--yes"];
    assert!(site.run(&erase).await.expect(1).stderr.contains("under the hold"));
    let _service = site.serve().await;
    eventually("it is erased", async || {
        site.run(&["evidence", "show", &last]).await.stdout.contains("erased").then_some(())
    })
    .await;
    assert!(
        !site.run(&["evidence", "list", "--case", "case-1", "--json"]).await.expect(0).stdout.contains("\"erased\"")
    );
    site.run(&["evidence", "hold", "release", "dispute"]).await.expect(0);
    site.run(&erase).await.expect(0);
    site.run(&["case", "report", "case-1"]).await.expect(1);
    assert!(site.run(&["evidence", "verify", "--json"]).await.expect(0).json()[0]["erased"].as_u64() > Some(4));
}

#[tokio::test]
async fn the_signing_key_and_a_password_can_come_from_systemd() {
    let ((_r1, site), given) = (used_site("").await, tempfile::tempdir().unwrap());
    let before = key(&site).await;
    std::fs::copy(site.dir().join("keys/evidence.key"), given.path().join("linesman.evidence-key")).unwrap();
    std::fs::remove_file(site.dir().join("keys/evidence.key")).unwrap();
    std::fs::write(given.path().join("linesman.noc"), linesman_sim::PASSWORD).unwrap();
    let settings = std::fs::read_to_string(site.dir().join("site.toml")).unwrap();
    site.write("site.toml", settings.replace("env = \"NOC_PASSWORD\"", "systemd = \"linesman.noc\""));
    assert!(site.run(&["case", "list"]).await.expect(1).stderr.contains("start the service"));
    let mut serve = site.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.env("CREDENTIALS_DIRECTORY", given.path());
    let _service = site.serve_with(serve).await;
    site.run(&["run", "r1", "show clock"]).await.expect(0);
    site.run(&["evidence", "verify", "--key", &before]).await.expect(0);
    assert_eq!(key(&site).await, before);
}

/// Runs a script as root of namespaces of its own, with the binary as `$L`.
async fn isolated(kinds: &str, script: &str, site: &TestSite) -> Ran {
    let mut command = Command::new("unshare");
    command.args([kinds, "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-euc", script]);
    command
        .env("L", env!("CARGO_BIN_EXE_linesman"))
        .env("NOC_PASSWORD", linesman_sim::PASSWORD)
        .env_remove("LINESMAN_SITE");
    command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
    Ran::of(command.current_dir(site.dir()).kill_on_drop(true)).await
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_full_disk_stops_device_traffic_and_says_why_until_there_is_room() {
    let (r1, site) = used_site("[evidence]\nmin_free = '4 MiB'\n").await;
    let before = r1.log().commands().len();
    let script = r#"mkdir small; mount -t tmpfs -o size=24m small small; cp -r keys state *.* small; cd small
        read -r _ < <($L serve --listen 127.0.0.1:0 2>/dev/null)
        $L run r1 'show version' >/dev/null
        cat /dev/zero >filler 2>/dev/null || true
        if $L run r1 'show clock' 2>&1; then exit 9; fi
        for n in $(seq 40); do $L case open "$(head -c 7000 /dev/zero | tr '\0' x)" >/dev/null 2>&1 || echo failed; done
        rm filler
        $L run r1 'show version' >/dev/null
        $L evidence verify"#;
    let ran = isolated("-Urm", script, &site).await.expect(0);
    assert!(ran.stdout.contains("disk is full") && ran.stdout.contains("Verified"), "{}", ran.stdout);
    assert_eq!(r1.log().commands()[before..], ["show version"; 2]);
}

#[tokio::test]
#[ignore = "needs user namespaces, nftables, curl and FRR"]
#[cfg(feature = "lab")]
async fn with_no_model_or_source_nothing_but_device_traffic_leaves() {
    let (_turn, site) = (crate::support::live::ONE_LAB.lock().await, TestSite::unpinned("name,host,platform\n", ""));
    // Every address has a route, and what the rules of `egress` do not allow is counted.
    let script = r#"ip link set lo up; ip link add out type veth peer sink; echo 1 >/proc/sys/net/ipv6/conf/out/disable_ipv6 || true
        echo 1 >/proc/sys/net/ipv6/conf/sink/disable_ipv6 || true
        ip address add 192.0.2.1/24 dev out; ip link set out up; ip link set sink up; ip route add default via 192.0.2.2
        exec 3< <($L lab up wan-prefix-list 2>/dev/null); read -r _ <&3
        $L egress --format nftables --user 0 | sed 's/ct direction reply accept/&\ntcp dport 8470 accept/' | nft -f -
        read -r _ < <($L serve 2>/dev/null)
        curl -fsS --noproxy '*' -H "Authorization: Bearer $($L token create a --role alerts)" -d '{"name":"x"}' http://127.0.0.1:8470/api/v1/alerts
        $L investigate 'Site A cannot reach site C' --json 2>/dev/null | grep -o '"verdict":"fault"'
        $L discover >/dev/null 2>&1 || [ $? = 1 ]; $L doctor >/dev/null
        nft list chain inet linesman service | grep -o 'packets [0-9]*'
        (echo >/dev/udp/192.0.2.9/53) 2>/dev/null || true
        nft list chain inet linesman service | grep -o 'packets [0-9]*'"#;
    let ran = isolated("-Urmn", script, &site).await.expect(0);
    assert!(ran.stdout.ends_with("\"verdict\":\"fault\"\npackets 0\npackets 1\n"), "{}", ran.stdout);
}

#[tokio::test]
async fn egress_lists_a_proxy_or_a_jump_host_in_place_of_what_is_behind_it() {
    let site = TestSite::unpinned(
        "name,host,platform,jump\nr1,192.0.2.1,frr,\nr2,192.0.2.2,frr,gate\n",
        "[jumps.gate]\nhost = '192.0.2.9'\ncredential = 'default'\n[[sources.snmp]]\ncommunity = { command = ['vault'] }\n\
         [model]\nprovider = 'openai-compatible'\nurl = 'https://198.51.100.1/v1'\nname = 'm'\nproxy = 'http://192.0.2.8:3128'\n\
         [channels.chat]\nkind = 'slack'\nurl = { file = 'hook' }\n",
    );
    site.write("hook", "https://[2001:db8::5]/services/s3cr3t");
    let ran = site.run(&["egress", "--json"]).await.expect(0);
    let listed: Vec<String> = ran
        .json()
        .iter()
        .map(|it| format!("{} {} {} {}", it["reach"], it["host"], it["protocol"], it["port"]).replace('"', ""))
        .collect();
    let expected = "dial 192.0.2.1 udp 161|dial 2001:db8::5 tcp 443|dial 192.0.2.1 tcp 22|dial 192.0.2.9 tcp 22|\
                    dial 192.0.2.8 tcp 3128|listen 127.0.0.1 tcp 8470|run vault  null";
    assert_eq!(listed.join("|"), expected);
    assert!(!ran.stdout.contains("s3cr3t"));
}
