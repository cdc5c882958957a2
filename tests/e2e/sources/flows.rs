//! Flow packets that go wrong. They are synthetic, in the layouts of RFC 3954 and RFC 7011.

use tokio::net::UdpSocket;

use super::{ask, expect, once_it_shows};
use crate::support::TestSite;
use crate::support::servers::free_port;

const TEMPLATE: [u16; 20] = [0, 40, 256, 8, 8, 4, 12, 4, 1, 4, 2, 4, 10, 4, 14, 4, 22, 4, 21, 4];
const UPTIME: u32 = 3_600_000;

/// A NetFlow 9 packet from an exporter whose clock is years off.
fn packet(number: u32, sets: &[Vec<u8>]) -> Vec<u8> {
    [
        [9 << 16 | sets.len() as u32, UPTIME, 1_000_000_000 + number, number, 0].map(u32::to_be_bytes).concat(),
        sets.concat(),
    ]
    .concat()
}

fn template() -> Vec<u8> {
    TEMPLATE.map(u16::to_be_bytes).concat()
}

/// From 192.0.2.`host` to 198.51.100.1, for a minute that ended so many seconds ago.
fn record(host: u8, bytes: u32, ago: u32) -> Vec<u8> {
    let last = UPTIME - ago * 1000;
    [256 << 16 | 36, 0xc000_0200 + u32::from(host), 0xc633_6401, bytes, 10, 2, 3, last - 60_000, last]
        .map(u32::to_be_bytes)
        .concat()
}

async fn sender(address: &str, port: u16) -> UdpSocket {
    let socket = UdpSocket::bind((address, 0)).await.unwrap();
    socket.connect(("127.0.0.1", port)).await.unwrap();
    socket
}

pub fn collector(more: &str) -> (TestSite, u16) {
    let port = free_port();
    (super::site(&format!("[sources.flows]\nudp = '127.0.0.1:{port}'\n{more}")), port)
}

#[tokio::test]
async fn a_flow_that_stopped_ten_minutes_ago_is_dated_by_our_clock_and_outlasts_the_service() {
    let (site, port) = collector("");
    let (service, began) = (site.serve().await, jiff::Timestamp::now());
    expect(ask(&site, &["flows", "seen"]).await, "unreachable", &["no flow record has ever been received from r1"]);
    let sets = [template(), record(1, 9000, 660), record(1, 9000, 600), record(2, 2000, 5)];
    let own = sender("127.0.0.1", port).await;
    for _delivered_twice in 0..2 {
        own.send(&packet(1, &sets)).await.unwrap();
    }
    let words = once_it_shows(&site, &["flows", "seen", "source=192.0.2.1"], "silence").await;
    assert!(words.contains("in=ifIndex.2 out=ifIndex.3 packets=20 bytes=18000 records=2"), "{words}");
    let silence = words.lines().find(|line| line.contains(" silence ")).unwrap();
    let stopped = silence[..20].parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_mins(10);
    assert!((began.as_second()..=jiff::Timestamp::now().as_second()).contains(&stopped.as_second()), "{silence}");
    assert!(
        silence.contains("resumed=no exporter=heard") && words.contains("nothing was being received from"),
        "{words}"
    );

    service.terminate().await;
    expect(
        ask(&site, &["flows", "top", "interface=3"]).await,
        "data",
        &["direction=out source=192.0.2.1", "percent=90"],
    );
    expect(ask(&site, &["flows", "top", "interface=3", "direction=in"]).await, "empty", &[]);
    for (argument, cause) in
        [("source=r2", "an address or a prefix"), ("port=70000", "65535"), ("interface=Gi0/9", "ifIndex")]
    {
        expect(ask(&site, &["flows", "top", argument]).await, "refused", &[cause]);
    }
}

#[tokio::test]
async fn each_kind_of_loss_is_counted_and_shows_as_a_gap() {
    let (site, port) = collector("");
    let (_service, own, stranger) =
        (site.serve().await, sender("127.0.0.1", port).await, sender("127.0.0.9", port).await);
    stranger.send(&packet(1, &[template(), record(9, 1, 0)])).await.unwrap();
    let whole = packet(55, &[record(8, 1, 0)]);
    for datagram in [
        packet(50, &[record(7, 1, 0)]),
        packet(51, &[template(), record(1, 1, 0)]),
        packet(54, &[record(2, 1, 0)]),
        whole[..whole.len() - 9].to_vec(),
        vec![0; 10_000],
        // After a restart, the old template may mean something else.
        packet(0, &[record(6, 1, 0)]),
        packet(1, &[template(), record(3, 1, 0)]),
    ] {
        own.send(&datagram).await.unwrap();
    }
    let words = once_it_shows(&site, &["flows", "top"], "source=192.0.2.3").await;
    assert_eq!(words.matches(" talker ").count(), 3, "{words}");
    for gap in [
        "2 flow packets from 127.0.0.1 held records that came before their template",
        "about 2 flow packets from 127.0.0.1 never arrived",
        "1 flow packet from 127.0.0.1 dropped as malformed",
        "as oversized",
        "1 restart of the exporter",
    ] {
        assert!(words.contains(gap), "{gap}: {words}");
    }
    assert!(
        site.run(&["source", "check"]).await.expect(0).stdout.contains("1 flow packet from 127.0.0.9 dropped, since")
    );
}

#[tokio::test]
async fn a_flood_stays_within_the_room_that_it_is_given() {
    let (site, port) = collector("max_size = '64 KiB'");
    let (_service, own, mut random) =
        (site.serve().await, sender("127.0.0.1", port).await, fastrand::Rng::with_seed(5));
    for number in 0..1000 {
        let records = (0..30).map(|_| record(random.u8(..), random.u32(..), 0));
        own.send(&packet(number, &Vec::from_iter([template()].into_iter().chain(records)))).await.unwrap();
    }
    once_it_shows(&site, &["flows", "top"], "are no longer kept").await;
    let files = std::fs::read_dir(site.dir().join("state/flows")).unwrap();
    assert!(files.flat_map(|file| file.unwrap().metadata()).map(|file| file.len()).sum::<u64>() < 96 << 10);
}
