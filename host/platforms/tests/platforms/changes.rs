//! The lines of each change, on the platforms that no live test reaches.

use linesman_core::Operation;
use linesman_platforms::Platforms;

/// An operation with its arguments, and then its lines on IOS, EOS and Junos.
const CASES: [(&str, [&str; 3]); 10] = [
    ("interface-disable interface=e1", ["interface e1|shutdown", "interface e1|shutdown", "set interfaces e1 disable"]),
    (
        "interface-mtu interface=e1.0 mtu=9000",
        ["interface e1.0|mtu 9000", "interface e1.0|mtu 9000", "set interfaces e1.0 family inet mtu 9000"],
    ),
    (
        "interface-description interface=e1 description=uplink",
        [
            "interface e1|description uplink",
            "interface e1|description uplink",
            "set interfaces e1 description \"uplink\"",
        ],
    ),
    (
        "static-route-add prefix=192.0.2.0/24 next_hop=10.0.0.1 vrf=red",
        [
            "ip route vrf red 192.0.2.0 255.255.255.0 10.0.0.1",
            "ip route vrf red 192.0.2.0/24 10.0.0.1",
            "set routing-instances red routing-options static route 192.0.2.0/24 next-hop 10.0.0.1",
        ],
    ),
    (
        "static-route-remove prefix=192.0.2.0/24 next_hop=10.0.0.1",
        [
            "no ip route 192.0.2.0 255.255.255.0 10.0.0.1",
            "no ip route 192.0.2.0/24 10.0.0.1",
            "delete routing-options static route 192.0.2.0/24 next-hop 10.0.0.1",
        ],
    ),
    (
        "prefix-list-add name=IN action=permit prefix=192.0.2.0/24 sequence=5",
        [
            "ip prefix-list IN seq 5 permit 192.0.2.0/24",
            "ip prefix-list IN|seq 5 permit 192.0.2.0/24|exit",
            "set policy-options prefix-list IN 192.0.2.0/24",
        ],
    ),
    (
        "prefix-list-remove name=IN action=permit prefix=192.0.2.0/24 sequence=5",
        [
            "no ip prefix-list IN seq 5 permit 192.0.2.0/24",
            "ip prefix-list IN|no seq 5|exit",
            "delete policy-options prefix-list IN 192.0.2.0/24",
        ],
    ),
    (
        "bgp-neighbor-disable neighbor=10.0.0.1 local_as=65000",
        [
            "router bgp 65000|neighbor 10.0.0.1 shutdown",
            "router bgp 65000|neighbor 10.0.0.1 shutdown",
            "set protocols bgp group peers neighbor 10.0.0.1 shutdown",
        ],
    ),
    (
        "bgp-neighbor-remote-as neighbor=10.0.0.1 local_as=65000 remote_as=65001",
        [
            "router bgp 65000|neighbor 10.0.0.1 remote-as 65001",
            "router bgp 65000|neighbor 10.0.0.1 remote-as 65001",
            "set protocols bgp group peers neighbor 10.0.0.1 peer-as 65001",
        ],
    ),
    (
        "bgp-neighbor-soft-reset neighbor=10.0.0.1 direction=in",
        ["clear ip bgp 10.0.0.1 soft in", "clear ip bgp 10.0.0.1 soft in", "clear bgp neighbor 10.0.0.1 soft-inbound"],
    ),
];

#[tokio::test]
async fn each_change_has_its_vendors_lines() {
    let catalog = Platforms::open(None, None).unwrap().catalog();
    for (place, name) in ["cisco_ios", "arista_eos", "juniper_junos"].into_iter().enumerate() {
        let (platform, is_junos) = (catalog.load(name).await.unwrap(), place == 2);
        for (words, expected) in CASES {
            let (kind, arguments) = words.split_once(' ').unwrap();
            // Junos numbers no entries, and has its neighbours in groups.
            let arguments = arguments.split(' ').filter(|it| !(is_junos && it.starts_with("sequence=")));
            let group = (is_junos && words.contains("local_as")).then_some("group=peers");
            let pairs = arguments.chain(group).map(|it| it.split_once('=').unwrap());
            let operation = pairs.fold(Operation::new(kind), |operation, (key, value)| match value.parse::<i64>() {
                Ok(number) => operation.with(key, number),
                Err(_) => operation.with(key, value),
            });
            let lines = platform.render_change(&operation, None).await.map_err(|error| error.to_string());
            assert_eq!(lines.map(|lines| lines.join("|")).as_deref(), Ok(expected[place]), "{name}: {words}");
        }
    }
}
