//! Every source here is synthetic, written from its tool's documentation, and holds the password hunter2.

use std::path::Path;

use linesman_core::Device;
use linesman_site::import::{self, Import, Options};
use linesman_site::inventory::{Change, Merge};
use linesman_site::{PlatformIndex, Site};

use crate::platforms;

fn write(dir: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        std::fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
        std::fs::write(dir.join(name), text).unwrap();
    }
}

fn read(path: &str, files: &[(&str, &str)], options: &Options) -> Result<Import, String> {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), files);
    let result = import::read(&dir.path().join(path), options, &PlatformIndex::new(&platforms()));
    assert!(!format!("{result:?}").contains("hunter"), "{result:?}");
    result.map_err(|error| error.to_string())
}

/// Imports the first file.
fn imported(files: &[(&str, &str)]) -> Import {
    read(files[0].0, files, &Options::default()).unwrap()
}

fn devices(import: &Import) -> Vec<String> {
    let line = |it: &Device| {
        let labels = [&it.site, &it.role, &it.version].into_iter().flatten().map(|label| format!(" {label}"));
        format!(
            "{} {} {} {} [{}]{}",
            it.name,
            it.host,
            it.port,
            it.platform,
            it.tags.join(" "),
            String::from_iter(labels)
        )
    };
    import.devices.iter().map(line).collect()
}

#[track_caller]
fn assert_skipped(import: &Import, expected: &[(&str, &str)]) {
    assert_eq!(import.skipped.len(), expected.len(), "{:?}", import.skipped);
    for (skipped, (row, reason)) in import.skipped.iter().zip(expected) {
        assert!(skipped.row == *row && skipped.reason.contains(reason), "{skipped:?}");
    }
}

#[test]
fn ansible_ini_with_ranges_nested_groups_and_variable_files() {
    let hosts = r#"
; routers
web1 ansible_host=192.0.2.99 ansible_password=hunter2
[core]  # the middle
r[01:02].example.net:2222 ansible_password="hunter2 #x" role='"core router"' # a comment
r3 ansible_host="{{ lookup('env', 'hunter2') }}"
r4 ansible_password='hunter2
[edge]
r02.example.net:99
e1 ansible_host=192.0.2.1 ansible_connection=netconf ansible_port=830
[routers:children]
core
edge
[routers:vars]
ansible_network_os = cisco.ios.ios
site="London"
[edge:vars]
ansible_network_os=junos
ansible_ssh_common_args='-o ProxyJump=hunter2@bastion'
"#;
    let import = imported(&[
        ("hosts", hosts),
        (
            "group_vars/edge/main.yml",
            "site: Paris\nansible_become_password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162",
        ),
        ("group_vars/edge/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n6162"),
        ("host_vars/e1.yaml", "ansible_host: 192.0.2.5\nos_version: '23.4R1'"),
    ]);
    assert_eq!(
        devices(&import),
        [
            "r01.example.net r01.example.net 2222 cisco_ios [core routers] London core router",
            "r02.example.net r02.example.net 2222 juniper_junos [core edge routers] Paris core router",
            "e1 192.0.2.5 22 juniper_junos [edge routers] Paris 23.4R1",
        ]
    );
    assert_skipped(&import, &[("web1", "--platform"), ("r3", "host is a template"), ("line 7", "quote is not closed")]);
    assert!(import.notes[0].contains("vault.yml is encrypted"), "{:?}", import.notes);
    assert!(import.notes[1].ends_with("jump host in site.toml: r02.example.net, e1"), "{:?}", import.notes);
}

#[test]
fn ansible_yaml_merges_siblings_by_priority_then_name() {
    let inventory = "
all:
  vars: {ansible_network_os: eos, ansible_port: 22, ansible_password: hunter2, site: NO}
  children:
    a: {hosts: {one: , two: }, vars: {ansible_port: 1, ansible_group_priority: 10}}
    b: {hosts: {one: , three: }, vars: {ansible_port: 2}}
    c:
      vars: {ansible_port: 3}
      hosts:
        three:
        secret:
          ansible_host: !vault |
            $ANSIBLE_VAULT;1.1;AES256
            6162
      children:
        a0: {hosts: {two: }, vars: {ansible_port: 4}}
";
    let import = imported(&[("inventory", inventory)]);
    let expected =
        ["one one 1 arista_eos [a b] NO", "two two 4 arista_eos [a a0 c] NO", "three three 3 arista_eos [b c] NO"];
    assert_eq!(devices(&import), expected);
    assert_skipped(&import, &[("secret", "host is encrypted")]);
}

#[test]
fn ansible_scripts_are_never_run_but_their_listing_is_read() {
    let listing = r#"{"_meta": {"hostvars": {"r1": {"ansible_host": "192.0.2.1", "ansible_network_os": "ios"},
        "r2": {"ansible_host": {"__ansible_vault": "$ANSIBLE_VAULT;1.1"}, "ansible_network_os": "ios"}}},
        "all": {"children": ["core"]}, "core": {"hosts": ["r1"], "children": ["core"]}}"#;
    let files = [
        ("i/list.json", listing),
        ("i/cloud.py", "#!/bin/sh\necho hunter2"),
        ("i/netbox.yml", "plugin: nb\ntoken: hunter2"),
    ];
    let import = read("i", &files, &Options::default()).unwrap();
    assert_eq!(devices(&import), ["r1 192.0.2.1 22 cisco_ios [core]"]);
    assert_skipped(&import, &[("r2", "host is encrypted")]);
    assert_eq!(import.notes.iter().filter(|note| note.contains("never run")).count(), 2);
    let broken = read("x.yml", &[("x.yml", "all:\n  vars:\n    password: \"hunter2\n\thosts: x")], &Options::default());
    assert!(broken.unwrap_err().contains("not valid YAML"));
}

#[test]
fn nornir_takes_the_first_value_that_is_not_null() {
    let hosts = "
r1: {hostname: 192.0.2.1, password: hunter2, platform: null, groups: [near, far], data: {role: spine, tags: [x y]}}
r2:
  hostname: 192.0.2.2
  connection_options: {netmiko: {platform: juniper_junos_ssh, port: 2022}, napalm: {port: 443}}
r3: {groups: [gone]}
r4: {platform: vyos}
";
    let groups = "near: {groups: [region]}\nregion: {platform: eos, groups: [near], data: {site: a}}\nfar: {platform: ios, port: 2200}";
    let files = [("hosts.yaml", hosts), ("groups.yaml", groups), ("defaults.yaml", "platform: ios\ndata: {site: z}")];
    let import = read("", &files, &Options::default()).unwrap();
    assert_eq!(
        devices(&import),
        ["r1 192.0.2.1 2200 arista_eos [far near region x-y] a spine", "r2 192.0.2.2 2022 juniper_junos [] z"]
    );
    assert_skipped(&import, &[("r3", "\"gone\" is not in groups.yaml"), ("r4", "--map vyos=PLATFORM")]);
    let options = Options { platform_map: vec![("VyOS".into(), "linux".into())], ..Options::default() };
    assert_eq!(read("hosts.yaml", &files, &options).unwrap().devices[2].platform, "linux");
}

#[test]
fn oxidized_follows_its_configuration_and_never_guesses() {
    let config = r"---
password: hunter2
model: junos
prompt: !ruby/regexp /^([\w.@-]+[#>]\s?)$/
groups: {far: {vars: {ssh_port: 2200}}}
source:
  default: csv
  csv:
    file: /nowhere/router.db
    delimiter: !ruby/regexp /:/
    map: {name: 0, ip: 1, model: 2, password: 3, group: 4}
    vars_map: {ssh_port: 5}
model_map:
  cisco: ios
  !ruby/regexp /^ari/: eos
";
    let database = "# name:ip\nr1:192.0.2.1/24:cisco:hunter2:far\nr2:nil::hunter2:near:830\n\nr3::arista\n\
                    r4:192.0.2.4:cisco:x:hunter2:far:22\nr5:2001:db8::5\nr6:192.0.2.6:hunter2\n";
    for path in ["router.db", "config", ""] {
        let import = read(path, &[("router.db", database), ("config", config)], &Options::default()).unwrap();
        let expected =
            ["r1 192.0.2.1 2200 cisco_ios [far]", "r2 r2 830 juniper_junos [near]", "r3 r3 22 arista_eos []"];
        assert_eq!(devices(&import), expected);
        assert_skipped(
            &import,
            &[("line 6", "more fields"), ("line 7", "not a valid IPv4"), ("line 8", "platform is unknown")],
        );
    }
    let alone = [("router.db", "r1:hunter2:ios")];
    assert!(read("router.db", &alone, &Options::default()).unwrap_err().contains("--columns"));
    let options = Options { columns: ["name", "password", "model"].map(String::from).into(), ..Options::default() };
    assert_eq!(devices(&read("router.db", &alone, &options).unwrap()), ["r1 r1 22 cisco_ios []"]);
}

#[test]
fn containerlab_gives_kinds_and_linux_tells_nothing() {
    let generated = "
all:
  children:
    ceos: {hosts: {clab-l-a: {ansible_host: 192.0.2.1, ansible_password: hunter2}, clab-l-b: }}
    nokia_srlinux:
      vars: {ansible_network_os: nokia.srlinux.srlinux, ansible_connection: ansible.netcommon.httpapi}
      hosts: {clab-l-c: {ansible_host: 192.0.2.3}}
    linux: {hosts: {clab-l-d: {ansible_host: 192.0.2.4}}}
    bridge: {hosts: }
";
    let files = [("l.clab.yml", "name: l\ntopology: {nodes: {a: }}"), ("clab-l/ansible-inventory.yml", generated)];
    let import = imported(&files);
    let expected = [
        "clab-l-a 192.0.2.1 22 arista_eos [ceos]",
        "clab-l-b clab-l-b 22 arista_eos [ceos]",
        "clab-l-c 192.0.2.3 22 nokia_srl [nokia_srlinux]",
    ];
    assert_eq!(devices(&import), expected);
    assert_skipped(&import, &[("clab-l-d", "--map linux=PLATFORM")]);
    assert!(read("l.clab.yml", &files[..1], &Options::default()).unwrap_err().contains("deploy the lab"));

    let simple =
        imported(&[("nornir-simple-inventory.yml", "a: {hostname: 192.0.2.1, platform: ceos, password: hunter2}")]);
    assert_eq!(devices(&simple), ["a 192.0.2.1 22 arista_eos []"]);
    let inspect = r#"{"l": [{"lab_name": "l", "name": "clab-l-a", "kind": "linux", "ipv4_address": "192.0.2.1/24"},
        {"name": "clab-l-b", "kind": "ceos", "ipv4_address": "N/A", "ipv6_address": "N/A"}]}"#;
    let options = Options { platform: Some("linux".into()), ..Options::default() };
    let import = read("out", &[("out", inspect)], &options).unwrap();
    assert_eq!(devices(&import), ["clab-l-a 192.0.2.1 22 linux [linux] l"]);
    assert_skipped(&import, &[("clab-l-b", "no management address")]);
}

#[test]
fn merging_keeps_the_operators_file_and_writes_no_formula() {
    let dir = tempfile::tempdir().unwrap();
    let old = "Our routers\nHostname;IP Address;OS;Rack\n# spare\nr1;192.0.2.1/24;IOS;\"A;1\"\n\nr2;192.0.2.2;junos;B";
    write(dir.path(), &[("site.toml", ""), ("inventory.csv", old)]);
    let source =
        "[x]\nR1 ansible_host=192.0.2.9\nr2 ansible_host=192.0.2.2 os=junos\nr3:830 site==1+1\n[x:vars]\nos=ios";
    let offered = imported(&[("hosts", source)]).devices;
    let site = Site::load(dir.path(), &platforms()).unwrap();
    let plan = |update| Merge::plan(&site, &offered, update, &PlatformIndex::new(&platforms())).unwrap();
    assert_eq!(plan(false).changes, [Change::Differs, Change::Unchanged, Change::Added]);
    plan(true).save().unwrap();

    let file = |name| std::fs::read_to_string(dir.path().join(name)).unwrap();
    let new = "Our routers\nHostname;IP Address;OS;Rack;port;site;tags\n# spare\nr1;192.0.2.9;cisco_ios;\"A;1\";;;\n\n\
               r2;192.0.2.2;junos;B\nr3;r3;cisco_ios;;830;'=1+1;x\n";
    assert_eq!([file("inventory.csv"), file("inventory.csv.bak")], [new, old]);
    assert_eq!(Site::load(dir.path(), &platforms()).unwrap().inventory.get("r3"), offered.last());
}

#[test]
fn any_part_of_an_ansible_project_gives_the_variables_beside_its_playbooks() {
    let files = [
        ("p/ansible.cfg", "[defaults]\ninventory = ./net\n"),
        ("p/deploy.yml", "- {hosts: all, tasks: []}"),
        ("p/net/hosts", "[edge]\ne1\n[edge:vars]\nansible_network_os=ios\n"),
        ("p/net/group_vars/edge.yml", "{ansible_port: 1022, role: edge}"),
        ("p/group_vars/all.yml", "role: any"),
        ("p/group_vars/edge.yml", "ansible_port: 2022"),
        ("p/host_vars/e1.yml", "{ansible_host: 192.0.2.5, ansible_password: hunter2}"),
    ];
    let parts = ["p", "p/net"].into_iter().chain(files.iter().map(|(name, _)| *name));
    for (path, files) in parts.map(|path| (path, &files[..])).chain([("p/net/hosts", &files[1..])]) {
        let import = read(path, files, &Options::default()).unwrap();
        assert_eq!(devices(&import), ["e1 192.0.2.5 2022 cisco_ios [edge] edge"], "{path}");
    }
    let settings = [("ansible.cfg", "[defaults]\nremote_port = 830"), ("hosts", "a ansible_network_os=ios")];
    assert_eq!(devices(&read("hosts", &settings, &Options::default()).unwrap()), ["a a 830 cisco_ios []"]);
    let environments = [("i/live/host_vars/a", ""), ("i/test/host_vars/a", "")];
    assert!(read("i", &environments, &Options::default()).unwrap_err().contains("several inventories"));
}

#[test]
fn any_part_of_a_nornir_project_is_read_and_telnet_is_not_taken_for_ssh() {
    let files = [
        ("p/config.yaml", "inventory: {options: {host_file: inv/own.yaml, group_file: inv/kinds.yaml}}"),
        ("p/inv/own.yaml", "{a: {hostname: 192.0.2.1, groups: [old]}, b: {hostname: 192.0.2.2, platform: ios}}"),
        ("p/inv/kinds.yaml", "old: {platform: ios, connection_options: {scrapli: {extras: {transport: telnet}}}}"),
    ];
    for path in ["p", "p/inv", files[0].0, files[1].0, files[2].0] {
        let import = read(path, &files, &Options::default()).unwrap();
        assert_eq!(devices(&import), ["a 192.0.2.1 23 cisco_ios [old]", "b 192.0.2.2 22 cisco_ios []"], "{path}");
        let ways = Vec::from_iter(import.devices.iter().map(|device| device.ways_in()[0].to_string()));
        assert_eq!(ways, ["telnet://192.0.2.1:23", "ssh://192.0.2.2:22"]);
    }
}

#[test]
fn a_topology_gives_the_addresses_that_it_fixes() {
    let topology = "{name: l, topology: {defaults: {kind: ceos}, nodes: {a: {mgmt-ipv4: 192.0.2.1}, b: {}}}}";
    let import = read("", &[("l.clab.yml", topology)], &Options::default()).unwrap();
    assert_eq!(devices(&import), ["clab-l-a 192.0.2.1 22 arista_eos [ceos]"]);
    assert_skipped(&import, &[("clab-l-b", "deploy the lab")]);
}

#[test]
fn netboxs_export_is_imported_or_is_itself_the_inventory() {
    let export = "Name,Status,Manufacturer,Type,IP Address,Platform\n\
        s1,Active,Cisco,C9300,192.0.2.1/24,Cisco IOS\np1,Active,Generic,Panel,,\n\
        u1,Active,Generic,UPS,192.0.2.2/24,\ns2,Planned,Cisco,C9300,192.0.2.3/24,Cisco IOS\n";
    let import = imported(&[("netbox_devices.csv", export)]);
    assert_eq!(devices(&import), ["s1 192.0.2.1 22 cisco_ios []"]);
    assert_skipped(&import, &[("p1", "no primary address"), ("u1", "no platform"), ("s2", "Planned")]);

    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), &[("site.toml", ""), ("inventory.csv", export)]);
    let site = Site::load(dir.path(), &platforms()).unwrap();
    assert_eq!(site.inventory.devices().len(), 1);
    assert!(site.warnings.iter().any(|warning| warning.to_string().contains("p1, u1, s2")));
}
