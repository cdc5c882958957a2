use tokio::sync::mpsc;

use crate::support::live::{Live, ONE_LAB};
use crate::support::servers::{eventually, mock};

const DROP: &str =
    "nft 'add table inet t; add chain inet t f { type filter hook forward priority 0; }; add rule inet t f";

#[tokio::test]
#[ignore = "needs FRR"]
async fn the_state_of_real_routers_is_compared_asserted_and_predicted() {
    let (_turn, lab) = (ONE_LAB.lock().await, Live::up("wan-healthy").await);
    let ((edge, core, port), site) = (lab.last_link(), &lab.site);
    let (from, to) = (lab.host_address("A").await, lab.host_address("C").await);
    let network = from.rsplit_once('.').unwrap().0;
    assert_eq!(site.run(&["collect", "bgp", "*", "--json"]).await.expect(0).json().len(), 8);
    assert_eq!(site.run(&["discover", "--json"]).await.expect(0).json()[0]["links"].as_array().unwrap().len(), 6);
    site.run(&["assert"]).await.expect(0);
    site.run(&["baseline", "take", "before"]).await.expect(0);
    site.run(&["baseline", "diff", "before"]).await.expect(0);

    let flow = |name: &str, demand: &str, from: &str| {
        format!("[[assert]]\nname = '{name}'\n{demand} = {{ from = '{from}', to = '{to}', port = 3389 }}\n")
    };
    let whole = format!("{network}.0/24");
    let file =
        [flow("open", "reaches", &from), flow("shut", "blocked", &whole), flow("two", "redundant", &from)].concat();
    site.write("assertions.toml", &file);
    let results = async || site.run(&["assert", "--json"]).await.column("result");
    assert_eq!(results().await, ["pass", "fail", "fail"]);

    let propose =
        ["change", "propose", core, "interface-disable", &format!("interface={port}"), "--reason", "a test", "--json"];
    let change = site.run(&propose).await.expect(0).json().remove(0);
    assert_eq!(
        [&change["prediction"]["effects"][0]["name"], &change["prediction"]["effects"][0]["after"]],
        ["open", "fail"]
    );
    let (approver, approve) =
        (site.token("approver").await, ["change", "approve", "chg-1", "--yes", "--acknowledge", "open"]);
    assert!(site.run_as(&approver, &approve[..4]).await.expect(1).stderr.contains("--acknowledge open"));
    site.run_as(&approver, &approve).await.expect(0);

    lab.exec(core, &format!("ip route add blackhole {to}/32")).await.expect(0);
    assert!(site.run(&["assert", "audit-routing"]).await.expect(1).stdout.contains(&format!("discards {to}")));
    lab.exec(core, &format!("ip route del blackhole {to}/32")).await.expect(0);
    site.write(
        "assertions.toml",
        format!("{file}[[assert]]\nname = 'slip'\nconfig = {{ lacks = 'password', under = 'router bpg' }}\n"),
    );
    assert_eq!(site.run(&["assert", "slip", "--json"]).await.expect(1).column("result"), ["unknown"]);

    // One address of the prefix is let through.
    lab.exec(edge, &format!("{DROP} ip saddr != {network}.201 tcp dport 3389 drop'")).await.expect(0);
    let hole = site.run(&["assert", "shut", "--json"]).await.expect(1).column("summary").remove(0);
    assert!(hole.contains(&format!("{network}.201")), "{hole}");
    lab.exec(edge, "nft add rule inet t f tcp dport 3389 drop").await.expect(0);
    assert_eq!(results().await[..2], ["fail", "pass"]);
    assert_eq!(site.run(&["assert", "open", "--at", "before", "--json"]).await.expect(0).column("result"), ["pass"]);
    let differences = site.run(&["baseline", "diff", "before", "--json"]).await.expect(1);
    assert!(
        differences.json().iter().all(|it| it["device"] == edge && it["table"] == "filters"),
        "{}",
        differences.stdout
    );
    let path = ["path", &from, &to, "--port", "3389", "--json", "--at", "before"];
    assert_eq!(site.run(&path[..6]).await.json()[0]["forward"]["ends"][0]["outcome"], "filtered");
    assert_eq!(site.run(&path).await.expect(0).json()[0]["forward"]["ends"][0]["outcome"], "arrives");
}

#[tokio::test]
#[ignore = "needs FRR"]
async fn a_fault_that_nothing_reports_is_noticed_explained_and_delivered() {
    let (_turn, lab, (hooked, mut delivered)) =
        (ONE_LAB.lock().await, Live::up("wan-healthy").await, mpsc::unbounded_channel());
    let ((_, core, _), site, to) = (lab.last_link(), &lab.site, lab.host_address("C").await);
    let url = mock(axum::Router::new().fallback(async move |body: String| drop(hooked.send(body)))).await;
    let watching = "[assertions]\nevery = '1s'\n[alerts]\nwait = '1s'\n[sources.snapshots]\n";
    lab.edit(|settings| format!("{settings}\n{watching}[channels.noc]\nkind = 'webhook'\nurl = '{url}'\n"));
    site.write("assertions.toml", site.run(&["assert", "suggest"]).await.expect(0).stdout);
    let (token, service) = (site.token("viewer").await, site.serve().await);
    eventually("the map is made from the first snapshots", async || {
        (service.get("/api/v1/map", &token).await.status == 200).then_some(())
    })
    .await;
    eventually("all is checked", async || {
        (service.get("/api/v1/assertions", &token).await.status == 200).then_some(())
    })
    .await;
    assert!(service.items("/api/v1/alerts", &token).await.is_empty());

    lab.exec(core, &format!("ip route add blackhole {to}/32")).await.expect(0);
    let message =
        eventually("a report is delivered", async || delivered.try_recv().ok().filter(|it| it.contains("\"causes\"")))
            .await;
    let report = &serde_json::from_str::<serde_json::Value>(&message).unwrap()["report"];
    assert_eq!([&report["verdict"], &report["causes"][0]["device"]], ["fault", core], "{report}");
    assert!(report["causes"][0]["summary"].as_str().unwrap().contains("changed between"), "{report}");
    assert!(report["affects"][0].as_str().unwrap().contains(&to), "{report}");
    let metrics =
        crate::support::service::Reply::to(service.http.get(format!("{}/metrics", service.url)).bearer_auth(&token))
            .await
            .text;
    assert!(metrics.contains("result=\"fail\"} 1"), "{metrics}");
}
