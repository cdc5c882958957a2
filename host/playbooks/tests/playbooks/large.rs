//! How many devices a diagnosis asks, and how many at once.

use linesman_core::Device;

use crate::bench::Net;

const QUESTION: &str = "10.1.0.9 cannot reach 10.2.0.9";
const PATH: [usize; 4] = [0, 100, 200, 300];

/// Four routers in a line among 400, each with eight more neighbours. The last discards the flow.
fn line_among_many() -> Net {
    let router = |number| Device { name: format!("r{number}"), platform: "router".into(), ..Device::default() };
    let mut net = Net::default().with_rows(|rows| rows.extend((0..400).map(router)));
    for number in 0..400 {
        let own = format!("interface=up address=172.{}.{}.1 length=31", 16 + number / 200, number % 200);
        net.set(&format!("r{number}"), "addresses", &own);
    }
    for (place, number) in PATH.into_iter().enumerate() {
        let (name, next) = (format!("r{number}"), place + 1);
        for other in number + 50..number + 58 {
            net.add(&name, "neighbors", &format!("interface=to{other} remote_name=r{other} remote_interface=up"));
        }
        net.add(&name, "addresses", &format!("interface=west address=10.0.{place}.1 length=31"));
        let back =
            if place == 0 { "interface=lan".to_owned() } else { format!("next_hop=10.0.{place}.0 interface=west") };
        net.add(&name, "routes", &format!("prefix=10.1.0.0/24 protocol=static {back}"));
        let Some(far) = PATH.get(next) else { break };
        net.add(&name, "addresses", &format!("interface=east address=10.0.{next}.0 length=31"));
        net.add(&name, "neighbors", &format!("interface=east remote_name=r{far} remote_interface=west"));
        net.add(&name, "routes", &format!("prefix=10.2.0.0/24 protocol=static next_hop=10.0.{next}.1 interface=east"));
    }
    net.add("r0", "addresses", "interface=lan address=10.1.0.1 length=24");
    net.add("r300", "addresses", "interface=lan address=10.2.0.1 length=24");
    net.add("r300", "routes", "prefix=10.2.0.9/32 protocol=static discard=true");
    net.answers("r0", "10.2.0.9", 0);
    net
}

#[tokio::test]
async fn a_search_asks_the_next_hop_and_not_every_neighbour_or_stranger() {
    let net = line_among_many();
    let causes = net.finds(QUESTION).await;
    assert!(matches!(&causes[..], [only] if only.starts_with("r300 ")), "{causes:?}");
    let asked = net.asked.lock().unwrap();
    assert!(!asked.iter().any(|it| ["r150 ", "r250 "].iter().any(|beside| it.starts_with(beside))), "{asked:?}");
    let is_on_the_path = |it: &&String| PATH.iter().any(|number| it.starts_with(&format!("r{number} ")));
    let beyond = Vec::from_iter(asked.iter().filter(|it| !is_on_the_path(it)));
    assert!(beyond.len() < 48 && !beyond.iter().any(|it| it.ends_with("bridge_ports")), "{asked:?}");
}

#[tokio::test]
async fn the_next_router_is_asked_before_the_last_has_given_all_its_tables() {
    let mut net = Net::two_sites();
    net.answers("h1", "10.2.0.9", 0);
    net.finds(QUESTION).await;
    let asked = net.asked.lock().unwrap();
    let turn = |key: &str| asked.iter().position(|it| it == key).unwrap_or_else(|| panic!("{key} in {asked:?}"));
    assert!(turn("r2-sh filters") < turn("r1-sh route_rules"), "{asked:?}");
}
