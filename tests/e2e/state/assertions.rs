use super::two_routers;

const FILE: &str = r#"
[[assert]]
name = "no <telnet>"
config = { lacks = "transport input telnet", under = "line vty" }

[[assert]]
name = "gateway"
every = { table = "arp", where = "address=192.0.2.1", holds = "mac=0200.0000.0001", at_least = 2 }

[[assert]]
name = "erp"
reaches = { from = "192.0.2.11", to = "198.51.100.10", port = 443 }
"#;

#[tokio::test]
async fn what_cannot_be_read_never_passes() {
    let (site, [r1, _], [_r1, r2]) = two_routers("").await;
    site.write("assertions.toml", FILE);
    let results = async |code| site.run(&["assert", "--json"]).await.expect(code).column("result");
    assert_eq!(results(1).await, ["pass", "pass", "unknown"]);
    site.run(&["assert", "gateway"]).await.expect(0);
    r1.configure("line vty 0 4\n transport input telnet ssh");
    drop(r2);
    assert_eq!(results(1).await, ["fail", "unknown", "unknown"]);
    let junit = site.run(&["assert", "--junit"]).await.expect(1).stdout;
    assert!(junit.contains(r#"tests="3" failures="1" errors="2""#) && junit.contains("no &lt;telnet&gt;"), "{junit}");
}

#[tokio::test]
async fn a_mistake_names_its_line_its_word_and_the_nearest() {
    let (site, _replies, _routers) = two_routers("").await;
    for (right, wrong, told) in [
        ("reaches", "reachs", ["line 12", "reachs", "\"reaches\""]),
        ("\"arp\"", "\"arpp\"", ["line 8", "\"arpp\"", "\"arp\""]),
        ("mac=", "macc=", ["line 8", "\"macc\"", "\"mac\""]),
        ("port = 443", "protocol = \"tpc\"", ["line 12", "\"tpc\"", "\"tcp\""]),
        ("\"192.0.2.11\"", "\"r11\"", ["line 12", "\"r11\"", "\"r1\""]),
        ("\"erp\"", "\"gateway\"", ["line 11", "\"gateway\"", "earlier"]),
    ] {
        site.write("assertions.toml", FILE.replace(right, wrong));
        let mistake = site.run(&["assert"]).await.expect(2).stderr;
        assert!(told.iter().all(|it| mistake.contains(it)), "{mistake}");
    }
}
