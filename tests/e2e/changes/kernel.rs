//! Changes through a shell, on real kernels.

use serde_json::Value;

use crate::support::live::{Live, ONE_LAB};

/// A lab whose routers each have one row, `linux_frr`.
struct Shells {
    lab: Live,
    approvers: [String; 2],
}

impl Shells {
    async fn of(lab: Live) -> Self {
        let inventory = std::fs::read_to_string(lab.site.dir().join("inventory.csv")).unwrap();
        let one_row = |row: &str| match row.split_once("-shell,") {
            Some((node, rest)) => format!("{node},{}\n", rest.replace(",linux,", ",linux_frr,")),
            None => format!("{row}\n"),
        };
        lab.site.write(
            "inventory.csv",
            String::from_iter(inventory.lines().filter(|it| !it.contains(",frr,")).map(one_row)),
        );
        lab.edit(|it| {
            it.replace(
                "[changes]",
                "[changes]\nenabled = true\nper_hour = 99\nper_hour_per_device = 99\nsettle = '60s'",
            )
        });
        let second = lab.site.run(&["token", "create", "second", "--role", "approver"]).await.expect(0).stdout;
        Self { approvers: [lab.site.token("approver").await, second], lab }
    }

    /// For changes that must fail, which wait for all of that time.
    fn settle_briefly(&self) {
        self.lab.edit(|settings| settings.replace("settle = '60s'", "settle = '2s'"));
    }

    async fn propose(&self, device: &str, words: &str, more: &[&str]) -> Value {
        let words = Vec::from_iter(words.split(' '));
        let arguments = [&["change", "propose", device], &words[..], &["--reason", "a test", "--json"], more].concat();
        self.lab.site.run(&arguments).await.expect(0).json().remove(0)
    }

    async fn apply(&self, proposed: &Value) -> Value {
        assert_eq!(proposed["status"], "proposed", "{proposed}");
        let id = proposed["id"].as_str().unwrap();
        // The second approval is refused where one is enough.
        for approver in &self.approvers {
            let _ = self.lab.site.run_as(approver, &["change", "approve", id, "--yes"]).await;
        }
        let applied = self.lab.site.run(&["change", "apply", id, "--json"]).await;
        applied.json().pop().unwrap_or_else(|| panic!("{applied:?}"))
    }

    async fn change(&self, device: &str, words: &str, more: &[&str]) -> Value {
        self.apply(&self.propose(device, words, more).await).await
    }

    async fn shell(&self, node: &str, script: &str) -> String {
        self.lab.exec(node, script).await.expect(0).stdout
    }
}

#[track_caller]
fn assert_ends(change: &Value, status: &str, words: &str) {
    assert!(change["status"] == status && change["detail"].as_str().unwrap().contains(words), "{change}");
}

/// A spare link, so that no change on it disturbs the lab's routing.
const SPARE: &str = "ip link add name spare type veth peer name far && echo 0 >/proc/sys/net/ipv6/conf/spare/disable_ipv6 \
    && ip link set dev spare up && ip link set dev far up && ip address add 198.51.100.1/24 dev spare \
    && ip address add 2001:db8::1/64 dev spare nodad";
const STATE: &str = "ip -o link show dev spare; ip route show root 192.0.2.0/24; ip -6 route show root 2001:db8:1::/48";

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn the_playbooks_mend_a_shut_interface_through_a_shell_and_the_policy_sees_its_routing() {
    let (_turn, shells) = (ONE_LAB.lock().await, Shells::of(Live::up("wan-healthy").await).await);
    let (lab, (edge, core, port)) = (&shells.lab, shells.lab.last_link());
    let uplink = format!("interface-disable interface={}", lab.port(edge, core).unwrap());
    assert_ends(&shells.propose(edge, &uplink, &[]).await, "refused", "every BGP session");
    assert_ends(&shells.propose(edge, "interface-disable interface=lo", &[]).await, "refused", "loopback");

    shells.shell(core, &format!("ip link set dev {port} down")).await;
    let report =
        lab.site.run(&["investigate", "Site A cannot reach site C", "--json"]).await.expect(0).json().remove(0);
    let fix = &report["changes"][0];
    assert_eq!([&fix["device"], &fix["operation"]["name"]], [core, "interface-enable"], "{report}");
    assert!(!lab.passes().await);
    assert_ends(&shells.apply(fix).await, "applied", "a restart loses it");
    assert!(lab.passes().await);

    shells.shell(core, "vtysh -c 'configure terminal' -c 'ip route 192.0.2.0/24 blackhole'").await;
    let is_installed =
        async || Some(shells.shell(core, "ip route show 192.0.2.0/24").await).filter(|it| !it.is_empty());
    crate::support::servers::eventually("FRR installs the route", is_installed).await;
    let removal = shells.propose(core, "static-route-remove prefix=192.0.2.0/24", &[]).await;
    assert_ends(&removal, "unplanned", "routing daemon");
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn each_change_reaches_the_kernel_and_is_undone_or_says_why_not() {
    let (_turn, shells) = (ONE_LAB.lock().await, Shells::of(Live::up("wan-healthy").await).await);
    let host = shells.lab.nodes("A", "host")[0];
    shells.shell(host, SPARE).await;
    let routes = [
        ("prefix=192.0.2.0/25 next_hop=198.51.100.2", "192.0.2.0/25 via 198.51.100.2 dev spare"),
        ("prefix=192.0.2.128/32 interface=spare distance=200", "192.0.2.128 dev spare scope link metric 200"),
        ("prefix=192.0.2.192/26 discard=true", "blackhole 192.0.2.192/26"),
        ("prefix=2001:db8:1::/64 next_hop=2001:db8::2", "2001:db8:1::/64 via 2001:db8::2"),
        ("prefix=2001:db8:1:1::/64 discard=true", "blackhole 2001:db8:1:1::/64"),
    ];
    for (route, shown) in routes {
        for (operation, is_there) in [("add", true), ("remove", false)] {
            let change = shells.change(host, &format!("static-route-{operation} {route}"), &[]).await;
            assert_ends(&change, "applied", "not saved");
            assert_eq!(shells.shell(host, STATE).await.contains(shown), is_there, "{operation} {route}");
        }
    }
    for (words, more, shown) in [
        ("interface-mtu interface=spare mtu=1400", &[][..], "mtu 1400"),
        ("interface-description interface=spare", &["description=to (lab) *"], "alias to (lab) *"),
        ("interface-disable interface=far", &[], "NO-CARRIER"),
        ("interface-enable interface=far", &[], "LOWER_UP"),
    ] {
        assert_ends(&shells.change(host, words, more).await, "applied", "not saved");
        assert!(shells.shell(host, STATE).await.contains(shown), "{words:?}");
    }

    shells.settle_briefly();
    let by_hand = "ip link set dev spare alias '' && ip route add 192.0.2.0/25 via 198.51.100.2 metric 7 proto 4 \
        && ip route add 192.0.2.128/25 via 198.51.100.2 mtu 1300";
    shells.shell(host, by_hand).await;
    let before = shells.shell(host, STATE).await;
    let never = ["--check", &format!("{host} interfaces => name=absent")];
    for words in [
        "static-route-remove prefix=192.0.2.0/25",
        "static-route-add prefix=192.0.2.64/26 next_hop=198.51.100.3",
        "interface-mtu interface=spare mtu=1500",
        "interface-description interface=spare description=x",
    ] {
        assert_ends(&shells.change(host, words, &never).await, "rolled-back", "as it was");
        assert_eq!(shells.shell(host, STATE).await, before, "{words}");
    }
    let off_link = "static-route-add prefix=192.0.2.64/26 next_hop=203.0.113.1";
    shells.shell(host, "ip route add blackhole 203.0.113.0/24").await;
    assert_ends(&shells.change(host, off_link, &[]).await, "failed", "A line was rejected");
    for (words, more, why) in [
        ("interface-mtu interface=spare mtu=1500", &["--save"][..], "lasts until"),
        ("interface-enable interface=absent", &[], "has no interface"),
        ("static-route-remove prefix=192.0.2.128/25", &[], "could not restore"),
        ("static-route-add prefix=2001:db8:1::/64 discard=true distance=9", &[], "distance"),
    ] {
        assert_ends(&shells.propose(host, words, more).await, "unplanned", why);
    }

    // Only its parent tells that the way back runs over `spare`.
    shells
        .shell(host, "ip link add link spare name upper up type macvlan && ip address add 198.18.0.1/24 dev upper")
        .await;
    shells.lab.edit(|settings| settings.replace("[changes]", "[changes]\nmanaged_from = ['198.18.0.9']"));
    assert_ends(&shells.propose(host, "interface-disable interface=spare", &[]).await, "refused", "management path");
    shells.lab.edit(|settings| settings.replace("managed_from = ['198.18.0.9']", ""));

    let shutting = shells.propose(host, "interface-disable interface=spare", &never).await;
    let scope = shutting["plan"]["scope"].as_str().unwrap();
    assert!(scope.contains("the address 2001:db8::1") && scope.contains("the route to 192.0.2.0/25"), "{scope}");
    assert_ends(&shells.apply(&shutting).await, "unknown", "neither as it was");
}

#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn a_change_by_an_account_without_the_privilege_fails() {
    let _turn = ONE_LAB.lock().await;
    let shells = Shells::of(Live::up_with("generated", &["--inventory", "ordinary-user"]).await).await;
    shells.settle_briefly();
    let devices = shells.lab.site.run(&["device", "list", "--json"]).await.expect(0).json();
    let device = devices.iter().find(|it| it["platform"] == "linux").unwrap()["name"].as_str().unwrap();
    let change = shells.change(device, "interface-description interface=lo description=x", &[]).await;
    assert_ends(&change, "failed", "Operation not permitted");
    assert!(!shells.shell(device, "ip link show dev lo").await.contains("alias"));
}
