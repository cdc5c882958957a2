//! Pagers, echoes, escape sequences and odd bytes.

use std::time::Duration;

use linesman_access::terminal::{Caps, End};
use linesman_core::description::TerminalRules;
use linesman_core::description::terminal::{self, Enter, Keystroke, Probe};
use linesman_sim::{Device, Echo, Pager, Split, Step};

use crate::support::*;

/// Blank, short and indented lines fall on page breaks, where debris would show.
const AWKWARD: &str = "one\ntwo\n\n  indented\nx\n\n\n a line that is longer than any marker  \n\nlast";

fn pager(marker: &str, erase: &str) -> Option<Pager> {
    Some(Pager { marker: marker.into(), erase: erase.into(), ..Pager::every(1) })
}

#[tokio::test]
async fn a_rejected_setup_leaves_a_pager_that_is_driven() {
    let rejection = "Command authorization failed.";
    let paging =
        Device { pager: Some(Pager::every(24)), setup_rejection: Some(rejection.into()), ..router(table(200)) };
    let (_device, mut client) = connect("cisco_ios", paging).await;
    assert_eq!(client.session.landing().setup[0].text, rejection);
    client.expect(&table(200)).await;
}

#[tokio::test]
async fn paged_output_equals_unpaged_output() {
    let one_by_one = "\x08 \x08".repeat(10);
    let styles = [
        ("cisco_ios", "r1#", Some(Pager::every(1))),
        ("cisco_ios", "r1#", pager(" --More-- ", &one_by_one)),
        ("cisco_ios", "r1#", pager("--More--", "\r\n")),
        ("cisco_ios", "r1#", pager("--More--", "\x1b[2K\r")),
        ("cisco_nxos", "r1# ", pager("\x1b[7m--More--\x1b[m", "\r\x1b[K")),
        ("cisco_asa", "fw# ", pager("<--- More --->", "\r              \r")),
        ("juniper_junos", "noc@r1> ", pager("---(more 42%)---", "\r                    \r")),
        ("huawei_vrp", "<r1>", pager("  ---- More ----", "\x1b[42D                                          \x1b[42D")),
    ];
    for (platform, prompt, pager) in styles {
        for split in [Split::Whole, Split::Every(1)] {
            expect_on(platform, Device { pager: pager.clone(), split, ..device(prompt, AWKWARD) }, AWKWARD).await;
        }
    }
}

#[tokio::test]
async fn a_pager_that_leaves_a_blank_line_can_be_declared() {
    let declared = terminal::Pager { pattern: "--More--".into(), answer: Keystroke::Space, leaves_blank_line: true };
    let gate = gate_with(TerminalRules { pagers: vec![declared], ..rules("cisco_ios") });
    let device = Device { pager: pager("--More--", "\r        \r\n"), ..router(AWKWARD) }.start().await.unwrap();
    Client::open(&endpoint(&device), gate, &login(), None).await.unwrap().expect(AWKWARD).await;
}

#[tokio::test]
async fn a_marker_within_a_line_is_data() {
    let text = "description press space at --More--\n--More-- is what it says\nend";
    expect(Device { split: Split::Every(1), ..router(text) }, text).await;
}

#[tokio::test]
async fn an_endless_pager_stops_at_the_page_cap() {
    let gate = gate_with(TerminalRules { max_pages: 5, ..rules("cisco_ios") });
    let device =
        Device { pager: Some(Pager::every(2)), ..router([Step::Endless("row".into())]) }.start().await.unwrap();
    let reply = Client::open(&endpoint(&device), gate, &login(), None).await.unwrap().run(COMMAND).await;
    assert_eq!((reply.end, reply.text), (End::TooManyPages { pages: 5 }, ["row"; 10].join("\n")));
}

#[tokio::test]
async fn a_device_wide_pager_is_turned_not_configured() {
    let paging = Device { pager: pager("--More-- ", "\r         \r"), ..device("fw1 # ", AWKWARD) };
    let (device, _) = expect_on("fortinet", paging, AWKWARD).await;
    assert_eq!(device.log().setup_commands(), [""; 0]);
}

#[tokio::test]
async fn the_echo_is_compared_as_it_is_rendered() {
    let wrapped = |with| Echo::Wrapped { columns: 9, with };
    let echoes = [
        wrapped("\r\n"),
        wrapped(" \r"),
        wrapped(" \x08"),
        wrapped(" \x1b[1D"),
        Echo::Scrolled(16),
        Echo::Repainted,
        Echo::Interrupted(format!("\r\n{LOG_LINE}\r\n")),
        Echo::Interrupted(format!("{LOG_LINE}\r\n")),
        Echo::Interrupted(format!("\r\n{LOG_LINE}\r\nr1#show in")),
    ];
    for echo in echoes {
        for split in [Split::Whole, Split::Every(1)] {
            let (_device, mut client) =
                connect("cisco_ios", Device { echo: echo.clone(), split, ..router("row") }).await;
            let reply = client.run(COMMAND).await;
            assert_eq!((reply.end, reply.text.as_str()), (End::Complete, "row"), "{echo:?}");
        }
    }
}

#[tokio::test]
async fn a_slow_echo_is_waited_for() {
    let slow = Device { echo: Echo::Delayed(Duration::from_millis(3500)), ..router("row") };
    assert_eq!(connect("cisco_ios", slow).await.1.run(COMMAND).await.text, "row");
}

#[tokio::test]
async fn an_altered_command_never_gets_its_enter() {
    let altered = |echo: Echo| async move {
        let (device, mut client) = connect("cisco_ios", Device { echo, ..router("row") }).await;
        let reply = client.run(COMMAND).await;
        assert!(matches!(reply.end, End::WrongEcho { .. }) && !reply.entered, "{reply:?}");
        assert_closed(&device).await;
        assert!(device.log().commands().is_empty() && device.log().bytes().ends_with(COMMAND.as_bytes()));
    };
    tokio::join!(
        // The first of these swallows a space.
        altered(Echo::Loses(4)),
        altered(Echo::Loses(9)),
        altered(Echo::Interrupted("\r\nALARM: fan 2\r\nhas failed\r\nr1#".into())),
    );
}

#[tokio::test]
async fn an_echo_that_stops_short_never_gets_its_enter() {
    let (device, mut client) =
        connect("cisco_ios", Device { echo: Echo::Loses(COMMAND.len() - 1), ..router("") }).await;
    let reply = client.run_capped(COMMAND, Caps { idle: Duration::from_millis(300), ..CAPS }).await;
    assert!(matches!(reply.end, End::Silent { .. }) && !reply.entered);
    assert_eq!(device.log().commands(), [""; 0]);
}

#[tokio::test]
async fn a_platform_may_declare_that_it_has_no_echo() {
    let gate = gate_with(TerminalRules { echo: false, ..rules("cisco_ios") });
    let device = Device { echo: Echo::Silent, ..router("row") }.start().await.unwrap();
    Client::open(&endpoint(&device), gate, &login(), None).await.unwrap().expect("row").await;
}

#[tokio::test]
async fn escape_sequences_are_rendered_and_never_passed_on() {
    let drawn =
        "\x1b]0;title\x07\x1b[1;32mup\x1b[0m\x1b[3Cok\x1b(B\r\nwrong\r\x1b[Kright\r\nab\x08c\x1b]open\r\nlast\x1b[\r\n";
    let coloured = device("\x1b[?2004h\x1b[01;32mr1\x1b[0m#\x1b[5n", [Step::raw(drawn)]);
    let (device, reply) = expect(Device { split: Split::Every(1), ..coloured }, "up   ok\nright\nac\nlast").await;
    assert!(reply.raw.windows(drawn.len()).any(|bytes| bytes == drawn.as_bytes()));
    assert!(!device.log().bytes().contains(&0x1b), "this profile answers no query");
}

#[tokio::test]
async fn a_prompt_placed_by_cursor_address_is_found() {
    let prompt = "\x1b[24;1H\x1b[2K\x1b[24;1Hsw 1# \x1b[24;7H\x1b[?25h";
    let greeting = vec![Step::raw("\x1b[2J\x1b[1;1HYour previous login was on Monday")];
    expect_on("hp_procurve", Device { greeting, line_end: "\x1bE", ..device(prompt, "one\ntwo") }, "one\ntwo").await;
}

#[tokio::test]
async fn declared_queries_get_fixed_replies_and_the_name_its_suffix() {
    let greeting = vec![Step::raw("\x1b[9999B\x1b[6n"), Step::AwaitInput];
    let (device, error) =
        fail("mikrotik_routeros", Device { greeting: [greeting, vec![Step::HangUp]].concat(), ..router("") }).await;
    assert_eq!(device.log().bytes(), b"\x1b[1000;511R", "{error}");
    let logged_in = linesman_sim::EventKind::LoggedIn { username: "noc+ct511w4098h".into() };
    assert!(device.log().events().iter().any(|event| event.kind == logged_in));
}

#[tokio::test]
async fn line_ends_and_nuls_are_normalised() {
    for line_end in ["\n", "\r\n", "\n\r", "\r\r\n", "\r\0\n", "\r\n\0"] {
        expect(Device { line_end, ..device("\rr1# ", "one\n\ntwo") }, "one\n\ntwo").await;
    }
}

#[tokio::test]
async fn a_stray_carriage_return_hides_nothing() {
    expect(router([Step::raw("state down\rstate up\r\n")]), "state down\nstate up").await;
}

#[tokio::test]
async fn enter_and_the_probe_are_the_profiles() {
    let gate = gate_with(TerminalRules { enter: Enter::Crlf, probe: Probe::SpaceEnter, ..rules("cisco_ios") });
    let device = router("row").start().await.unwrap();
    Client::open(&endpoint(&device), gate, &login(), None).await.unwrap().expect("row").await;
    assert!(String::from_utf8(device.log().bytes()).unwrap().contains("show clock\r\n \r\n"));
}

#[tokio::test]
async fn bytes_that_are_not_utf8_cost_only_themselves() {
    let bytes = [b"Z\xfcrich \x9b31m \xe2\x82\r\n".as_slice(), "Genève → 東京\r\n".as_bytes()].concat();
    let expected = "Z\u{fffd}rich \u{fffd}31m \u{fffd}\nGenève → 東京";
    expect(Device { split: Split::Every(1), ..router([Step::Raw(bytes)]) }, expected).await;
}

#[tokio::test]
async fn the_first_and_last_lines_survive_the_clean_up() {
    for text in ["x", "\n  indented\n#", &format!("{COMMAND}\nr1"), "{master:0}"] {
        expect(router(text), text).await;
    }
    expect_on("juniper_junos", device("\n{master:0}\nnoc@r1> ", "one\n{master:0}"), "one\n{master:0}").await;
}

#[tokio::test]
async fn closing_types_nothing_that_could_ask_to_save() {
    let (device, client) = connect("hp_procurve", device("sw1# ", [Step::Ask("Save? [y/n]".into())])).await;
    let typed = device.log().bytes();
    client.session.close().await;
    assert_closed(&device).await;
    assert_eq!(device.log().bytes(), typed);
}
