use std::time::Duration;

use linesman_access::Session;
use linesman_access::gate::Gate;
use linesman_access::ssh::{Connection, Endpoint, Login, OpenError};
use linesman_access::terminal::{Caps, End, Reply};
use linesman_core::description::{CommandRules, TerminalRules};
use linesman_core::{Description, Policy};
use linesman_sim::{Answer, Answers, Device, PASSWORD, Running, USERNAME};
use tokio_util::sync::CancellationToken;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const CAPS: Caps = Caps { bytes: 64 << 20, idle: MINUTE, total: MINUTE };
/// The command that each test's device has its own answer to.
pub const COMMAND: &str = "show interfaces description";
pub const CLOCK: &str = "12:00:00 UTC Mon Jan 1 2029";
pub const LOG_LINE: &str = "*Mar  1 00:01:02.345: %LINK-3-UPDOWN: Interface Gi0/2, changed state to down";

/// A shipped platform's terminal rules.
pub fn rules(platform: &str) -> TerminalRules {
    let path = format!("{}/../../platform-profiles/{platform}/terminal.toml", env!("CARGO_MANIFEST_DIR"));
    let mut file: toml::Table = std::fs::read_to_string(path).unwrap().parse().unwrap();
    file.remove("terminal").unwrap().try_into().unwrap()
}

/// A gate with these terminal rules, which allows the tests' few commands on any platform.
pub fn gate_with(terminal: TerminalRules) -> Gate {
    let families = ["show interfaces", "show clock", "show logging"].map(String::from).into();
    let commands = CommandRules { families, ..CommandRules::default() };
    Gate::new(&Description { terminal, commands, ..Description::default() }, &Policy::default()).unwrap()
}

pub fn gate(platform: &str) -> Gate {
    gate_with(rules(platform))
}

pub fn device(prompt: &str, answer: impl Into<Answer>) -> Device {
    Device::new(prompt, Answers::new().with("show clock", CLOCK).otherwise(answer))
}

/// A well-behaved router with the prompt `r1#`.
pub fn router(answer: impl Into<Answer>) -> Device {
    device("r1#", answer)
}

pub fn table(rows: usize) -> String {
    (0..rows).map(|row| format!("Gi0/{row}   up   up   link {row}")).collect::<Vec<_>>().join("\n")
}

pub fn login() -> Login {
    Login::with_password(USERNAME, PASSWORD)
}

pub fn endpoint(device: &Running) -> Endpoint {
    Endpoint::new(device.address().ip().to_string(), device.port(), vec![device.host_key().parse().unwrap()])
}

/// A session, and the gate that its commands pass.
pub struct Client {
    pub session: Session,
    pub gate: Gate,
}

impl Client {
    pub async fn open(
        endpoint: &Endpoint,
        gate: Gate,
        login: &Login,
        via: Option<&Connection>,
    ) -> Result<Self, OpenError> {
        let connection = Connection::open(endpoint, login, Some(gate.login()), via).await?;
        Ok(Self { session: Session::start(connection, gate.login(), login).await?, gate })
    }

    pub async fn run_capped(&mut self, command: &str, caps: Caps) -> Reply {
        self.session.run(&self.gate.authorize(command).unwrap(), caps, &CancellationToken::new()).await
    }

    pub async fn run(&mut self, command: &str) -> Reply {
        self.run_capped(command, CAPS).await
    }

    /// Checks that the command's reply is whole and right, and that the next command gets its own reply.
    pub async fn expect(&mut self, expected: &str) -> Reply {
        let reply = self.run(COMMAND).await;
        assert_eq!((&reply.end, reply.text.as_str()), (&End::Complete, expected));
        let next = self.run("show clock").await;
        assert_eq!((next.end, next.text.as_str()), (End::Complete, CLOCK));
        reply
    }
}

pub async fn connect(platform: &str, device: Device) -> (Running, Client) {
    let device = device.start().await.unwrap();
    let client = Client::open(&endpoint(&device), gate(platform), &login(), None).await.unwrap();
    (device, client)
}

/// Logs in, checks the reply, and checks that the device ran those commands alone.
pub async fn expect_on(platform: &str, device: Device, expected: &str) -> (Running, Reply) {
    let (device, mut client) = connect(platform, device).await;
    let reply = client.expect(expected).await;
    assert_eq!(device.log().commands(), [COMMAND, "show clock"]);
    (device, reply)
}

pub async fn expect(device: Device, expected: &str) -> (Running, Reply) {
    expect_on("cisco_ios", device, expected).await
}

/// Checks that the login fails, that the device ran no command, and that the connection is closed.
pub async fn fail_as(platform: &str, device: Device, login: &Login) -> (Running, OpenError) {
    let device = device.start().await.unwrap();
    let error = Client::open(&endpoint(&device), gate(platform), login, None).await.err().expect("the login must fail");
    assert_closed(&device).await;
    assert_eq!(device.log().commands(), [""; 0]);
    (device, error)
}

pub async fn fail(platform: &str, device: Device) -> (Running, OpenError) {
    fail_as(platform, device, &login()).await
}

pub async fn assert_closed(device: &Running) {
    assert!(device.log().eventually(|log| log.connections() > 0 && log.open_connections() == 0).await);
}
