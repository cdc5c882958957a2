//! `run` and `device trust`: what is sent, what is printed and what is recorded.

use std::time::Duration;

use linesman_sim::{Device, Step};

use crate::support::{FAST, Ran, TestSite, VERSION, fleet, ios, ios_answers, plain_ios};

#[tokio::test]
async fn each_device_and_command_has_its_line_in_order() {
    let (site, _, devices) = fleet(2, FAST, plain_ios).await;
    let commands = ["show version", "reload", "show clock", "sh version"];
    let ran = site.run(&[&["run", "r0,r1", "--json"][..], &commands].concat()).await.expect(1);
    for (name, device) in ["r0", "r1"].iter().zip(&devices) {
        let lines: Vec<_> = ran.json().into_iter().filter(|line| line["device"] == *name).collect();
        let results: Vec<_> = lines.iter().map(|line| (line["command"].as_str(), line["outcome"].as_str())).collect();
        let expected = commands.into_iter().map(Some).zip(["data", "refused", "data", "data"].map(Some));
        assert_eq!(results, expected.collect::<Vec<_>>());
        assert_eq!(lines[0]["output"].as_str().unwrap().trim_end(), VERSION);
        assert_eq!(device.log().commands(), ["show version", "show clock", "show version"]);
        assert_eq!(device.log().logins(), 1);
        assert!(device.log().eventually(|log| log.open_connections() == 0).await);

        let record = site.run(&["evidence", "show", lines[0]["evidence"].as_str().unwrap()]).await.expect(0);
        assert!(record.stdout.contains(VERSION) && record.stdout.contains("unix:"), "{}", record.stdout);
    }
}

#[tokio::test]
async fn empty_rejected_cut_and_unreachable_stay_apart() {
    let log_line = "*Dec 25 03:14:07.001: %TCP-6-TIMEOUT: Error: connection timed out, invalid input";
    let answers = ios_answers()
        .with("show ip arp", "")
        .with(
            "show ip bgp",
            [
                Step::raw("% Invalid inp"),
                Step::Pause(Duration::from_millis(30)),
                Step::text("ut detected at '^' marker."),
            ],
        )
        .with("show ip ospf", "Command authorization failed.")
        .with("show ip nat translations", "Nej, det faar du inte")
        .with("show logging", format!("Syslog logging: enabled\nLog Buffer (4096 bytes):\n{log_line}"))
        .with("show ip route", [Step::text("C 10.0.0.0/24 is directly connected"), Step::HangUp]);
    let settings = format!("{FAST}[policy]\ndenied_replies = ['^Nej, ']");
    let (site, _, mut devices) = fleet(2, &settings, |_| Device::new("r#", answers.clone())).await;
    drop(devices.pop());

    let commands = [
        "show ip arp",
        "show ip bgp",
        "show ip ospf",
        "show ip nat translations",
        "show logging",
        "show ip route",
        "show version",
    ];
    let ran = site.run(&[&["run", "r0", "--json"][..], &commands].concat()).await.expect(1);
    assert_eq!(ran.column("outcome"), ["empty", "rejected", "rejected", "rejected", "data", "disconnected", "data"]);
    assert!(ran.column("output")[4].contains(log_line));
    assert!(ran.column("output")[5].contains("10.0.0.0/24"));
    assert_eq!(devices[0].log().commands(), commands, "a command that ended in a hang-up is not sent again");

    let ran = site.run(&["run", "r1", "show version", "show clock", "--json"]).await.expect(1);
    assert_eq!(ran.column("outcome"), ["unreachable", "unreachable"]);
}

#[tokio::test]
async fn caps_mark_the_result_and_keep_what_arrived() {
    let answers = ios_answers()
        .with("show ip route", [Step::Endless("B 10.0.0.0/8 via 192.0.2.1\n".into())])
        .with("show running-config", [Step::text("Building configuration..."), Step::Stall]);
    let (site, _, _devices) =
        fleet(1, &format!("{FAST}max_reply_size = 20000"), |_| Device::new("r#", answers.clone())).await;
    let ran = site.run(&["run", "r0", "show ip route", "show version", "--json"]).await.expect(1);
    assert_eq!(ran.column("outcome"), ["truncated", "data"]);
    assert!(ran.column("output")[0].starts_with("B 10.0.0.0/8"));

    site.configure("[limits]\ncommand_timeout = \"5s\"");
    let ran = site.run(&["run", "r0", "show running-config", "--json"]).await.expect(1);
    assert_eq!((&*ran.column("outcome")[0], ran.column("output")[0].trim()), ("timeout", "Building configuration..."));
    assert!(ran.column("detail")[0].contains(" 5s"), "the site's timeout holds, though the profile asks for more");
}

#[tokio::test]
async fn a_filter_runs_on_the_box_and_never_sees_a_secret() {
    let config = "hostname r1\nsnmp-server community Pl4nted-c0mmunity RO\nbanner motd Login-Pa55word!\nend";
    let device =
        |_| Device::new("r#", ios_answers().with("show running-config", config)).with_login("noc", "Login-Pa55word!");
    let (site, _, devices) = fleet(1, FAST, device).await;
    let mut command = site.command(&[
        "run",
        "r0",
        "show running-config | include hostname",
        "show running-config | include Pl4n",
        "--json",
    ]);
    let ran = Ran::of(command.env("NOC_PASSWORD", "Login-Pa55word!").env("LINESMAN_LOG", "trace")).await.expect(0);
    assert_eq!(ran.column("output").iter().map(|text| text.trim()).collect::<Vec<_>>(), ["hostname r1", ""]);
    assert_eq!(devices[0].log().commands(), ["show running-config"; 2]);

    let shown = site.run(&["evidence", "show", &ran.column("evidence")[0]]).await.expect(0);
    assert!(shown.stdout.contains("snmp-server community"));
    site.run(&["evidence", "export", "--out", "all.bundle"]).await.expect(0);
    let files = ["all.bundle", "state/store.redb"].map(|name| std::fs::read(site.dir().join(name)).unwrap());
    let files = files.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    for text in files.chain([ran.stdout, ran.stderr, shown.stdout]) {
        assert!(!text.contains("Pl4nted") && !text.contains("Pa55word"));
    }
}

#[tokio::test]
async fn an_unpinned_or_changed_key_gets_no_password() {
    let device = ios("r1").await;
    let site = TestSite::unpinned(&format!("name,host,port,platform\nr1,127.0.0.1,{},ios\n", device.port()), FAST);
    let outcome = async || site.run(&["run", "r1", "show version", "--json"]).await.json().remove(0);
    let unpinned = outcome().await;
    assert_eq!(unpinned["outcome"], "host-key-mismatch");
    assert!(unpinned["detail"].as_str().unwrap().contains("linesman device trust r1"), "{unpinned}");

    site.run(&["device", "trust", "--all"]).await.expect(2);
    site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
    device.change_host_key();
    site.run(&["device", "trust", "--all", "--yes"]).await.expect(0);
    assert_eq!(outcome().await["outcome"], "host-key-mismatch");
    assert!(site.run(&["device", "trust", "r1", "--yes"]).await.expect(1).stdout.contains("--replace"));
    assert_eq!(device.log().passwords(), [""; 0]);

    site.run(&["device", "trust", "r1", "--replace", "--yes"]).await.expect(0);
    assert_eq!(outcome().await["outcome"], "data");
}

#[tokio::test]
async fn keys_can_come_from_known_hosts() {
    let device = ios("r1").await;
    let site = TestSite::unpinned(&format!("name,host,port,platform\nr1,127.0.0.1,{},ios\n", device.port()), FAST);
    site.write(
        "theirs",
        format!("\u{feff}# mine\r\nother.example {}\r\n{}\r\n", device.host_key(), device.known_hosts_line()),
    );
    site.run(&["device", "trust", "--all", "--known-hosts", "theirs", "--yes"]).await.expect(0);
    assert_eq!(device.log().connections(), 0);
    site.run(&["run", "r1", "show version"]).await.expect(0);
}

#[tokio::test]
async fn mistakes_exit_2_and_name_their_remedy() {
    let (site, fleet, _devices) = fleet(2, FAST, plain_ios).await;
    assert!(site.run(&["run", "rr1", "show version"]).await.expect(2).stderr.contains(r#"did you mean "r1""#));
    let no_secret = Ran::of(site.command(&["run", "r1", "show version"]).env_remove("NOC_PASSWORD")).await.expect(2);
    assert!(no_secret.stderr.contains("NOC_PASSWORD"));
    site.configure("[limits]\nsesions = 4");
    let typo = site.run(&["run", "r1", "show version"]).await.expect(2).stderr;
    assert!(typo.contains("site.toml, line 6") && typo.contains("sessions"), "{typo}");
    assert_eq!(fleet.log().connections(), 0);
}

#[tokio::test]
async fn a_site_works_at_a_path_too_long_for_a_socket() {
    let (site, _, _devices) = fleet(1, FAST, plain_ios).await;
    let long = site.dir().join("long ".repeat(30));
    std::os::unix::fs::symlink(site.dir(), &long).unwrap();
    site.run(&["--site", long.to_str().unwrap(), "run", "r0", "show version"]).await.expect(0);
}
