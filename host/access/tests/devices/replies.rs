//! Finding the end of a reply.

use std::time::Duration;

use linesman_access::terminal::{Caps, End};
use linesman_core::Outcome;
use linesman_sim::{Answer, Device, Pager, Split, Step};

use crate::support::*;

fn pause(milliseconds: u64) -> Step {
    Step::Pause(Duration::from_millis(milliseconds))
}

#[tokio::test]
async fn nothing_is_typed_but_the_command_and_probes() {
    let (device, mut client) = connect("cisco_ios", router(table(3))).await;
    assert_eq!(client.session.prompt(), "r1#");
    assert_eq!(device.log().setup_commands(), ["terminal length 0", "terminal width 511"]);
    let before = device.log().bytes().len();
    let reply = client.run(COMMAND).await;
    assert_eq!((reply.text, reply.entered), (table(3), true));
    assert_eq!(device.log().bytes()[before..].trim_ascii_end(), COMMAND.as_bytes());
}

#[tokio::test]
async fn an_empty_reply_is_whole() {
    expect(router(""), "").await;
}

#[tokio::test]
async fn lines_that_end_like_a_prompt_are_data() {
    let lines = ["description to [UPLINK]", "contact <noc@example.com>", "r2#", "r1>", "  r1#", "link to r1#"];
    let steps = lines.iter().flat_map(|line| [Step::raw(line), pause(30), Step::raw("\r\n")]);
    expect(router(Answer(steps.collect())), &lines.join("\n")).await;
}

#[tokio::test]
async fn the_prompt_itself_at_the_end_of_a_packet_is_data() {
    for discards_typeahead in [false, true] {
        let answer = [Step::raw("banner motd ^\r\nr1#"), Step::AwaitInput, Step::raw("\r\n^\r\nend\r\n")];
        expect(Device { discards_typeahead, ..router(answer) }, "banner motd ^\nr1#\n^\nend").await;
    }
}

#[tokio::test]
async fn a_false_prompt_followed_by_a_long_silence_is_data() {
    let answer = [Step::raw("one\r\nr1#"), pause(3500), Step::raw("show version\r\ntwo\r\n")];
    expect(router(answer), "one\nr1#show version\ntwo").await;
}

#[tokio::test]
async fn a_second_false_prompt_that_comes_late_is_probed_too() {
    // The pause must dwarf this machine's own delays, which set what counts as late.
    let again = [Step::AwaitInput, pause(10_000), Step::raw("\r\nr1#"), pause(1000), Step::raw("\r\ntwo\r\n")];
    let answer = Answer([vec![Step::raw("one\r\nr1#")], again.into()].concat());
    expect(router(answer), "one\nr1#\nr1#\ntwo").await;
}

#[tokio::test]
async fn a_second_false_prompt_that_comes_at_once_is_probed_too() {
    let again = [Step::AwaitInput, Step::raw("\r\nr1#"), pause(20), Step::raw("\r\ntwo\r\n")];
    let answer = Answer([vec![Step::raw("one\r\nr1#")], again.into()].concat());
    expect(router(answer), "one\nr1#\nr1#\ntwo").await;
}

#[tokio::test]
async fn a_probe_that_is_echoed_in_mid_reply_leaves_no_blank_line() {
    let (echo, late_answer) = (Step::raw("\r\n"), Step::AfterPrompt("r1#".into()));
    let answer = [Step::raw("one\r\nr1#"), Step::AwaitInput, echo, Step::raw("\r\ntwo\r\n"), late_answer];
    expect(Device { discards_typeahead: true, ..router(answer) }, "one\nr1#\ntwo").await;
}

#[tokio::test]
async fn a_blank_line_after_a_false_prompt_is_data() {
    let answer = [Step::raw("one\r\nr1#"), Step::AwaitInput, Step::raw("\r\n\r\ntwo\r\n")];
    expect(router(answer), "one\nr1#\n\ntwo").await;
}

#[tokio::test]
async fn a_host_name_may_have_any_letters() {
    expect(device("zürich-1#", "row"), "row").await;
}

#[tokio::test]
async fn a_wireless_controllers_pager_is_turned() {
    let pager = Pager { marker: "--More-- or (q)uit".into(), erase: "\r\n".into(), ..Pager::every(7) };
    expect(Device { pager: Some(pager), ..router(table(30)) }, &table(30)).await;
}

#[tokio::test]
async fn a_probe_that_a_pager_eats_shifts_nothing() {
    let answer = [Step::raw("r1#"), Step::AwaitInput, Step::raw("\r\n"), Step::text(table(30))];
    expect(Device { pager: Some(Pager::every(7)), ..router(answer) }, &format!("r1#\n{}", table(30))).await;
}

#[tokio::test]
async fn a_packet_boundary_does_not_end_a_line() {
    let text = "vlan 10\n name r1#users\nr1#show vlan\n name last#";
    for split in [Split::Every(1), Split::Every(3), Split::Random(1)] {
        expect(Device { split, ..router(text) }, text).await;
    }
}

#[tokio::test]
async fn a_prompt_glued_to_the_last_line_is_removed() {
    expect_on("linux", device("noc@h1:~$ ", [Step::raw("first\r\n1")]), "first\n1").await;
}

#[tokio::test]
async fn a_stall_after_the_prompts_name_loses_nothing() {
    let answer = [Step::raw("link to r1#"), Step::AwaitInput, Step::raw("\r\n")];
    expect(router(answer), "link to r1#").await;
}

#[tokio::test]
async fn declared_parts_of_a_prompt_may_change() {
    let failover = [Step::text("row"), Step::SetPrompt("fw/sec/stby# ".into())];
    let (_, reply) = expect_on("cisco_asa", device("fw/pri/act# ", failover), "row").await;
    assert_eq!(reply.new_prompt, None);

    let mut counting = rules("cisco_ios");
    counting.prompt_variable_parts = vec![r"^\* ".into(), r"\.\d+ ".into()];
    let unsaved = [Step::text("row"), Step::SetPrompt("* sw.{n} # ".into())];
    let device = device("sw.{n} # ", unsaved).start().await.unwrap();
    Client::open(&endpoint(&device), gate_with(counting), &login(), None).await.unwrap().expect("row").await;
}

#[tokio::test]
async fn a_new_host_name_is_noted_and_ends_the_session() {
    for name in ["core-1#", "new-r1#"] {
        let (device, mut client) =
            connect("cisco_ios", router([Step::text("row"), Step::SetPrompt(name.into())])).await;
        let reply = client.run(COMMAND).await;
        assert_eq!((reply.end, reply.text.as_str(), reply.new_prompt.as_deref()), (End::Complete, "row", Some(name)));
        assert!(!client.session.is_usable());
        assert_closed(&device).await;
    }
}

#[tokio::test]
async fn configuration_mode_is_noticed_under_a_shortened_name() {
    let prompt = "a-very-long-host-nam(config)#";
    let drifting = device("a-very-long-host-name-indeed#", [Step::SetPrompt(prompt.into())]);
    let (device, mut client) = connect("cisco_ios", drifting).await;
    assert_eq!(client.run(COMMAND).await.end, End::WrongMode { prompt: prompt.into() });
    assert!(!client.run("show clock").await.entered);
    assert_eq!(device.log().commands(), [COMMAND]);
}

#[tokio::test]
async fn a_log_line_in_mid_reply_is_kept_apart() {
    let (_, reply) = expect(router(format!("one\n{LOG_LINE}\ntwo\n\n{LOG_LINE}\nthree")), "one\ntwo\nthree").await;
    assert_eq!(reply.unsolicited, [LOG_LINE; 2]);
}

#[tokio::test]
async fn log_lines_that_were_asked_for_are_data() {
    let text = format!("Log Buffer (4096 bytes):\n{LOG_LINE}\n{LOG_LINE}");
    let (_device, mut client) = connect("cisco_ios", router(text.as_str())).await;
    let reply = client.run("show logging").await;
    assert_eq!((reply.text, reply.unsolicited), (text, vec![]));
}

#[tokio::test]
async fn a_lone_log_line_does_not_become_an_empty_reply() {
    let refusal = "%AAA-3-DENIED: command authorization failed";
    expect(router(refusal), refusal).await;
}

#[tokio::test]
async fn text_after_the_prompt_causes_no_timeout() {
    let broadcast = "\r\nBroadcast message from root@r1 (tty1):\r\n\r\nGoing down in 5 minutes\r\n";
    for after in [format!("\r\n{LOG_LINE}\r\n"), format!("\r\n{LOG_LINE}"), format!("{LOG_LINE}\r\n"), broadcast.into()]
    {
        let (_, reply) = expect(router([Step::text("row"), Step::AfterPrompt(after.clone().into())]), "row").await;
        assert_eq!(reply.unsolicited, after.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_frame_after_a_false_prompt_is_no_broadcast() {
    let text = "r1#\n***\nKeep out\n***\nend";
    expect(router(text), text).await;
}

#[tokio::test]
async fn text_of_no_known_form_after_the_prompt_stays_in_the_reply() {
    let answer = [Step::text("row"), Step::AfterPrompt(b"\r\nfan 2 has failed\r\n".into())];
    expect(router(answer), "row\nr1#\nfan 2 has failed").await;
}

#[tokio::test]
async fn a_spare_prompt_does_not_shift_the_replies() {
    let (_device, mut client) =
        connect("cisco_ios", router([Step::text("row"), Step::AfterPrompt(b"\r\nr1#".into())])).await;
    for _ in 0..3 {
        client.expect("row").await;
    }
}

#[tokio::test]
async fn a_late_reply_cannot_reach_the_next_command() {
    let (device, mut client) = connect("cisco_ios", router([Step::text("early"), Step::Stall])).await;
    let reply = client.run_capped(COMMAND, Caps { total: Duration::from_millis(500), ..CAPS }).await;
    assert_eq!(reply.end.outcome(), Some(Outcome::Timeout));
    assert_closed(&device).await;
    let next = client.run("show clock").await;
    assert_eq!((next.end, next.text.as_str(), next.entered), (End::Disconnected, "", false));
}

#[tokio::test]
async fn silence_is_not_the_end() {
    let answer = [Step::text("Building configuration..."), pause(3500), Step::text("end")];
    expect(router(answer), "Building configuration...\nend").await;
}

#[tokio::test]
async fn a_silent_device_times_out_and_what_came_is_kept() {
    let (_device, mut client) = connect("cisco_ios", router([Step::raw("one\r\nhalf a li"), Step::Stall])).await;
    let idle = Duration::from_secs(5);
    let reply = client.run_capped(COMMAND, Caps { idle, ..CAPS }).await;
    assert_eq!((reply.end, reply.text.as_str()), (End::Silent { after: idle }, "one\nhalf a li"));
}

#[tokio::test]
async fn a_declared_question_is_answered() {
    let answer = [Step::Ask("{ <cr>|brief<K> }:".into()), Step::text("row")];
    let (device, _) = expect_on("huawei_vrp", device("<r1>", answer), "row").await;
    assert_eq!(device.log().replies(), [""]);
}

#[tokio::test]
async fn any_other_question_gets_no_answer() {
    let asking = |question: &'static str| async move {
        let (device, mut client) = connect("cisco_ios", router([Step::Ask(question.into())])).await;
        assert_eq!(client.run(COMMAND).await.end, End::Question { asked: question.into() });
        assert_closed(&device).await;
        assert!(device.log().bytes().ends_with(b"description\n"));
    };
    tokio::join!(asking("Password: "), asking("Proceed? [confirm]"), asking("Continue? (y/n) [n] "));
}

#[tokio::test]
async fn a_huge_reply_arrives_whole() {
    let text = table(100_000);
    let (_device, mut client) = connect("cisco_ios", router(text.as_str())).await;
    let reply = client.run(COMMAND).await;
    assert!(text.len() > 2 << 20, "it must be larger than the SSH window");
    assert!(reply.end == End::Complete && reply.text == text);
}

#[tokio::test]
async fn an_endless_reply_is_cut_at_the_cap() {
    let (device, mut client) = connect("cisco_ios", router([Step::Endless(table(100))])).await;
    let reply = client.run_capped(COMMAND, Caps { bytes: 100_000, ..CAPS }).await;
    assert_eq!((reply.end.outcome(), reply.raw.len()), (Some(Outcome::Truncated), 100_000));
    assert!(reply.text.starts_with(&table(100)));
    assert_closed(&device).await;
}

#[tokio::test]
async fn a_hang_up_is_never_a_whole_reply() {
    for (sent, kept) in [("one\r\ntw", "one\ntw"), ("one\r\nr1#", "one")] {
        let (_device, mut client) = connect("cisco_ios", router([Step::raw(sent), Step::HangUp])).await;
        let reply = client.run(COMMAND).await;
        assert_eq!((reply.end, reply.text.as_str(), reply.entered), (End::Disconnected, kept, true));
    }
}
