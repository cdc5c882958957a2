//! Making a site, listing and importing devices, and checking a model.

use std::os::unix::fs::PermissionsExt;

use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Ran, TestSite, linesman};

#[tokio::test]
async fn init_makes_a_working_site_that_dials_nothing_and_never_overwrites() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("new/site");
    let name = dir.to_str().unwrap();
    Ran::of(&mut linesman(&["init", name])).await.expect(0);
    assert_eq!(dir.join("keys").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(Ran::of(&mut linesman(&["--site", name, "device", "list", "--json"])).await.expect(0).stdout, "");

    std::fs::write(dir.join("site.toml"), "# mine").unwrap();
    assert!(Ran::of(&mut linesman(&["init", name])).await.expect(2).stderr.contains("is a site already"));
    assert_eq!(std::fs::read_to_string(dir.join("site.toml")).unwrap(), "# mine");
    for taken in [parent.path(), &dir.join("site.toml")] {
        let refused = Ran::of(&mut linesman(&["init", taken.to_str().unwrap()])).await.expect(2);
        assert!(refused.stderr.contains("name a new or empty folder"), "{refused:?}");
    }
}

#[tokio::test]
async fn devices_are_listed_in_canonical_form_and_can_be_selected() {
    let site = TestSite::unpinned(
        "Hostname;IP Address;OS;Location\r\nr1;192.0.2.1/24;Cisco IOS;A\r\nr2;R2.example:830;junos;B\r\n",
        "",
    );
    let expected = [
        json!({"name": "r1", "host": "192.0.2.1", "port": 22, "platform": "cisco_ios", "site": "A"}),
        json!({"name": "r2", "host": "r2.example", "port": 830, "platform": "juniper_junos", "site": "B"}),
    ];
    assert_eq!(site.run(&["device", "list", "--json"]).await.expect(0).json(), expected);
    assert_eq!(site.run(&["device", "list", "site:b", "--json"]).await.expect(0).column("name"), ["r2"]);
    site.write("links.csv", "a_device,a_interface,b_device\nr1,Gi0/1,r2\n");
    assert!(site.run(&["device", "list", "r2", "--links"]).await.expect(0).stdout.contains("Gi0/1"));

    site.write("inventory.csv", "name,host,platform\nr1,192.0.2.1,junso\n");
    let error = site.run(&["device", "list"]).await.expect(2).stderr;
    assert!(
        error.contains(r#"inventory.csv, line 2: unknown platform "junso"; did you mean "juniper_junos"?"#),
        "{error}"
    );
}

#[tokio::test]
async fn other_tools_names_for_platforms_are_known() {
    let names = [
        ("cisco_ios", "Cisco IOS|IOS-XE|Cisco IOS XE|cisco_xe|cisco.ios.ios|cisco_iol|cisco_ios_ssh"),
        ("cisco_nxos", "NX-OS|Cisco NX-OS|nxos_ssh|cisco.nxos.nxos|cisco_n9kv"),
        ("cisco_xr", "IOS XR|Cisco IOS-XR|cisco.iosxr.iosxr|cisco_xrd"),
        ("cisco_asa", "ASA|Cisco ASA|cisco.asa.asa"),
        ("arista_eos", "EOS|Arista EOS|arista|arista.eos.eos|ceos|arista_ceos"),
        ("juniper_junos", "JunOS|Juniper|Juniper Junos|junipernetworks.junos.junos|juniper_crpd"),
        ("nokia_sros", "SR OS|Nokia SR OS|alcatel_sros|timos"),
        ("nokia_srl", "SR Linux|Nokia SR Linux|nokia.srlinux.srlinux|srl"),
        ("huawei_vrp", "VRP|huawei|Huawei VRP|huawei_vrpv8"),
        ("fortinet", "FortiOS|FortiGate|fortinet.fortios.fortios|fortinet_fortigate"),
        ("paloalto_panos", "PAN-OS|Palo Alto|Palo Alto PAN-OS"),
        ("mikrotik_routeros", "RouterOS|MikroTik|community.routeros.routeros|mikrotik_ros"),
        ("aruba_aoscx", "AOS-CX|Aruba AOS-CX|ArubaOS-CX|arubanetworks.aoscx.aoscx"),
        ("hp_procurve", "ProCurve|HP ProCurve|aruba_osswitch"),
        ("frr", "FRR|FRRouting|frr.frr.frr"),
        ("linux", "Linux|linuxgeneric"),
    ];
    let spellings = || names.iter().flat_map(|(name, spellings)| spellings.split('|').map(move |it| (*name, it)));
    let rows = spellings().enumerate().map(|(number, (_, spelling))| format!("r{number},192.0.2.1,{spelling}\n"));
    let site = TestSite::unpinned(&format!("name,host,platform\n{}", rows.collect::<String>()), "");
    let listed = site.run(&["device", "list", "--json"]).await.expect(0).column("platform");
    assert_eq!(listed, spellings().map(|(name, _)| name).collect::<Vec<_>>());
}

#[tokio::test]
async fn an_import_reports_every_row_copies_no_password_and_can_be_repeated() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    site.write("hosts.ini", "r1 ansible_host=192.0.2.1 ansible_network_os=ios ansible_password=hunter2\nweb1\n");
    let import = async |more: &[&str]| site.run(&[&["device", "import", "hosts.ini", "--json"], more].concat()).await;
    assert_eq!(import(&["--dry-run"]).await.expect(0).column("result"), ["added", "skipped"]);
    assert_eq!(import(&[]).await.expect(0).column("result"), ["added", "skipped"]);
    assert_eq!(import(&["--platform", "linux"]).await.expect(0).column("result"), ["unchanged", "added"]);
    assert!(import(&["--platform", "linus"]).await.expect(2).stderr.contains(r#"did you mean "linux"?"#));
    let inventory = std::fs::read_to_string(site.dir().join("inventory.csv")).unwrap();
    assert_eq!(inventory, "name,host,platform\nr1,192.0.2.1,cisco_ios\nweb1,web1,linux\n");
}

#[tokio::test]
async fn model_check_says_what_to_change_and_ignores_proxies_in_the_environment() {
    let serve = async |text: &'static str| {
        let reply = json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 9}});
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(async move || Json::<Value>(reply))).into_future());
        url
    };
    let (url, proxy) = (serve(r#"{"link_state": "link-down"}"#).await, serve("from the proxy").await);
    let site = TestSite::unpinned("name,host,platform\n", "");
    assert!(site.run(&["model", "check"]).await.expect(2).stderr.contains("no [model] section"));

    let model = format!("[model]\nprovider = \"openai-compatible\"\nurl = \"{url}/v1\"\nname = \"any\"\n");
    site.configure(&model);
    let mut command = site.command(&["model", "check", "--json"]);
    command
        .envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy)))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    let checked = Ran::of(&mut command).await.expect(1);
    assert_eq!(
        checked.column("status"),
        ["passed", "warning", "failed", "passed", "passed", "warning", "warning", "warning", "warning", "warning"]
    );
    assert!(checked.column("detail")[2].contains(r#"tool_calls = "schema""#));
    site.configure(&format!("{model}tool_calls = \"schema\""));
    site.run(&["model", "check", "default"]).await.expect(0);
}
