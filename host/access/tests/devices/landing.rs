//! From the open shell to the first command.

use std::time::Duration;

use linesman_access::ssh::{Login, OpenError};
use linesman_access::terminal::{LoginError, Secret};
use linesman_core::description::TerminalRules;
use linesman_core::description::terminal::{Keystroke, Question};
use linesman_sim::{Account, Device, Enable, PASSWORD, Pager, Split, Step, USERNAME};

use crate::support::*;

fn greeted(prompt: &str, greeting: impl Into<Vec<Step>>) -> Device {
    Device { greeting: greeting.into(), ..device(prompt, "row") }
}

fn ask(question: &str) -> Step {
    Step::Ask(question.into())
}

fn unprivileged(question: &str) -> Device {
    let enable = Enable { question: question.into(), secret: "open sesame".into(), prompt: "r1#".into() };
    Device { enable: Some(enable), ..device("r1>", "row") }
}

fn with_enable(secret: &str) -> Login {
    Login { enable: Some(secret.into()), ..login() }
}

#[tokio::test]
async fn every_shipped_platform_logs_in_and_runs_a_command() {
    let prompts = [
        ("arista_eos", "leaf-1(s1)#"),
        ("aruba_aoscx", "access 1# "),
        ("cisco_asa", "\rfw/admin/pri/act# "),
        ("cisco_ios", "r1#"),
        ("cisco_nxos", "\rn9k-1# "),
        ("cisco_xr", "RP/0/RSP0/CPU0:pe-1#"),
        ("fortinet", "\nfw1 (Interim)# "),
        ("frr", "r1# "),
        ("hp_procurve", "HP-2530-24G# "),
        ("huawei_vrp", "HRP_M<fw-1>"),
        ("juniper_junos", "\n{master:0}\nnoc@ex-1> "),
        ("linux", "[noc@host ~]$ "),
        ("mikrotik_routeros", "\r[noc@Main Office] > "),
        ("nokia_srl", "--{ + running }--[  ]--\nA:leaf1# "),
        ("nokia_sros", "\n[/]\nA:noc@pe-1# "),
        ("paloalto_panos", "\nnoc@pa-1(active)> "),
    ];
    let logins = prompts.map(|(platform, prompt)| async move {
        let (device, _) = expect_on(platform, Device { split: Split::Random(7), ..device(prompt, "row") }, "row").await;
        assert_eq!(device.log().setup_commands(), rules(platform).setup, "{platform}");
    });
    futures::future::join_all(logins).await;
}

#[tokio::test]
async fn a_banner_does_not_pass_for_the_prompt() {
    let stall = || Step::Pause(Duration::from_millis(100));
    let banners = [
        vec![Step::raw("########\r\n#"), stall(), Step::raw(" ACME #"), stall(), Step::raw("\r\n########\r\n")],
        vec![Step::raw("Welcome to core#"), Step::AwaitInput, Step::raw("\r\nKeep out\r\n")],
        vec![Step::raw("Authorised users only")],
        vec![Step::raw("Keep out! This means you: ")],
        vec![Step::text("Password:\nLogin incorrect\nToo many sessions slow it down\nPress RETURN to get started")],
        vec![Step::AfterPrompt(format!("\r\n{LOG_LINE}\r\n").into())],
    ];
    let logins = banners.map(|banner| async {
        let (device, mut client) = connect("cisco_ios", greeted("r1#", banner)).await;
        assert_eq!(client.session.prompt(), "r1#");
        client.expect("row").await;
        assert_eq!(device.log().commands(), [COMMAND, "show clock"]);
    });
    futures::future::join_all(logins).await;
}

#[tokio::test]
async fn unusual_prompts_are_learned() {
    let long = format!("{}#", "dc1-row12-".repeat(8));
    for prompt in ["core_sw_1#", "sw(lab)#", "Head Office 1#", "(stack-2) sw1>", "-9500-1#", "10.1.1.1#", &long] {
        assert_eq!(connect("cisco_ios", device(prompt, "row")).await.1.session.prompt(), prompt);
    }
}

#[tokio::test]
async fn lines_that_always_stand_above_the_prompt_are_learned() {
    expect_on("linux", device("noc on h1 in ~\nh1$ ", "row"), "row").await;
}

#[tokio::test]
async fn declared_gates_are_passed() {
    let (device, _) =
        expect_on("hp_procurve", greeted("sw1# ", [Step::AskKey("Press any key to continue".into())]), "row").await;
    assert_eq!(device.log().replies(), [" "]);

    let (device, _) =
        expect_on("fortinet", greeted("fw1 # ", [Step::AskKey("(Press 'a' to accept):".into())]), "row").await;
    assert_eq!(device.log().replies(), ["a"]);

    let question = Question { pattern: r"Enter Ctrl-Y to begin\.".into(), answer: Keystroke::CtrlY };
    let gate = gate_with(TerminalRules { login_questions: vec![question], ..rules("cisco_ios") });
    let device = greeted("r1#", [Step::AskKey("Enter Ctrl-Y to begin.".into())]).start().await.unwrap();
    Client::open(&endpoint(&device), gate, &login(), None).await.unwrap().expect("row").await;
    assert_eq!(device.log().replies(), ["\x19"]);
}

#[tokio::test]
async fn a_gate_is_passed_wherever_it_leaves_the_cursor() {
    for gate in ["Press RETURN to get started.\r\n\r\n", "Press RETURN to get started."] {
        for after in ["\r\x1b[K", ""] {
            expect(greeted("r1#", [Step::raw(gate), Step::AwaitInput, Step::raw(after)]), "row").await;
        }
    }
}

#[tokio::test]
async fn a_gate_that_comes_after_the_prompt_is_drawn_is_passed() {
    let greeting = [Step::raw("sw1# \r\n"), Step::AskKey("Press any key to continue".into())];
    expect_on("hp_procurve", greeted("sw1# ", greeting), "row").await;
}

#[tokio::test]
async fn a_paged_banner_is_turned() {
    let greeting = [Step::text("Terms"), Step::AskKey(Pager::every(1).marker), Step::text("of use")];
    expect(greeted("r1#", greeting), "row").await;
}

#[tokio::test]
async fn the_words_of_a_gate_are_data_after_login() {
    let answer = [Step::raw("Press any key to continue"), Step::Pause(Duration::from_millis(500)), Step::raw("\r\n")];
    let (device, _) = expect_on("hp_procurve", device("sw1# ", answer), "Press any key to continue").await;
    assert!(!device.log().bytes().windows(2).any(|keys| keys == b"\n "), "a space was sent");
}

#[tokio::test]
async fn an_offer_to_change_the_password_is_declined_only_when_made() {
    let late = [Step::Pause(Duration::from_millis(1500)), ask("The password needs to be changed. Change now? [Y/N]: ")];
    assert_eq!(expect_on("huawei_vrp", greeted("<r1>", late), "row").await.0.log().replies(), ["n"]);
    assert!(expect_on("huawei_vrp", greeted("<r1>", []), "row").await.0.log().bytes().starts_with(b"\nscreen-length"));
}

#[tokio::test]
async fn a_forced_password_change_gets_no_key_at_all() {
    for question in ["New password: ", "(current) UNIX password: ", "Please enter old password:"] {
        let (device, error) = fail("cisco_ios", greeted("r1#", [ask(question)])).await;
        assert_eq!((error, device.log().bytes()), (LoginError::PasswordExpired.into(), vec![]));
    }
}

#[tokio::test]
async fn an_undeclared_question_gets_no_key_at_all() {
    let asking = |asked: &'static str| async move {
        let (device, error) = fail("cisco_ios", greeted("r1#", [ask(asked)])).await;
        assert_eq!((error, device.log().bytes()), (LoginError::Question { asked: asked.into() }.into(), vec![]));
    };
    tokio::join!(asking("Enter the initial configuration dialog? [yes/no]:"), asking("Password:"));
}

#[tokio::test]
async fn a_login_within_the_terminal_is_made_once() {
    let asking = |times: usize| Device {
        account: Account { methods: vec![], ..Account::default() },
        ..greeted("sw1#", vec![[ask("User Name:"), ask("Password:")]; times].concat())
    };
    assert_eq!(expect(asking(1), "row").await.0.log().replies(), [USERNAME, PASSWORD]);

    let (device, error) = fail("cisco_ios", asking(2)).await;
    assert_eq!(error.refused(), Some(Secret::Terminal));
    assert_eq!(device.log().replies(), [USERNAME, PASSWORD]);
}

#[tokio::test]
async fn a_device_with_no_free_line_says_so() {
    let said = "Maximum number of sessions exceeded";
    let (_, error) = fail("cisco_nxos", greeted("r1#", [Step::text(said), Step::HangUp])).await;
    assert_eq!(error, LoginError::NoFreeSession { said: said.into() }.into());
    assert_eq!(fail("cisco_ios", Device { accepts_shell: false, ..router("") }).await.1, OpenError::NoTerminal);
}

#[tokio::test]
async fn nothing_is_typed_in_a_shell_or_in_configuration_mode() {
    let landings = [
        ("juniper_junos", "root@r1:RE:0% ", "shell"),
        ("juniper_junos", "root@r1:~ # ", "shell"),
        ("juniper_junos", "% ", "shell"),
        ("arista_eos", "[admin@leaf1 ~]$ ", "shell"),
        ("cisco_ios", "bash-4.2# ", "shell"),
        ("frr", "root@r1:~# ", "shell"),
        ("cisco_ios", "r1(config-if)#", "configuration mode"),
        ("juniper_junos", "\n[edit]\nnoc@r1# ", "configuration mode"),
        ("nokia_srl", "--{ candidate shared default }--[  ]--\nA:leaf1# ", "configuration mode"),
        ("huawei_vrp", "[~r1]", "configuration mode"),
        ("juniper_junos", "<r1>", "not a prompt of this platform"),
    ];
    let logins = landings.map(|(platform, prompt, named)| async move {
        let (device, error) = fail(platform, device(prompt, "sh: show: not found")).await;
        assert!(error.to_string().contains(named), "{prompt}: {error}");
        assert_eq!(device.log().bytes().trim_ascii(), b"");
    });
    futures::future::join_all(logins).await;
}

#[tokio::test]
async fn a_read_only_account_works_without_privilege() {
    let (device, mut client) = connect("cisco_ios", unprivileged("Password: ")).await;
    client.expect("row").await;
    assert_eq!((client.session.prompt(), client.session.landing().privileged), ("r1>", Some(false)));
    assert!(!device.log().setup_commands().contains(&"enable".into()));
}

#[tokio::test]
async fn an_enable_secret_gains_privilege() {
    for question in ["Password: ", "Enable password:"] {
        let device = unprivileged(question).start().await.unwrap();
        let mut client =
            Client::open(&endpoint(&device), gate("cisco_ios"), &with_enable("open sesame"), None).await.unwrap();
        client.expect("row").await;
        assert_eq!((client.session.prompt(), client.session.landing().privileged), ("r1#", Some(true)));
    }
}

#[tokio::test]
async fn a_wrong_enable_secret_is_sent_once() {
    let (device, error) = fail_as("cisco_ios", unprivileged("Password: "), &with_enable("wrong")).await;
    assert_eq!((error.refused(), device.log().replies()), (Some(Secret::Enable), vec!["wrong".into()]));
}

#[tokio::test]
async fn a_secret_that_the_device_repeats_is_in_no_error() {
    let greeting = [ask("User Name:"), ask("Password:"), Step::text(format!("unknown: {PASSWORD}")), Step::HangUp];
    let (_, error) = fail("cisco_ios", greeted("r1#", greeting)).await;
    assert_eq!(error, LoginError::HungUp { said: "unknown: <hidden>".into() }.into());
    assert!(!format!("{:?}", with_enable("sesame")).contains("sesame"));
}
