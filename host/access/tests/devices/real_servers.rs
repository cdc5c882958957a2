//! Debian's OpenSSH and dropbear, on loopback, with a real shell behind them.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use linesman_access::gate::Gate;
use linesman_access::ssh::known_hosts::KnownHosts;
use linesman_access::ssh::{Agent, Connection, Endpoint, HostKey, IdentityError, Key, Login, OpenError, scan_host_key};
use linesman_access::terminal::{End, Secret};
use linesman_core::description::terminal::SessionMode;
use linesman_core::description::{CommandRules, TerminalRules};
use linesman_core::{Description, Policy};
use linesman_sim::USERNAME;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

/// A folder of throwaway keys.
struct Keys(TempDir);

impl Keys {
    fn new() -> Arc<Self> {
        Arc::new(Self(tempfile::tempdir().unwrap()))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let mut command = Command::new(program);
        let output =
            command.args(arguments).current_dir(&self.0).env("SSH_AUTH_SOCK", self.path("agent")).output().unwrap();
        assert!(output.status.success(), "{program}: {output:?}");
    }

    fn generate(&self, name: &str, options: &[&str]) {
        self.run("ssh-keygen", &[&["-q", "-f", name, "-N", ""], options].concat());
    }

    fn authorize(&self, names: &[&str]) {
        let keys: String = names.iter().map(|name| self.read(&format!("{name}.pub"))).collect();
        std::fs::write(self.path("authorized_keys"), keys).unwrap();
    }

    fn host_key(&self, name: &str) -> HostKey {
        self.read(&format!("{name}.pub")).parse().unwrap()
    }

    fn login(&self, name: &str, passphrase: Option<&str>, certificate: Option<&str>) -> Login {
        let key = Key::parse(&self.read(name).into(), passphrase.map(Into::into).as_ref(), certificate).unwrap();
        Login { username: own_name(), key: Some(key), ..Login::default() }
    }
}

fn own_name() -> String {
    String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap().trim().into()
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts a server for each connection, as inetd does, so that no port has to be guessed.
struct Server {
    endpoint: Endpoint,
    _accepting: AbortOnDropHandle<()>,
}

impl Server {
    async fn start(pin: HostKey, command: impl Fn() -> Command + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = Endpoint::new("127.0.0.1", listener.local_addr().unwrap().port(), vec![pin]);
        let accepting = tokio::spawn(async move {
            let mut servers = Vec::new();
            loop {
                let socket = listener.accept().await.unwrap().0.into_std().unwrap();
                socket.set_nonblocking(false).unwrap();
                let (input, output) = (OwnedFd::from(socket.try_clone().unwrap()), OwnedFd::from(socket));
                servers.push(Process(command().stdin(input).stdout(output).stderr(Stdio::null()).spawn().unwrap()));
            }
        });
        Self { endpoint, _accepting: AbortOnDropHandle::new(accepting) }
    }

    async fn openssh(keys: &Arc<Keys>, host_keys: &[&str], settings: &str) -> Self {
        // As root, sshd insists on this folder, which its service would have made.
        let _ = std::fs::create_dir_all("/run/sshd");
        let dir = keys.0.path().display();
        let mut config = format!("{settings}\nUsePAM no\nStrictModes no\nAuthorizedKeysFile {dir}/authorized_keys\n");
        config.extend(host_keys.iter().map(|name| format!("HostKey {dir}/{name}\n")));
        config.push_str(&format!("PermitOpen 127.0.0.1:*\nForceCommand {}\n", shell(keys).display()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        Self::start(keys.host_key(host_keys[0]), move || {
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.args(["-i", "-e", "-f"]).arg(file.path());
            sshd
        })
        .await
    }

    /// Logs in and reads a reply that is larger than a packet.
    async fn read_numbers(
        &self,
        login: &Login,
        rules: TerminalRules,
        via: Option<&Connection>,
    ) -> Result<(), OpenError> {
        let mut client = Client::open(&self.endpoint, shell_gate(rules), login, via).await?;
        let numbers = (1..=20_000).map(|number| number.to_string()).collect::<Vec<_>>().join("\n");
        for (command, expected) in [("show numbers", numbers.as_str()), ("show nothing", "")] {
            let reply = client.run(command).await;
            assert!(reply.end == End::Complete && reply.text == expected, "{:?}: {:.200}", reply.end, reply.text);
        }
        client.session.close().await;
        Ok(())
    }

    async fn accepts(&self, login: &Login) {
        self.read_numbers(login, rules("linux"), None).await.unwrap();
    }
}

/// A script that starts bash with a `show` command, and with none of the user's own files.
fn shell(keys: &Keys) -> PathBuf {
    let script = r#"#!/bin/bash
show() { if [ "$1" = numbers ]; then seq 20000; fi; }
export -f show
if [ -n "$SSH_ORIGINAL_COMMAND" ]; then exec bash -c "$SSH_ORIGINAL_COMMAND"; fi
HISTFILE='' PS1='\[\e[1m\]\u@test\[\e[0m\]:\w\$ ' exec bash --norc --noprofile
"#;
    std::fs::write(keys.path("shell"), script).unwrap();
    keys.run("chmod", &["+x", "shell"]);
    keys.path("shell")
}

fn shell_gate(terminal: TerminalRules) -> Gate {
    let commands =
        CommandRules { families: vec!["show numbers".into(), "show nothing".into()], ..CommandRules::default() };
    Gate::new(&Description { terminal, commands, ..Description::default() }, &Policy::default()).unwrap()
}

fn host_and_user() -> Arc<Keys> {
    let keys = Keys::new();
    keys.generate("host", &["-t", "ed25519"]);
    keys.generate("user", &["-t", "ed25519"]);
    keys.authorize(&["user"]);
    keys
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn openssh_takes_each_kind_of_key() {
    let keys = host_and_user();
    keys.generate("rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM"]);
    keys.generate("ecdsa", &["-t", "ecdsa", "-m", "PKCS8"]);
    keys.generate("locked", &["-t", "ed25519", "-a", "1", "-N", "a passphrase"]);
    keys.generate("stranger", &["-t", "ed25519"]);
    keys.authorize(&["user", "rsa", "ecdsa", "locked"]);
    let server = Server::openssh(&keys, &["host"], "").await;
    for (name, passphrase) in [("user", None), ("rsa", None), ("ecdsa", None), ("locked", Some("a passphrase"))] {
        server.accepts(&keys.login(name, passphrase, None)).await;
    }
    let refused = server.read_numbers(&keys.login("stranger", None, None), rules("linux"), None).await;
    assert_eq!(refused.unwrap_err().refused(), Some(Secret::Ssh));

    let parse = |name: &str, passphrase: Option<&str>| {
        Key::parse(&keys.read(name).into(), passphrase.map(Into::into).as_ref(), None).unwrap_err()
    };
    assert_eq!(parse("locked", None), IdentityError::NeedsPassphrase);
    assert_eq!(parse("locked", Some("wrong")), IdentityError::WrongPassphrase);
    assert_eq!(parse("user.pub", None), IdentityError::PublicKey);
    assert_eq!(parse("shell", None), IdentityError::Unreadable);
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn openssh_takes_certificates_and_the_agents_keys() {
    let keys = host_and_user();
    keys.generate("authority", &["-t", "ed25519"]);
    keys.generate("certified", &["-t", "ed25519"]);
    keys.run("ssh-keygen", &["-q", "-s", "authority", "-I", "test", "-n", &own_name(), "certified.pub"]);
    let certificate = keys.read("certified-cert.pub");
    let trust = format!("TrustedUserCAKeys {}", keys.path("authority.pub").display());
    let server = Server::openssh(&keys, &["host"], &trust).await;
    server.accepts(&keys.login("certified", None, Some(&certificate))).await;

    let _agent = start_agent(&keys.path("agent")).await;
    let by_agent = |certificate| Login {
        username: own_name(),
        agent: Some(Agent::new(keys.path("agent"), certificate).unwrap()),
        ..Login::default()
    };
    let empty = server.read_numbers(&by_agent(None), rules("linux"), None).await;
    assert_eq!(empty, Err(IdentityError::Agent("it holds no keys".into()).into()));
    // A key with a certificate from a file, a key with the certificate that the agent holds, then a plain key.
    for (add, certificate) in
        [(["-k", "certified"], Some(certificate.as_str())), (["-q", "certified"], None), (["-q", "user"], None)]
    {
        keys.run("ssh-add", &["-D"]);
        keys.run("ssh-add", &add);
        server.accepts(&by_agent(certificate)).await;
    }
}

async fn start_agent(socket: &Path) -> Process {
    let agent =
        Process(Command::new("ssh-agent").args(["-D", "-a"]).arg(socket).stdout(Stdio::null()).spawn().unwrap());
    let listening = async {
        while tokio::net::UnixStream::connect(socket).await.is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(MINUTE, listening).await.unwrap();
    agent
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn openssh_works_as_a_jump_host_in_exec_mode_and_on_a_narrow_terminal() {
    let keys = host_and_user();
    let (server, login) = (Server::openssh(&keys, &["host"], "").await, keys.login("user", None, None));
    let jump = Connection::open(&server.endpoint, &login, None, None).await.unwrap();
    let variants = [
        TerminalRules { mode: SessionMode::Exec, ..TerminalRules::default() },
        TerminalRules { columns: 24, terminal_type: Default::default(), ..rules("linux") },
    ];
    for rules in variants {
        server.read_numbers(&login, rules, Some(&jump)).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn a_small_group_and_a_short_rsa_host_key_are_no_obstacle() {
    let keys = host_and_user();
    keys.generate("short", &["-t", "rsa", "-b", "1024"]);
    let login = keys.login("user", None, None);
    // With no file of primes, sshd falls back on a fixed group of the size asked for or less.
    let exchange = "KexAlgorithms diffie-hellman-group-exchange-sha256\nModuliFile /dev/null";
    Server::openssh(&keys, &["short"], exchange).await.accepts(&login).await;

    let old = "KexAlgorithms diffie-hellman-group1-sha1\nHostKeyAlgorithms ssh-rsa\nCiphers 3des-cbc\nMACs hmac-sha1";
    let mut server = Server::openssh(&keys, &["short"], old).await;
    let error = scan_host_key(&server.endpoint, None).await.unwrap_err();
    assert!(matches!(error, OpenError::NoSharedAlgorithm { old_would_do: true, .. }), "{error}");
    server.endpoint.old_algorithms = true;
    Connection::open(&server.endpoint, &login, None, None).await.unwrap();
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn a_hashed_pin_of_a_less_preferred_kind_is_honoured() {
    let keys = host_and_user();
    keys.generate("ecdsa", &["-t", "ecdsa"]);
    let mut server = Server::openssh(&keys, &["host", "ecdsa"], "").await;
    let port = server.endpoint.port;
    std::fs::write(keys.path("known_hosts"), format!("[127.0.0.1]:{port} {}", keys.read("ecdsa.pub"))).unwrap();
    keys.run("ssh-keygen", &["-H", "-f", "known_hosts"]);
    assert!(keys.read("known_hosts").starts_with("|1|"));
    let known = KnownHosts::parse(&keys.read("known_hosts"));
    assert_eq!(known.keys_for("127.0.0.1", 22), []);
    server.endpoint.pins = known.keys_for("127.0.0.1", port);
    assert_eq!(server.endpoint.pins, [keys.host_key("ecdsa")]);
    server.accepts(&keys.login("user", None, None)).await;
}

#[tokio::test]
#[ignore = "needs openssh-server"]
async fn an_ssh_banner_is_passed_unless_it_is_not_utf8_which_the_error_says() {
    let keys = host_and_user();
    let server = Server::openssh(&keys, &["host"], &format!("Banner {}", keys.path("banner").display())).await;
    let login = keys.login("user", None, None);
    std::fs::write(keys.path("banner"), "Zutritt für Unbefugte verboten\n").unwrap();
    server.accepts(&login).await;
    std::fs::write(keys.path("banner"), b"Zutritt f\xfcr Unbefugte verboten\n").unwrap();
    let error = Connection::open(&server.endpoint, &login, None, None).await.err().unwrap();
    assert!(error.to_string().contains("banner is not UTF-8"), "{error}");
}

/// Runs a server that alone sees the simulator's account, with its home in the folder of keys.
async fn serve_private_account(keys: &Arc<Keys>, server: &str) -> Server {
    const HASH_OF_PASSWORD: &str =
        "$6$linesman$7S3eEgc70uTOvjUZYRb45RHh10cOPevnf80WJcCcFzCpES7gvFBs7H9zLkjxsqhKGANLreQhZCK7fExqOqB/l/";
    // A server that is not really root cannot change its user, so it must be that user already.
    let (id, namespaces, become_user) = match own_name().as_str() {
        "root" => (0, "-m", ""),
        _ => (1000, "-Urm", "unshare -U --map-user=1000 --map-group=1000"),
    };
    let home = keys.0.path().to_owned();
    let accounts =
        format!("{USERNAME}:{HASH_OF_PASSWORD}:{id}:{id}::{}:/bin/sh\nsshd:*:99:99::/:/bin/false\n", home.display());
    std::fs::write(keys.path("passwd"), accounts).unwrap();
    keys.run("install", &["-D", "-m", "600", "authorized_keys", ".ssh/authorized_keys"]);
    keys.run("chmod", &["-R", "go-rwx", "."]);
    // With no tty group, a server gives the terminal to the user's own group, the only one in a user namespace.
    let start =
        format!("mount --bind passwd /etc/passwd && mount --bind /dev/null /etc/group && exec {become_user} {server}");
    Server::start(keys.host_key("host"), move || {
        let mut unshare = Command::new("unshare");
        unshare.args([namespaces, "sh", "-c", &start]).current_dir(&home);
        unshare
    })
    .await
}

async fn takes_a_key_and_only_the_right_password(server: Server, keys: &Keys) {
    server.accepts(&Login { username: USERNAME.into(), ..keys.login("user", None, None) }).await;
    server.accepts(&login()).await;
    let wrong = Connection::open(&server.endpoint, &Login::with_password(USERNAME, "wrong"), None, None).await;
    assert_eq!(wrong.err().unwrap().refused(), Some(Secret::Ssh));
}

#[tokio::test]
#[ignore = "needs openssh-server, and root or user namespaces"]
async fn openssh_takes_only_the_right_password() {
    let keys = host_and_user();
    let _ = std::fs::create_dir_all("/run/sshd");
    let settings = format!("PermitRootLogin yes\nStrictModes no\nForceCommand {}\n", shell(&keys).display());
    std::fs::write(keys.path("config"), settings).unwrap();
    let server = serve_private_account(&keys, r#"/usr/sbin/sshd -i -e -f config -h "$PWD/host""#).await;
    takes_a_key_and_only_the_right_password(server, &keys).await;
}

#[tokio::test]
#[ignore = "needs dropbear-bin, and root or user namespaces"]
async fn dropbear_takes_a_key_and_only_the_right_password() {
    let keys = host_and_user();
    keys.run("dropbearconvert", &["openssh", "dropbear", "host", "host.dropbear"]);
    let dropbear = format!("/usr/sbin/dropbear -i -r host.dropbear -c {}", shell(&keys).display());
    takes_a_key_and_only_the_right_password(serve_private_account(&keys, &dropbear).await, &keys).await;
}
