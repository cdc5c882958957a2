//! Profiles whose parsers are TextFSM templates.

use serde_json::json;

use crate::support::{Ran, TestSite};

#[tokio::test]
async fn a_textfsm_template_gives_neutral_rows() {
    let files = TestSite::empty();
    files.write("arp.textfsm", "Value IP (\\S+)\nValue MAC (\\S+)\n\nStart\n  ^${IP} is at ${MAC}$$ -> Record\n");
    files.write(
        "profile.toml",
        "platform = 'acme'\ntitle = 'Acme'\nversion = '1.0.0'\nextends = 'cisco_ios'\n\
         [parsers.arp]\nrow = 'arp'\ntextfsm = 'arp.textfsm'\nvalues = { address = 'IP', mac = 'MAC' }",
    );
    let output = "192.0.2.1 is at 0200.0000.0001\n192.0.2.2 is lost";
    let line = json!({ "platform": "acme", "operation": "arp", "command": "show ip arp", "output": output });
    let mut parse = files.command(&["plugin", "parse", "--jsonl", "--plugin", "."]);
    let answer = Ran::fed(&mut parse, &line.to_string()).await.expect(0).json().remove(0);
    assert_eq!(
        answer["rows"][0]["values"],
        json!({ "address": "192.0.2.1", "mac": "02:00:00:00:00:01", "vrf": "default" })
    );
    assert_eq!(answer["coverage"], "partial");
}
