//! DHCP and DNS. r1 relays for h1, and h2 serves both.

use crate::bench::Net;

const NO_ADDRESS: &str = "h1 is not getting an IP address";
const NO_NAME: &str = "h1 cannot resolve www.corp.test";
const SERVES: &str =
    "protocol=udp address=0.0.0.0 port=67 state=listen\nprotocol=udp address=0.0.0.0 port=53 state=listen";
const POOL: &str = "kind=dhcp_pool first=10.1.0.8 last=10.1.0.9 length=24 implies_options=true";

fn served() -> Net {
    let mut net = Net::two_sites().with_services();
    net.edit("h1", "addresses", "length=24", "length=24 leased=true");
    net.set("h1", "resolvers", "kind=resolver address=10.2.0.9");
    net.set("h1", "name_lookup", "status=answered addresses=10.2.0.9 time_ms=1 name=www.corp.test");
    net.set("r1-sh", "dhcp", "kind=dhcp_relay address=10.1.0.1 server=10.2.0.9").set("r1-sh", "sockets", SERVES);
    net.set("h2", "dhcp", POOL).set("h2", "sockets", SERVES);
    net.set("h2", "dns", "kind=dns_record names=www.corp.test addresses=10.2.0.9");
    net
}

fn unleased() -> Net {
    let mut net = served();
    net.set("h1", "addresses", "");
    net
}

#[tokio::test]
async fn a_lease_that_is_held_is_healthy_and_one_that_is_not_never_is() {
    assert_eq!(served().finds("Is DHCP working for h1?").await, ["healthy"]);
    assert_eq!(unleased().finds("Is DHCP working for h1?").await, ["unresolved"]);
}

#[tokio::test]
async fn each_obstacle_to_a_lease_is_named_on_its_own_node() {
    let full = "kind=dhcp_lease address=10.1.0.8 mac=02:00:00:00:09:01\nkind=dhcp_lease address=10.1.0.9 mac=02:00:00:00:09:02";
    for (row, operation, reply, expected) in [
        ("r1-sh", "sockets", "", "r1 dhcp-no-relay high"),
        ("r1-sh", "dhcp", "kind=dhcp_relay address=10.0.0.1 server=10.2.0.9", "r1 dhcp-no-relay high"),
        ("r1-sh", "dhcp", "kind=dhcp_relay address=10.1.0.1 server=10.2.0.1", "r1 dhcp-no-relay high"),
        ("h2", "sockets", "", "h2 dhcp-no-server high"),
        ("h2", "dhcp", "kind=dhcp_pool first=10.7.0.8 last=10.7.0.9", "h2 dhcp-no-server high"),
        ("h2", "dhcp_leases", full, "h2 dhcp-pool-empty high"),
        (
            "r2-sh",
            "filters",
            "chain=transit hook=forward action=drop protocol=udp destination_port=67",
            "r2 filter-port high",
        ),
    ] {
        assert_eq!(unleased().set(row, operation, reply).finds(NO_ADDRESS).await, [expected], "{row} {operation}");
    }
}

#[tokio::test]
async fn settings_that_were_not_read_prove_no_absence() {
    let mut net = unleased();
    net.set("r1-sh", "dhcp", "kind=service_setting name=unread value=/srv/relay.conf");
    assert_eq!(net.finds(NO_ADDRESS).await, ["unresolved"]);
}

#[tokio::test]
async fn a_gateway_that_came_with_the_lease_is_the_servers_fault() {
    let mut net = served();
    net.set("h2", "dhcp", &format!("{POOL}\nkind=dhcp_option name=gateway addresses=10.1.0.7"));
    net.edit("h1", "routes", "10.1.0.1", "10.1.0.7").answers("h1", "10.2.0.9", 0).answers("r1-sh", "10.1.0.7", 0);
    assert_eq!(net.finds("h1 cannot reach h2").await, ["h2 dhcp-wrong-option high"]);

    net.edit("h1", "addresses", " leased=true", "");
    assert!(net.finds("h1 cannot reach h2").await[0].starts_with("h1 wrong-gateway"));
    assert!(net.asked.lock().unwrap().iter().all(|asked| !asked.contains("dhcp")));
}

#[tokio::test]
async fn a_second_server_is_a_rogue_only_if_its_options_are_wrong() {
    let mut net = served();
    let own = "kind=dhcp_relay address=10.1.0.1 server=10.2.0.9\nkind=dhcp_pool first=10.1.0.50 last=10.1.0.60";
    net.set("r1-sh", "dhcp", &format!("{own}\nkind=dhcp_option name=gateway addresses=10.1.0.1"));
    assert_eq!(net.finds("Is DHCP working for h1?").await, ["healthy"]);
    net.set("r1-sh", "dhcp", &format!("{own}\nkind=dhcp_option name=gateway addresses=192.168.1.1"));
    assert_eq!(net.finds("Is DHCP working for h1?").await, ["r1 dhcp-rogue-server medium"]);
}

#[tokio::test]
async fn a_silent_resolver_is_down_or_is_none() {
    let mut net = served();
    assert_eq!(net.finds(NO_NAME).await, ["healthy"]);
    net.set("h1", "name_lookup", "status=silent name=www.corp.test").set("h2", "sockets", "");
    assert_eq!(net.finds(NO_NAME).await, ["h2 dns-no-answer high"]);
    net.set("h2", "sockets", SERVES).set("h1", "resolvers", "kind=resolver address=10.2.0.1");
    assert_eq!(net.finds(NO_NAME).await, ["h1 dns-wrong-resolver high"]);
    net.set("h2", "dhcp", &format!("{POOL}\nkind=dhcp_option name=resolver addresses=10.2.0.1"));
    assert_eq!(net.finds(NO_NAME).await, ["h2 dhcp-wrong-option high"]);
}

#[tokio::test]
async fn a_record_is_wrong_where_its_namesake_has_another_address() {
    let mut net = served();
    net.set("h1", "name_lookup", "status=answered addresses=10.2.0.7 time_ms=1 name=h2.corp.test");
    net.set("h2", "dns", "kind=dns_record names=h2.corp.test addresses=10.2.0.7");
    net.answers("h1", "10.2.0.7", 0).answers("r2-sh", "10.2.0.7", 0);
    assert_eq!(net.finds("h1 cannot reach h2.corp.test").await, ["h2 dns-wrong-answer high"]);
}

#[tokio::test]
async fn one_slow_answer_is_chance_and_three_are_never_sure() {
    let slow = "status=answered addresses=10.2.0.9 time_ms=900 name=www.corp.test";
    let mut net = served();
    net.set("h1", "name_lookup", slow);
    assert_eq!(net.finds("h1 is slow to resolve www.corp.test").await, ["h2 dns-slow medium"]);
    net.then("h1", "name_lookup", &slow.replace("900", "2"));
    assert_eq!(net.finds("h1 is slow to resolve www.corp.test").await, ["healthy"]);
}

#[tokio::test]
async fn a_name_that_no_device_can_resolve_is_said_to_be_so() {
    let diagnosis = Net::two_sites().diagnose("h1 cannot reach www.corp.test").await;
    assert_eq!(diagnosis.verdict, linesman_core::Verdict::Unresolved);
    assert!(diagnosis.gaps[0].summary.starts_with("www.corp.test could not be resolved"), "{:?}", diagnosis.gaps);
}
