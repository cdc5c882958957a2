//! Changes on real FRR routers.

use crate::support::browser::Browser;
use crate::support::live::{Live, ONE_LAB};

#[tokio::test]
#[ignore = "needs FRR, OpenSSH, user namespaces and Chromium"]
async fn a_fix_that_does_not_help_is_rolled_back_and_the_proposed_one_restores_traffic() {
    let (_turn, lab) = (ONE_LAB.lock().await, Live::up("wan-prefix-list").await);
    let ((_, core, port), site) = (lab.last_link(), &lab.site);
    let settle = |time: &str| format!("[changes]\nenabled = true\nper_hour_per_device = 99\nsettle = '{time}'");
    lab.edit(|settings| settings.replace("[changes]", &settle("3s")));
    let approver = site.token("approver").await;
    let configuration = async || lab.exec(core, "vtysh -c 'show running-config'").await.expect(0).stdout;
    let change = async |words: &str, more: &[&str]| {
        let arguments = [
            &["change", "propose", core],
            &words.split(' ').collect::<Vec<_>>()[..],
            &["--reason", "a test", "--json"],
            more,
        ]
        .concat();
        let proposed = site.run(&arguments).await.expect(0);
        let id = proposed.column("id").remove(0);
        let _ = site.run_as(&second(site).await, &["change", "approve", &id, "--yes"]).await;
        let _ = site.run_as(&approver, &["change", "approve", &id, "--yes"]).await;
        let applied = site.run(&["change", "apply", &id, "--json"]).await;
        applied.column("status").pop().unwrap_or_else(|| format!("{}{}", proposed.stdout, applied.stderr))
    };
    let before = configuration().await;
    let symptom =
        format!("{} ping destination={} => loss_percent=0", lab.nodes("A", "host")[0], lab.host_address("C").await);
    let useless = "prefix-list-add name=CUSTOMER-IN sequence=7 action=permit prefix=192.0.2.0/24";
    assert_eq!(change(useless, &["--symptom", &symptom]).await, "rolled-back");
    assert_eq!(configuration().await, before);

    lab.edit(|settings| settings.replace(&settle("3s"), &settle("60s")));
    let report = site.run(&["investigate", "Site A cannot reach site C", "--json"]).await.expect(0).json().remove(0);
    let id = report["changes"][0]["id"].as_str().unwrap_or_else(|| panic!("{report}"));
    assert!(configuration().await == before && !lab.passes().await);
    let (service, browser) = (site.serve().await, Browser::start().await);
    browser.open(&format!("{}/#/changes/{id}?token={approver}", service.url)).await;
    browser.click("Approve").await;
    browser.sees("Approve these lines").await;
    browser.look("approving").await;
    browser.click("Approve").await;
    browser.sees("It may be applied until").await;
    site.run(&["change", "apply", id]).await.expect(0);
    assert!(lab.passes().await);

    let peers = site.run(&["collect", "bgp", core, "--json"]).await.expect(0).json();
    let peer = peers
        .iter()
        .find(|peer| peer["values"]["remote_as"] != peer["values"]["local_as"])
        .unwrap_or_else(|| panic!("{peers:?}"));
    let neighbor = peer["values"]["neighbor"].as_str().unwrap();
    for words in [
        format!("interface-description interface={port} description=customer-C"),
        "static-route-add prefix=192.0.2.0/24 discard=true".to_owned(),
        "static-route-remove prefix=192.0.2.0/24".to_owned(),
        format!("bgp-neighbor-soft-reset neighbor={neighbor}"),
        format!("bgp-neighbor-disable neighbor={neighbor}"),
        format!("bgp-neighbor-enable neighbor={neighbor}"),
        format!("interface-disable interface={port}"),
        format!("interface-enable interface={port}"),
    ] {
        assert_eq!(change(&words, &[]).await, "applied", "{words}");
    }
    lab.exec(core, &format!("vtysh -c 'configure terminal' -c 'router bgp' -c 'neighbor {neighbor} remote-as 64999'"))
        .await
        .expect(0);
    assert_eq!(
        change(&format!("bgp-neighbor-remote-as neighbor={neighbor} remote_as={}", peer["values"]["remote_as"]), &[])
            .await,
        "applied"
    );
}

/// What can interrupt traffic in the core needs two approvers.
async fn second(site: &crate::support::TestSite) -> String {
    site.run(&["token", "create", "second", "--role", "approver"]).await.expect(0).stdout
}
