//! The console, in a real browser.

use linesman_sim::{Answers, Device};
use serde_json::json;

use crate::support::browser::{Browser, ENTER, ESCAPE};
use crate::support::service::first_line;
use crate::support::{FAST, Ran, TestSite, ios, linesman};

const MARKUP: &str = "<img src=/x onerror=document.title='run'><a href=//other.example>";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_demo_opens_on_its_case_and_every_page_draws() {
    let (mut demo, browser) = (linesman(&["demo", "unsafe-fix", "--web"]).spawn().unwrap(), Browser::start().await);
    browser.open(&first_line(&mut demo).await).await;
    browser.sees("prefix list on").await;
    assert_eq!(
        browser.script("return [location.hash, document.querySelectorAll('.node.fault').length]").await,
        json!(["#/cases/case-1", 1])
    );
    browser.sees("now proposed").await;
    browser.look("case").await;
    browser.script("document.querySelector('button.claim').focus()").await;
    browser.press(ENTER).await;
    browser.sees("Signature checked").await;
    assert_ne!(browser.script("return document.querySelectorAll('dialog mark').length").await, 0);
    browser.look("claim").await;
    browser.press(ESCAPE).await;

    let device = browser.script("return document.querySelector('.node.fault').href.baseVal.slice(1)").await;
    let pages = "/cases /cases/case-1/findings /cases/case-1/checks /alerts /alerts/deliveries /changes /changes/chg-1 /devices \
                 /evidence /evidence?contains=deny /evidence/ev-2 /plugins /limits /overview /network /network/path /cases/flow /state /state/baselines \
                 /state/configurations /state/assertions /admin /admin/tokens /admin/directories /admin/credentials \
                 /plugins/frr /cases/case-1";
    for (form, width, theme) in [("light", 1280, "light"), ("phone", 390, "dark")] {
        browser.resize(width, 860).await;
        browser.script(&format!("document.documentElement.dataset.theme = '{theme}'")).await;
        for page in pages.split(' ').chain(device.as_str()) {
            browser.go(page).await;
            assert_eq!(
                browser.script("return document.querySelector('main .notice.bad')?.innerText").await,
                json!(null),
                "{page}"
            );
            browser.look(&format!("{form}{}", page.replace(['/', '?', '='], "-"))).await;
        }
    }

    browser.resize(1280, 860).await;
    browser.go("/network/path?from=osl-host17&to=prg-host27&at=incident").await;
    browser.becomes("document.querySelector('.mark.bad')?.textContent", json!("no route: route stage")).await;
    browser.look_both_ways("demo-path").await;

    browser.resize(390, 860).await;
    browser.go("/cases/case-1").await;
    let fault = "document.querySelector('.node.fault').getBoundingClientRect()";
    browser.becomes(&format!("{fault}.left >= 0 && {fault}.right <= innerWidth"), json!(true)).await;
    browser.script("document.querySelector('button.claim').click()").await;
    let close = "document.querySelector('dialog [aria-label=Close]')?.getBoundingClientRect()";
    browser.becomes(&format!("{close}?.top >= 0 && {close}.right <= innerWidth"), json!(true)).await;
    assert_eq!(browser.script("return getComputedStyle(document.querySelector('.reply')).whiteSpace").await, "pre");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_operator_signs_in_asks_answers_and_stops_and_planted_markup_stays_text() {
    let description = format!("Interface  Status  Protocol  Description\nGi0/1      down    down      {MARKUP}");
    let r1 = Device::new("r1#", Answers::new().with("show interfaces description", description)).start().await.unwrap();
    let r2 = ios("r2").await;
    let site = TestSite::of(&[("r1", "cisco_ios", &r1), ("r2", "cisco_ios", &r2)], FAST).await;
    Ran::fed(&mut site.command(&["user", "add", "noc", "--role", "operator"]), "correct horse battery").await.expect(0);
    let (sender, service, browser) = (site.token("alerts").await, site.serve().await, Browser::start().await);
    browser.open(&service.url).await;
    browser.type_in("name", "noc").await;
    browser.look("sign-in").await;
    browser.type_in("password", &format!("correct horse battery{ENTER}")).await;
    browser.sees("What is failing").await;
    browser.go("/cases").await;
    browser.type_in("question", &format!("Is r2 well?{ENTER}")).await;
    browser.sees("No cause was established").await;
    browser.look("unresolved").await;
    browser.type_in("question", &format!("Can r1 reach r2?{ENTER}")).await;
    browser.sees("Understood as: traffic from r1 to r2").await;
    browser.sees("1. Is r2 well?").await;
    browser.look("further").await;

    site.run(&["case", "open", &format!("Is Gi0/1 up on r1? {MARKUP}")]).await.expect(0);
    browser.go("/cases/case-2").await;
    let call = async |tool: &str, arguments: serde_json::Value| {
        site.run(&["case", "call", "case-2", tool, &arguments.to_string()]).await.expect(0).stdout
    };
    let read =
        call("run_command", json!({"device": "r1", "command": "show interfaces description", "reason": MARKUP})).await;
    browser.sees("show interfaces description").await;
    browser.click("Widen scope").await;
    browser.type_in("devices", &format!("r2{ENTER}")).await;
    browser.sees("r2").await;
    call("ask_operator", json!({"question": format!("Was it moved? ![x](/x) {MARKUP}")})).await;
    browser.sees("The investigator asks: Was it moved?").await;
    browser.look("awaiting").await;
    browser.type_in("question", &format!("No.{ENTER}")).await;
    browser.sees("accepted").await;
    let finding = json!({"statement": MARKUP, "evidence": read.split_whitespace().nth(1), "quote": "down", "subject": "Gi0/1", "value": "down"});
    call("record_finding", finding).await;
    browser.click("Cancel case").await;
    browser.sees("cancelled").await;
    service
        .post("/api/v1/alerts", &sender, json!({"name": MARKUP, "summary": MARKUP, "device": "r1"}))
        .await
        .expect(200);

    for page in ["/cases", "/alerts", "/cases/case-2/model", "/cases/case-2/findings"] {
        browser.go(page).await;
        browser.sees("<img src=/x").await;
        browser.look(&format!("planted{}", page.replace('/', "-"))).await;
    }
    browser.script("document.querySelector('button.claim').click()").await;
    browser.sees(&format!("down      {MARKUP}")).await;
    let planted = "return [document.querySelectorAll('main img, dialog img, a[href*=other]').length, document.title]";
    assert_eq!(browser.script(planted).await, json!([0, "case-2 · Linesman"]));
    browser.press(ESCAPE).await;

    browser.click("Stop device traffic").await;
    browser.type_in("reason", &format!("a test{ENTER}")).await;
    browser.sees("stopped by user:noc").await;
    browser.look("stopped").await;
    assert_eq!(site.run(&["run", "r2", "show clock", "--json"]).await.column("outcome"), ["refused"]);
    browser.click("Sign out").await;
    browser.sees("Password, or a token").await;
}
