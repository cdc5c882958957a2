//! Console servers and Telnet, against ser2net, OpenSSH and Debian's telnetd.

mod consoles;
#[cfg(feature = "lab")]
mod live;
mod serial_device;
mod telnet;

use serde_json::Value;

use crate::support::TestSite;
use crate::support::servers::{Server, eventually};

const PLANT_PASSWORD: &str = "pl4nt-only";

/// Lets every device use Telnet, with an account of its own.
fn allow_telnet(site: &TestSite) -> String {
    let password = site.write("plant-password", PLANT_PASSWORD);
    std::fs::set_permissions(password, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    "[credentials.plant]\nusername = 'plant'\npassword = { file = 'plant-password' }\n\
     [[groups]]\nname = 'plant'\ndevices = ['*']\ntelnet_credential = 'plant'\n\
     [consoles.ts1]\nhost = '127.0.0.1'\nprotocol = 'telnet'\n"
        .to_owned()
}

/// ser2net, and the serial line that joins it to one of socat's addresses.
async fn ser2net(far_end: &str, files: &[(&str, &str)]) -> [Server; 2] {
    let line = Server::spawn("socat", files, &["PTY,link={dir}/tty,rawer,ignoreeof", far_end]);
    let tty = line.dir().join("tty");
    eventually("the line is there", async || tty.exists().then_some(())).await;
    let config = format!(
        "connection: &line\n  accepter: telnet(rfc2217),tcp,ipv4,127.0.0.1,{{port}}\n  connector: serialdev,{},9600n81,local\n",
        tty.display()
    );
    let server = Server::spawn("ser2net", &[("ser2net.yaml", &config)], &["-n", "-u", "-c", "{dir}/ser2net.yaml"]);
    [server.bound().await, line]
}

async fn show_version(site: &TestSite, device: &str) -> Value {
    let ran = site.run(&["run", device, "show version", "--json"]).await;
    ran.json().pop().unwrap_or_else(|| panic!("{ran:?}"))
}

#[track_caller]
fn expect(check: &Value, outcome: &str, words: &str) {
    assert!(check["outcome"] == outcome && check.to_string().contains(words), "{check}");
}
