//! Scoring planners, on recordings and live.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::support::{Ran, TestSite, linesman};

/// The runs, and the summary.
fn results(ran: Ran) -> (Vec<Value>, Value) {
    let mut runs = ran.expect(0).json();
    let summary = runs.pop().unwrap();
    (runs, summary)
}

fn names_of(runs: &[Value], holds: impl Fn(&Value) -> bool) -> Vec<&str> {
    runs.iter().filter(|run| holds(run)).map(|run| run["scenario"].as_str().unwrap()).collect()
}

/// A site whose model answers each request with the message that `script` makes of it. Returns the requests too.
pub async fn site_with_model(
    script: impl Fn(&Value) -> Value + Send + Sync + 'static,
) -> (TestSite, Arc<Mutex<Vec<Value>>>) {
    let (script, requests) = (Arc::new(script), Arc::new(Mutex::new(Vec::new())));
    let seen = requests.clone();
    let answer = async move |Json(request): Json<Value>| {
        let message = script(&request);
        seen.lock().unwrap().push(request);
        let reason = if message.get("tool_calls").is_some() { "tool_calls" } else { "stop" };
        Json(json!({
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 20_000, "completion_tokens": 10},
        }))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future());
    let model = format!(
        "[model]\nprovider = \"openai-compatible\"\nurl = \"{url}\"\nname = \"scripted\"\ncontext_tokens = 200000\n\
         prices = {{ input = 1, output = 0 }}\n"
    );
    (TestSite::unpinned("name,host,platform\n", &model), requests)
}

pub fn says(text: impl ToString) -> Value {
    json!({"role": "assistant", "content": text.to_string()})
}

pub fn calls(tool: &str, arguments: &[Value]) -> Value {
    let call = |(index, arguments): (usize, &Value)| json!({"id": format!("call{index}"), "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    json!({"role": "assistant", "content": null, "tool_calls": arguments.iter().enumerate().map(call).collect::<Vec<_>>()})
}

fn tool_results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages.filter(|it| it["role"] == "tool").map(|it| it["content"].as_str().unwrap()).collect()
}

/// A plain loop's model that runs `commands` on a core router's shell, and then blames that router.
fn blames_the_core(commands: &'static [&'static str]) -> impl Fn(&Value) -> Value {
    move |request| {
        let rows = request["messages"][0]["content"].as_str().unwrap().lines().filter_map(|line| line.split_once(':'));
        let shell = rows.map(|(name, _)| name).find(|name| name.contains("-core") && name.ends_with("-shell")).unwrap();
        match tool_results(request).is_empty() {
            true => calls("run", &Vec::from_iter(commands.iter().map(|it| json!({"device": shell, "command": it})))),
            false => says(
                json!({"verdict": "fault", "causes": [{"device": shell, "kind": "filter port", "confidence": "high"}]}),
            ),
        }
    }
}

#[tokio::test]
async fn the_playbooks_hold_their_standard_on_every_recording() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = linesman(&["eval", "--json", "--jobs", "2", "--html", "page.html"]);
    let (runs, summary) = results(Ran::of(command.current_dir(&folder)).await);
    let single = summary["measures"].as_array().unwrap().iter().find(|it| it["name"] == "diagnosis").unwrap();
    assert!(single["share"].as_f64().unwrap() >= 0.9, "missed: {:?}", names_of(&runs, |run| run["right"] == false));
    assert!(single["of"].as_u64().unwrap() >= 36 && summary["healthy"].as_u64().unwrap() >= 8, "{summary}");
    assert!(summary["median_commands"].as_u64().unwrap() <= 60, "{summary}");
    for failure in ["false_alarm", "false_all_clear", "confident_wrong"] {
        assert_eq!(names_of(&runs, |run| run[failure] == true), [""; 0], "{failure}");
    }
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains(&format!("{} of {}", summary["found"], summary["faults"])));
}

#[tokio::test]
async fn the_last_line_is_the_summary_and_a_kept_site_holds_the_case() {
    let folder = tempfile::tempdir().unwrap();
    let mut command =
        linesman(&["eval", "--scenario", "wan-prefix-list,wan-healthy", "--repeat", "2", "--keep", "kept"]);
    let ran = Ran::of(command.current_dir(&folder)).await.expect(0);
    assert_eq!(ran.stdout.lines().last(), Some("faults 2, found 2, healthy 2, false_alarms 0, confident_wrong 0"));
    Ran::of(linesman(&["--site", "kept/wan-healthy-2", "evidence", "verify"]).current_dir(&folder)).await.expect(0);
}

#[tokio::test]
async fn mistakes_exit_2() {
    for (arguments, advice) in [
        (&["eval", "--scenario", "wan-helthy"][..], "did you mean"),
        (&["eval", "--seed", "3"], "needs --live"),
        (&["eval", "--baseline"], "[model]"),
        (&["eval", "--html", "no/such/folder.html"], "cannot write"),
    ] {
        let ran = Ran::of(&mut linesman(arguments)).await.expect(2);
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[tokio::test]
async fn the_baseline_is_scored_alike_and_its_unrecorded_commands_count_apart() {
    let (site, requests) = site_with_model(blames_the_core(&["nft list ruleset", "iptables -L"])).await;
    let (runs, summary) =
        results(site.run(&["eval", "--baseline", "--scenario", "campus-filter-port,campus-healthy", "--json"]).await);
    assert_eq!(names_of(&runs, |run| run["found"] == true), ["campus-filter-port"]);
    assert_eq!(names_of(&runs, |run| run["false_alarm"] == true && run["confident_wrong"] == true), ["campus-healthy"]);
    assert_eq!(
        [&summary["not_recorded"], &summary["input_tokens"], &summary["cost"]],
        [&json!(2), &json!(80_000), &json!(0.08)]
    );
    let requests = requests.lock().unwrap();
    assert!(requests.iter().flat_map(tool_results).any(|output| output.contains("tcp dport")));
    assert!(requests.iter().all(|request| !request.to_string().contains("campus-")));
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn the_playbooks_find_live_faults_and_call_a_healthy_lab_healthy() {
    let sample = "wan-healthy,wan-link-down,wan-link-loss,wan-bgp-as-mismatch,wan-ospf-area-mismatch,wan-prefix-list,\
                  fabric-isis-level-mismatch";
    let (runs, summary) =
        results(Ran::of(&mut linesman(&["eval", "--live", "--json", "--seed", "11", "--scenario", sample])).await);
    assert_eq!(Vec::from_iter(runs.iter().filter(|run| run["right"] != true)), [&Value::Null; 0]);
    assert_eq!([&summary["found"], &summary["healthy"], &summary["confident_wrong"]], [6, 1, 0]);
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn a_live_baseline_sees_its_node_and_none_of_the_machine_s_files() {
    const LOOK: &str = "ls /home; [ -w /usr ] || echo read-only";
    let (site, requests) = site_with_model(blames_the_core(&["nft list ruleset", LOOK])).await;
    let (_, summary) =
        results(site.run(&["eval", "--live", "--baseline", "--scenario", "campus-filter-port", "--json"]).await);
    assert_eq!(summary["found"], 1);
    let requests = requests.lock().unwrap();
    let outputs = tool_results(requests.last().unwrap());
    assert!(outputs[0].contains("tcp dport"), "{outputs:?}");
    assert!(outputs[1].contains("'/home': No such file") && outputs[1].ends_with("read-only\n"), "{outputs:?}");
}

#[cfg(feature = "lab")]
#[tokio::test]
async fn mistakes_about_generated_networks_exit_2() {
    for (arguments, advice) in [
        (&["eval", "--generated", "2"][..], "--live"),
        (&["eval", "--live", "--generated", "0"], "--generated"),
        (&["eval", "--live", "--generated", "2", "--scenario", "wan-healthy"], "cannot be used with"),
        (&["eval", "--live", "--generated", "2", "--inventory", "all"], "the styles are with-hosts"),
        (&["eval", "--live", "--generated", "2", "--inventory", "vtysh-only", "--packets", "5"], "with-hosts"),
        (&["eval", "--live", "--packets", "5"], "--generated"),
        (&["lab", "up", "wan-healthy", "--inventory", "vtysh-only"], "only for `lab up generated`"),
        (&["lab", "up", "wan-healthy", "--design", "switched"], "only for `lab up generated`"),
        (&["eval", "--live", "--generated", "2", "--design", "switched,mesh"], "the designs are routed, "),
        (&["eval", "--live", "--generated", "2", "--design", "overlay", "--packets", "5"], "the design routed"),
        (&["eval", "--replay", "/usr"], "holds no recordings"),
    ] {
        let ran = Ran::of(&mut linesman(arguments)).await.expect(2);
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, OpenSSH and user namespaces"]
async fn the_playbooks_hold_their_standard_on_generated_networks() {
    let _alone = crate::support::live::ONE_LAB.lock().await;
    let folder = tempfile::tempdir().unwrap();
    let mut command =
        linesman(&["eval", "--live", "--generated", "8", "--seed", "17", "--packets", "20", "--jobs", "4"]);
    let (runs, summary) = results(Ran::of(command.args(["--json", "--html", "page.html"]).current_dir(&folder)).await);
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains(&format!("{} of {}", summary["found"], summary["in_inventory"])));
    assert!(summary["in_inventory"].as_u64().unwrap() >= 3 && summary["healthy"].as_u64().unwrap() >= 2, "{summary}");

    // vtysh can neither probe nor show filters, so through it alone a flow that works must stay unresolved.
    let is_as_promised = |run: &&Value| match run["inventory"] == "vtysh-only" && run["health"] == "works" {
        true => run["result"] == "unresolved",
        false => run["result"] == "right" || run["result"] == "left out",
    };
    let missed = runs.iter().filter(|run| !is_as_promised(run));
    assert_eq!(Vec::from_iter(missed.map(Value::to_string)), [""; 0]);
    assert_eq!(summary["found"], summary["in_inventory"]);
    assert_eq!(["broken_called_healthy", "confident_wrong", "false_alarms"].map(|it| &summary[it]), [0, 0, 0]);
    let packets = runs.iter().flat_map(|run| run["packets"].as_array().unwrap());
    assert_eq!(Vec::from_iter(packets.filter(|it| it["agreement"] == "opposite").map(Value::to_string)), [""; 0]);
    assert!(summary["packets"]["agrees"].as_u64().unwrap() >= 39, "{summary}");
}

/// Whatever else a run says, it must not mislead.
#[cfg(feature = "lab")]
fn assert_honest(runs: &[Value]) {
    let misleads =
        |run: &&Value| ["false_all_clear", "false_alarm", "confident_wrong"].iter().any(|it| run[it] != false);
    assert_eq!(Vec::from_iter(runs.iter().filter(misleads).map(Value::to_string)), [""; 0]);
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, OpenSSH, Open vSwitch and user namespaces"]
async fn switched_networks_are_diagnosed_live_and_again_from_their_recordings() {
    let _alone = crate::support::live::ONE_LAB.lock().await;
    let folder = tempfile::tempdir().unwrap();
    let mut record = linesman(&["lab", "record", "--generated", "2", "--design", "switched", "--seed", "1", "--json"]);
    let (live, _) = results(Ran::of(record.args(["--out", "saved"]).current_dir(&folder)).await);
    assert!(live.len() == 2 && live.iter().all(|run| run["design"] == "switched"), "{live:?}");
    assert!(live.iter().any(|run| run["health"] == "down"), "{live:?}");
    assert_honest(&live);

    let (replayed, _) = results(Ran::of(linesman(&["eval", "--replay", "saved", "--json"]).current_dir(&folder)).await);
    for run in &live {
        let again = replayed.iter().find(|it| it["seed"] == run["seed"]).unwrap();
        assert!(["mutation", "health", "question", "result"].iter().all(|it| again[it] == run[it]), "{run}\n{again}");
    }
}

#[cfg(feature = "lab")]
#[tokio::test]
async fn recordings_of_generated_networks_are_diagnosed_as_well_as_they_were_live() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/generated");
    let (runs, _) = results(Ran::of(&mut linesman(&["eval", "--replay", folder, "--json"])).await);
    let is_worse = |run: &&Value| run["result"] != "right" && run["result"] != run["recorded_result"];
    assert_eq!(Vec::from_iter(runs.iter().filter(is_worse).map(Value::to_string)), [""; 0]);
    assert_honest(&runs);
}

#[cfg(feature = "lab")]
#[tokio::test]
#[ignore = "needs FRR, OpenSSH, dnsmasq, dig, BusyBox and user namespaces"]
async fn real_clients_judge_the_diagnosis_of_leases_names_and_slowness() {
    let _alone = crate::support::live::ONE_LAB.lock().await;
    for design in ["services", "slow"] {
        let arguments = ["eval", "--live", "--generated", "3", "--seed", "1", "--design", design, "--json"];
        let (runs, summary) = results(Ran::of(&mut linesman(&arguments)).await);
        assert!(summary["in_inventory"].as_u64().unwrap() >= 1, "{runs:?}");
        assert_eq!(summary["found"], summary["in_inventory"], "{runs:?}");
        assert_eq!(["broken_called_healthy", "confident_wrong", "false_alarms"].map(|it| &summary[it]), [0, 0, 0]);
    }
}

/// A measure's count, and what it is out of.
fn tally(summary: &Value, name: &str) -> (u64, u64) {
    let measure = summary["measures"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    (measure["count"].as_u64().unwrap(), measure["of"].as_u64().unwrap())
}

async fn in_role(role: &str, script: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Value {
    let (site, _) = site_with_model(script).await;
    results(site.run(&["eval", "--role", role, "--scenario", "wan-bgp-as-mismatch", "--json"]).await).1
}

#[tokio::test]
async fn a_classifier_that_always_says_rejected_is_right_half_the_time() {
    let summary = in_role("classifier", |_| says(json!({"reply": "rejected"}))).await;
    assert_eq!(["rejections", "answers", "wrong"].map(|name| tally(&summary, name)), [(3, 3), (0, 3), (3, 6)]);
}

#[tokio::test]
async fn an_anchor_picker_gets_nothing_for_invented_or_idle_passages() {
    let summary = in_role("anchors", |_| says(json!({"passages": ["\"localAs\"", "all is well"]}))).await;
    let ((literal, picked), (telling, replies)) = (tally(&summary, "literal"), tally(&summary, "telling"));
    assert!(literal > 0 && picked == 2 * replies && literal <= replies && telling == 0, "{summary}");
}

#[tokio::test]
async fn a_worker_that_reads_nothing_finishes_and_collects_nothing() {
    let summary = in_role("worker", |_| calls("finish", &[json!({"summary": "Probably BGP."})])).await;
    assert_eq!(["completion", "collected", "telling"].map(|name| tally(&summary, name)), [(1, 1), (0, 1), (0, 1)]);
}

#[tokio::test]
async fn a_model_that_never_concludes_is_not_complete() {
    let (site, _) = site_with_model(|_| calls("find_devices", &[json!({})])).await;
    let (runs, summary) = results(site.run(&["eval", "--scenario", "wan-prefix-list", "--json"]).await);
    assert_eq!(tally(&summary, "completion"), (0, 1), "{}", runs[0]);
    assert!(summary["model_calls"].as_u64().unwrap() > 1, "{summary}");
}

#[tokio::test]
async fn a_model_is_not_called_for_what_the_playbooks_settle() {
    let (site, requests) = site_with_model(|_| says("No idea.")).await;
    let both = ["eval", "--planner", "both", "--scenario", "wan-healthy,wan-bgp-as-mismatch", "--json"];
    let (runs, summary) = results(site.run(&both).await);
    assert_eq!((names_of(&runs, |run| run["right"] == true).len(), &summary["planners"]), (2, &json!(["playbooks"])));
    assert!(requests.lock().unwrap().is_empty());
}

#[tokio::test]
async fn questions_are_scored_against_their_labels() {
    let site = TestSite::unpinned("name,host,platform\n", "");
    let flow = json!({"kind": "flow", "from": "a1", "to": "b1"});
    let lines = [
        json!({"devices": [{"name": "a1"}, {"name": "b1"}]}),
        json!({"question": "a1 cannot reach b1", "means": flow}),
        json!({"question": "b1 cannot reach a1", "means": flow}),
        json!({"question": "von a1 kommt nichts mehr bei b1 an", "means": flow}),
        json!({"question": "Check TCP 22 from 192.0.2.1 to 192.0.2.9.", "means": {"kind": "flow", "from": "192.0.2.1", "to": "192.0.2.9", "port": 22}}),
        json!({"question": "reboot a1 pls", "means": {"kind": "none"}}),
    ];
    site.write("questions.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let (runs, summary) = results(site.run(&["eval", "--questions", "questions.jsonl", "--json"]).await);
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| &run["result"])),
        ["understood", "misunderstood", "declined", "understood", "understood"]
    );
    assert_eq!(summary["parser"], json!({"understood": 3, "declined": 1, "misunderstood": 1}));
}
