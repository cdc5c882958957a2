//! The plugin commands, as an author and an operator use them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use linesman_access::Access;
use linesman_core::{Coverage, Operation, Request};
use linesman_platforms::{Limits, Platforms};
use linesman_sim::{Answers, Device, PASSWORD, Running};
use linesman_site::Site;
use linesman_store::Store;
use serde_json::json;
use tokio::process::Command;

use crate::support::{FAST, Ran, TestSite, ios_answers, linesman};

const INTERFACES: &str = "Interface  Admin  Link\neth1       up     down";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A site that trusts `key` in its folder, with the device as `sw1`.
pub async fn publishing_site(device: &Running) -> TestSite {
    let site = TestSite::of(&[("sw1", "cisco_ios", device)], FAST).await;
    let key = site.run(&["plugin", "keygen", "key"]).await.expect(0).stdout;
    site.configure(&format!("{FAST}\n[[plugins.publishers]]\nname = \"Acme\"\nkey = {:?}\n", key.trim()));
    site
}

/// Packs, signs and installs. `source` is the arguments of `plugin pack`.
pub async fn publish(site: &TestSite, source: &[&str]) -> Ran {
    site.run(&[&["plugin", "pack", "--out", "packed.wasm"], source].concat()).await.expect(0);
    site.run(&["plugin", "sign", "packed.wasm", "--key", "key"]).await.expect(0);
    site.run(&["plugin", "install", "packed.wasm", "--yes"]).await.expect(0)
}

pub fn edit(site: &TestSite, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(site.dir().join(file)).unwrap();
    assert!(text.contains(from), "{file} has no {from:?}");
    site.write(file, text.replace(from, to));
}

/// What a running service has, in this process and with a shorter limit on running time.
pub fn owner(site: &TestSite) -> Access {
    edit(site, "site.toml", "env = \"NOC_PASSWORD\"", &format!("command = [\"echo\", {PASSWORD:?}]"));
    let limits = Limits { running: Duration::from_secs(2), ..Limits::default() };
    let platforms = Arc::new(Platforms::with_limits(Some(site.dir()), None, limits).unwrap());
    let loaded = Site::load(site.dir(), &*platforms.catalog()).unwrap();
    Access::new(Arc::new(loaded), Store::open(site.dir()).unwrap(), platforms)
}

async fn acme_switch() -> Running {
    let answers =
        Answers::new().with("show version", "Release 4.2\nunlock-code 9921").with("show interfaces", INTERFACES);
    Device::new("sw1#", answers.with("show fans", "fan 1 ok")).start().await.unwrap()
}

#[tokio::test]
async fn a_value_whose_name_is_misspelt_is_pointed_out() {
    let site = publishing_site(&acme_switch().await).await;
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    assert!(!site.run(&["plugin", "test", "acme_os"]).await.expect(0).stderr.contains("did you mean"));
    edit(&site, "acme_os/profile.toml", "(?<admin>", "(?<admn>");
    let said = site.run(&["plugin", "test", "acme_os"]).await.stderr;
    assert!(said.contains(r#"no value "admn"; did you mean "admin"?"#), "{said}");
}

#[tokio::test]
async fn an_author_follows_the_guide_and_a_site_upgrades_and_rolls_back() {
    let switch = acme_switch().await;
    let site = publishing_site(&switch).await;
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    site.run(&["plugin", "new", "acme_os"]).await.expect(2);
    site.run(&["plugin", "try", "acme_os", "sw1", "show version", "reload", "--operation", "interfaces"])
        .await
        .expect(1);
    assert_eq!(switch.log().commands(), ["show version", "show interfaces"]);
    let saved = fs::read_to_string(site.dir().join("acme_os/cases/tried-1.toml")).unwrap();
    assert!(
        saved.contains("prompt = \"sw1#\"") && saved.contains("oper = \"down\"") && !saved.contains("9921"),
        "{saved}"
    );
    assert!(site.run(&["plugin", "test", "acme_os"]).await.expect(0).stdout.contains("6 of 6 cases passed"));

    let first = publish(&site, &["acme_os"]).await.stdout;
    assert!(
        first.contains("Signed by Acme") && first.contains("terminal length 0") && first.contains("show clock"),
        "{first}"
    );
    edit(&site, "inventory.csv", "cisco_ios", "Acme OS");
    let fans = async || site.run(&["run", "sw1", "show fans", "--json"]).await.column("outcome");
    assert_eq!(fans().await, ["refused"]);

    edit(&site, "acme_os/profile.toml", "0.1.0", "0.2.0");
    edit(&site, "acme_os/profile.toml", "families = [", "families = [\"show fans\", ");
    let second = publish(&site, &["acme_os"]).await.stdout;
    assert!(second.contains("Changes since 0.1.0:\n  + commands.families: show fans\n\n"), "{second}");
    assert_eq!(fans().await, ["data"]);
    let listed = site.run(&["plugin", "list", "--json"]).await.expect(0).json().remove(0);
    assert_eq!((&listed["version"], &listed["earlier"]), (&json!("0.2.0"), &json!(["0.1.0"])));

    site.run(&["plugin", "rollback", "acme_os"]).await.expect(0);
    assert_eq!(fans().await, ["refused"]);
    assert!(site.run(&["plugin", "remove", "acme_os"]).await.expect(1).stderr.contains("1 device"));
    site.run(&["plugin", "remove", "acme_os", "--force"]).await.expect(0);
    site.run(&["run", "sw1", "show version"]).await.expect(2);
}

#[tokio::test]
async fn nothing_is_installed_without_a_trusted_signature_and_consent() {
    let site = publishing_site(&acme_switch().await).await;
    site.run(&["plugin", "new", "acme_os", "--extends", "IOS"]).await.expect(0);
    site.run(&["plugin", "test", "acme_os"]).await.expect(0);
    site.run(&["plugin", "pack", "acme_os"]).await.expect(0);
    let file = "acme_os-0.1.0.wasm";
    let install = async || site.run(&["plugin", "install", file, "--yes"]).await;
    assert!(install().await.expect(1).stderr.contains("not signed"));

    let stranger = site.run(&["plugin", "keygen", "stranger"]).await.expect(0).stdout;
    site.run(&["plugin", "sign", file, "--key", "stranger"]).await.expect(0);
    assert!(install().await.expect(1).stderr.contains(stranger.trim()));

    site.run(&["plugin", "sign", file, "--key", "key"]).await.expect(0);
    assert_eq!(site.run(&["plugin", "inspect", file, "--json"]).await.expect(0).column("publisher"), ["Acme"]);
    assert!(site.run(&["plugin", "install", file]).await.expect(2).stderr.contains("--yes"));
    let mut bytes = fs::read(site.dir().join(file)).unwrap();
    let in_data = bytes.len() - 200;
    bytes[in_data] ^= 1;
    site.write(file, bytes);
    assert!(install().await.expect(2).stderr.contains("changed after it was signed"));
    assert!(site.run(&["plugin", "list", "--json"]).await.column("state").iter().all(|state| state == "shipped"));
}

#[tokio::test]
async fn the_conformance_suite_names_what_is_wrong_and_where() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    for (right, wrong, code, words) in [
        ("(?<oper>up|down)", "(?<oper>up)", 1, "first.toml:5: `show interfaces`: its rows are partial"),
        ("(?<admin>up|down) +(?<oper>", "(?<oper>up|down) +(?<admin>", 1, "in row 2, admin is \"down\", not \"up\""),
        ("\"show version\", ", "", 1, "`show version`: the gate refuses it"),
        ("'^unlock-code", "'^lock-code", 1, "redaction leaves secret number 1"),
        ("[#>]']", "[$]']", 1, "login fails"),
        ("[#>]']", "[#>']", 2, "profile.toml:13: "),
        ("\"terminal length 0\"", "\"write erase\"", 2, "profile.toml:17: "),
        ("<1..20>", "<1..>", 2, "profile.toml:23: "),
        ("\"show clock\"]", "\"show clock\", \"clear counters\"]", 0, "warning: "),
    ] {
        let original = fs::read(site.dir().join("acme_os/profile.toml")).unwrap();
        edit(&site, "acme_os/profile.toml", right, wrong);
        let ran = site.run(&["plugin", "test", "acme_os"]).await.expect(code);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(words), "{words}: {ran:?}");
        site.write("acme_os/profile.toml", original);
    }
}

#[tokio::test]
async fn every_shipped_profile_passes_its_cases() {
    let mut failures = Vec::new();
    for platform in Ran::of(&mut linesman(&["plugin", "list", "--json"])).await.expect(0).column("name") {
        let mut test = linesman(&["plugin", "test", "--seed", "1"]);
        let ran = Ran::of(test.arg(repository("platform-profiles").join(&platform))).await;
        if ran.code != Some(0) {
            failures.push(ran.stdout + &ran.stderr);
        }
    }
    assert!(failures.is_empty(), "{}", failures.concat());
}

#[tokio::test]
async fn lines_are_answered_in_order_with_no_site() {
    let input = [
        json!({ "platform": "Cisco IOS", "command": "show x", "output": "% Invalid input detected at '^' marker.", "id": 1 }),
        json!({ "platform": "nonesuch", "command": "show clock", "output": "noon" }),
        json!({ "platform": "frr", "command": "show ip route", "output": "" }),
    ];
    let input = format!("\u{feff}{}\r\n\n{}\n{}", input[0], input[1], input[2]);
    let ran = Ran::fed(&mut linesman(&["plugin", "classify", "--jsonl"]), &input).await.expect(2);
    assert_eq!(ran.column("outcome"), ["rejected", "unclear", "empty"]);
    assert!(ran.stderr.contains("line 3") && ran.column("error")[1].contains("nonesuch"), "{ran:?}");

    let input = json!({ "platform": "ios", "text": "snmp-server community s3cr3t RO" }).to_string();
    let ran = Ran::fed(&mut linesman(&["plugin", "redact", "--jsonl"]), &input).await.expect(0);
    assert_eq!(ran.column("text"), ["snmp-server community <redacted> RO"]);
}

#[tokio::test]
async fn textfsm_templates_give_rows_for_run_and_collect() {
    let answers = ios_answers().with("show bgp l2vpn evpn", "Label Action\n10    Pop\n20    Swap");
    let switch = Device::new("sw1#", answers).start().await.unwrap();
    let site = publishing_site(&switch).await;
    fs::create_dir(site.dir().join("templates")).unwrap();
    let template = "templates/cisco_ios_show_bgp_l2vpn_evpn.textfsm";
    site.write(
        template,
        "Value ID (\\d+)\r\nValue NAME (\\S+)\r\n\r\nStart\r\n  ^Label\r\n  ^${ID} +${NAM} -> Record\r\n",
    );
    assert!(site.run(&["plugin", "pack", "templates"]).await.expect(2).stderr.contains(&format!("{template}:6: ")));
    edit(&site, template, "{NAM}", "{NAME}");
    publish(&site, &["templates"]).await;

    let lines =
        site.run(&["run", "sw1", "show bgp l2vpn evpn", "show clock", "--rows", "--json"]).await.expect(0).json();
    assert_eq!(lines[0]["rows"][1]["values"], json!({ "id": "20", "name": "Swap" }));
    assert_eq!((&lines[0]["coverage"], &lines[1]["coverage"]), (&json!("complete"), &json!("unparsed")));

    let owner = owner(&site);
    let routes = owner.network().collect("sw1", &Operation::new("evpn_routes"), &Request::default()).await.unwrap();
    assert_eq!(routes.rows_of("textfsm:cisco_ios_show_bgp_l2vpn_evpn").count(), 2, "{routes:?}");
    assert!(matches!(routes.coverage, Coverage::Unparsed(_)), "such rows must not prove that a neutral row is absent");
    owner.close().await;
}

/// Builds an example with `build`, then takes it from its cases to a device.
async fn example_works(build: impl FnOnce(&Path) -> Command, built: &str) {
    let switch =
        Device::new("sw1#", Answers::new().with("show ports", "Port  Flags\np1    0x03")).start().await.unwrap();
    let site = publishing_site(&switch).await;
    assert!(build(site.dir()).status().await.unwrap().success());
    let cases = repository("plugins/examples/cases");
    site.run(&["plugin", "test", built, "--cases", cases.to_str().unwrap()]).await.expect(0);
    publish(&site, &[built]).await;
    edit(&site, "inventory.csv", "cisco_ios", "bitswitch");
    assert_eq!(site.run(&["run", "sw1", "show ports", "--json"]).await.expect(0).column("outcome"), ["data"]);
}

#[tokio::test]
#[ignore = "needs a WebAssembly toolchain, which plugins/build installs"]
async fn the_rust_example_builds_and_loads() {
    let build = |dir: &Path| {
        let mut build = Command::new(repository("plugins/build"));
        build.arg("--out").arg(dir).arg("examples/rust");
        build
    };
    example_works(build, "rust.wasm").await;
}

#[tokio::test]
#[ignore = "needs Python with venv, and minutes to compile its interpreter"]
async fn the_python_example_builds_and_loads() {
    let build = |dir: &Path| {
        let mut build = Command::new(repository("plugins/examples/python/build"));
        build.arg(dir.join("python.wasm"));
        build
    };
    example_works(build, "python.wasm").await;
}

#[tokio::test]
async fn a_plugin_stops_once_its_publisher_is_no_longer_trusted() {
    let switch = acme_switch().await;
    let site = publishing_site(&switch).await;
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    publish(&site, &["acme_os"]).await;
    edit(&site, "inventory.csv", "cisco_ios", "acme_os");
    let service = site.serve().await;
    site.run(&["run", "sw1", "show version"]).await.expect(0);

    site.configure(FAST);
    let through_the_service = site.run(&["run", "sw1", "show interfaces"]).await;
    service.terminate().await;
    for ran in [through_the_service, site.run(&["run", "sw1", "show interfaces"]).await] {
        assert!(ran.code != Some(0) && format!("{ran:?}").contains("no longer trusted"), "{ran:?}");
    }
    assert_eq!(switch.log().commands(), ["show version"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_console_does_not_call_a_plugin_granted_once_its_publisher_is_gone() {
    let switch = acme_switch().await;
    let site = publishing_site(&switch).await;
    site.run(&["plugin", "new", "acme_os"]).await.expect(0);
    publish(&site, &["acme_os"]).await;
    let (token, service) = (site.token("viewer").await, site.serve().await);
    let browser = crate::support::browser::signed_in(&service, &token, "/plugins/acme_os").await;
    browser.sees("What acme_os may send").await;
    site.configure(FAST);
    browser.go("/plugins").await;
    browser.sees("not trusted").await;
    browser.click("acme_os").await;
    browser.sees("It sends nothing: its publisher").await;
}
