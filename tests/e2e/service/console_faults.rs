//! What the console must never do: stop silently, say what is not so, repeat an action or lose what was typed.

use linesman_sim::{Device, Running};
use serde_json::json;

use crate::support::browser::{Browser, ENTER};
use crate::support::service::Service;
use crate::support::{FAST, TestSite, ios_answers};

struct Console {
    browser: Browser,
    service: Service,
    site: TestSite,
    token: String,
    _device: Running,
}

impl Console {
    /// Signed in as an operator.
    async fn open() -> Self {
        let answers = ios_answers().with("show running-config", "hostname r1\nip prefix-list A permit 10.0.0.0/8\nend");
        let device = Device::new("r1#", answers).start().await.unwrap();
        let site = TestSite::of(&[("r1", "cisco_ios", &device), ("edge2", "cisco_ios", &device)], FAST).await;
        let (token, service, browser) = (site.token("operator").await, site.serve().await, Browser::start().await);
        browser.open(&format!("{}/#/cases?token={token}", service.url)).await;
        browser.sees("There are no cases yet").await;
        Self { browser, service, site, token, _device: device }
    }

    async fn cases(&self) -> usize {
        self.service.items("/api/v1/cases", &self.token).await.len()
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_stop_switch_works_beside_many_tabs_keeps_the_first_reason_and_is_not_lifted_by_one_tap() {
    let Console { browser, service, site, .. } = &Console::open().await;
    site.run(&["investigate", &format!("hello\n{}", "a pasted line\n".repeat(60))]).await.expect(0);
    for _ in 0..7 {
        browser.open_in_a_tab(&format!("{}/#/cases/case-1", service.url)).await;
        browser.sees("No cause was established").await;
    }
    assert_eq!(browser.script("return document.querySelector('h1').innerText").await, "hello");
    browser.click("Stop device traffic").await;
    browser.type_in("reason", &format!("the first reason{ENTER}")).await;
    browser.sees("Device traffic is halted").await;
    site.run(&["stop", "--reason", "the second reason"]).await.expect(0);
    browser.sees("the second reason").await;
    browser.sees("the first reason").await;

    browser.resize(1280, 400).await;
    let banner =
        "scrollTo(0, 9999); return [scrollY > 0, document.querySelector('.banners').getBoundingClientRect().top]";
    assert_eq!(browser.script(banner).await, json!([true, 0]));
    browser.click("Allow it again").await;
    browser.sees("Allow device traffic again?").await;
    browser.look("allow-again").await;
    assert_eq!(site.run(&["run", "r1", "show version", "--json"]).await.column("outcome"), ["refused"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn lists_stay_current_after_older_and_a_search_is_made_again() {
    let console = Console::open().await;
    let Console { browser, service, site, .. } = &console;
    let sender = site.token("alerts").await;
    let alert = |name: String| json!({"name": name, "labels": {"rack": format!("rack-of-{name}")}});
    service
        .post("/api/v1/alerts", &sender, (0..55).map(|number| alert(format!("old{number}x"))).collect())
        .await
        .expect(200);
    browser.go("/alerts").await;
    browser.click("Older").await;
    browser.becomes("document.querySelectorAll('tbody tr').length", json!(55)).await;
    service.post("/api/v1/alerts", &sender, alert("newest".into())).await.expect(200);
    browser.sees("rack=rack-of-newest").await;
    browser.look("alerts").await;
    browser.click("newest").await;
    browser.sees("Labels").await;
    browser.look("alert").await;
    browser.script("history.back()").await;
    browser.becomes("document.querySelectorAll('tbody tr').length", json!(56)).await;

    browser.go("/evidence").await;
    browser.type_in("contains", &format!("uptime{ENTER}")).await;
    browser.sees("No record matches").await;
    site.run(&["run", "r1", "show version"]).await.expect(0);
    browser.click("Search").await;
    browser.sees("show version").await;
    browser.type_in("case", &format!("1{ENTER}")).await;
    browser.sees("No record matches").await;
    browser.type_in("case", &format!("x{ENTER}")).await;
    browser.sees("A case is written as").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_retry_after_a_lost_answer_opens_one_case_and_typed_text_outlasts_a_theme_and_a_session() {
    let console = Console::open().await;
    let browser = &console.browser;
    let question = "document.querySelector('textarea').value";
    browser.type_in("question", "hello").await;
    browser.script("document.querySelector('main > div').id = 'before'").await;
    browser.click("Times:").await;
    browser.becomes(&format!("[document.getElementById('before'), {question}]"), json!([null, "hello"])).await;

    let address = browser.script("return location.hash.slice(1)").await;
    browser.go("/alerts").await;
    browser.go(address.as_str().unwrap()).await;
    browser.becomes(question, json!("hello")).await;

    browser.script("fetch('/api/v1/session', {method: 'DELETE', headers: {'X-Linesman-Request': '1'}})").await;
    browser.sees("Your session has ended").await;
    browser.type_in("password", &format!("{}{ENTER}", console.token)).await;
    browser.becomes(&format!("[document.querySelector('dialog'), {question}]"), json!([null, "hello"])).await;

    let lose_one_answer =
        "const real = fetch; window.fetch = async (url, options) => { const answer = await real(url, options);
        if (options.method !== 'POST') return answer; window.fetch = real; throw new TypeError(); }";
    browser.script(lose_one_answer).await;
    browser.click("Investigate").await;
    browser.sees("may or may not have been done").await;
    browser.click("Investigate").await;
    browser.sees("No cause was established").await;
    assert_eq!(console.cases().await, 1);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn devices_are_found_by_selector_and_a_reply_is_shown_as_it_was_filtered_or_refused() {
    let console = Console::open().await;
    let browser = &console.browser;
    let names = "[...document.querySelectorAll('tbody a')].map(it => it.innerText)";
    browser.go("/devices").await;
    browser.type_in("filter", "edge*").await;
    browser.becomes(names, json!(["edge2"])).await;
    browser.go("/devices/r1").await;
    browser.type_in("command", &format!("show running-config | include prefix{ENTER}")).await;
    browser
        .becomes("document.querySelector('.reply')?.innerText.trim()", json!("ip prefix-list A permit 10.0.0.0/8"))
        .await;
    browser.script("document.querySelector('[name=command]').value = ''").await;
    browser.type_in("command", &format!("reload{ENTER}")).await;
    browser.becomes("document.querySelector('.record > .notice').className", json!("notice warn")).await;
    browser.script("history.back()").await;
    browser
        .becomes(&format!("[document.querySelector('[name=filter]')?.value, {names}]"), json!(["edge*", ["edge2"]]))
        .await;

    browser.resize(390, 860).await;
    let menu = "const { width, height } = document.querySelector('.brand .button').getBoundingClientRect(); return [width, height]";
    assert_eq!(browser.script(menu).await, json!([44, 44]));
}
