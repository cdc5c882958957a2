use std::time::Duration;

use linesman_site::config::{Limits, Role};
use linesman_site::{Config, SecretSource};

use crate::load;

const ACCOUNT: &str = "[credentials.default]\nusername = 'noc'\npassword = { env = 'P' }\n";
const MODEL: &str = "provider = 'openai-compatible'\nname = 'm'\n";

fn mistake(toml: &str) -> String {
    load(&[("site.toml", toml.as_bytes())]).unwrap_err()
}

#[test]
fn a_new_site_has_no_device_and_no_model() {
    let site = load(&[]).unwrap();
    assert!(site.inventory.devices().is_empty() && site.warnings.is_empty());
    assert_eq!(site.config.all_models().count(), 0);
}

#[test]
fn the_templates_work_once_uncommented_and_show_the_real_defaults() {
    let toml = include_str!("../../templates/site.toml").replace("\n# ", "\n");
    let csv = include_str!("../../templates/inventory.csv").replace("# core", "core").replace("# edge", "edge");
    let site = load(&[("site.toml", toml.as_bytes()), ("inventory.csv", csv.as_bytes())]).unwrap();
    let usual = Limits::default();
    let usual_timeout = site.settings_for(site.inventory.get("core-1").unwrap()).limits.time_for_command(None);
    assert_eq!(usual_timeout, Duration::from_secs(30));
    assert_eq!(site.config.limits, Limits { command_timeout: Some(usual_timeout), ..usual });
    assert_eq!(site.config.budgets, Config::default().budgets);
    assert_eq!(site.inventory.get("edge-1").unwrap().tags, ["bgp", "transit"]);
    let passphrase = &site.config.credentials["bastion"].passphrase;
    assert_eq!(passphrase, &Some(SecretSource::File(site.dir.join("secrets/passphrase"))));
}

#[test]
fn a_row_beats_the_last_group_which_beats_the_site() {
    let toml = format!(
        "{ACCOUNT}[credentials.old]\nusername = 'x'\nagent = true\n[limits]\ncommand_timeout = '1m'\n\
         [jumps.outer]\nhost = 'a.example:2200'\ncredential = 'old'\n[jumps.inner]\nhost = 'b'\ncredential = 'old'\nvia = 'outer'\n\
         [[groups]]\nname = 'all'\ndevices = 'r*'\ncredential = 'old'\nsessions_per_device = 2\nkeep_open = '1s'\n\
         [[groups]]\nname = 'far'\ndevices = ['site:far']\njump = 'inner'\nold_algorithms = true\nsessions_per_device = 3\n"
    );
    let csv = "name,host,platform,site,credential\nr1,h,ios,far,Default\nr2,h,ios,near,\ns1,h,ios,,\n";
    let site = load(&[("site.toml", toml.as_bytes()), ("inventory.csv", csv.as_bytes())]).unwrap();
    let [r1, r2, s1] = ["r1", "r2", "s1"].map(|name| site.settings_for(site.inventory.get(name).unwrap()));
    assert_eq!([&r1.credential, &r2.credential, &s1.credential], ["default", "old", "default"]);
    assert_eq!([r1.limits.sessions, r2.limits.sessions, s1.limits.sessions], [3, 2, 1]);
    assert_eq!(
        (r1.limits.keep_open, r1.limits.time_for_command(Some(Duration::from_secs(120)))),
        (Duration::from_secs(1), Duration::from_secs(60))
    );
    assert_eq!((r1.old_algorithms, r2.old_algorithms, r1.groups), (true, false, vec!["all".into(), "far".into()]));
    let chain: Vec<_> =
        site.config.jump_chain(&r1.jump.unwrap()).iter().map(|(name, jump)| (*name, jump.port)).collect();
    assert_eq!(chain, [("outer", 2200), ("inner", 22)]);
}

#[test]
fn a_mistake_names_its_line_its_key_and_the_remedy() {
    let cases = [
        ("\n[limits]\nsesions = 3", r#"line 3: limits.sesions: unknown key; did you mean "sessions"?"#),
        ("[limts]\nsessions = 3", r#"line 1: limts: unknown key; did you mean "limits"?"#),
        ("[limits]\nsessions = 0", "line 2: limits.sessions: must be a whole number from 1"),
        ("[limits]\nlogins_per_second = nan", "line 2: limits.logins_per_second: must be a number from 0.001"),
        ("[limits]\ncommand_timeout = 30", "line 2: limits.command_timeout: must be a time with its unit"),
        ("[limits]\ncommand_timeout = '900years'", "line 2: limits.command_timeout: must be a time"),
        ("[limits]\n[limits]", "line 2: not valid TOML: duplicate key; keep only one"),
        ("inventory = “a.csv”", "replace the curly quotes"),
        ("\n\n[credentials.a]\nagent = true", "line 3: credentials.a: `username` is missing"),
        ("\n[credentials.a]\nusername = 'x'", "line 2: credentials.a.password: there is no way to log in"),
        ("[credentials]\nusername = 'x'", "line 2: credentials.username: must be a section of its own"),
        ("[model]\nprovider = 'olama'", r#"line 2: model.provider: unknown value; did you mean "ollama"?"#),
        ("[[policy.allow]]\nfamilies = ['show x']\nplatform = 'ios'", "line 1: policy.allow: `reason` is missing"),
        (
            "[[policy.allow]]\nfamilies = ['show x']\nreason = ''\nplatform = 'ios'",
            "line 3: policy.allow.reason: is empty",
        ),
        (
            "[[policy.deny]]\nfamilies = ['x']\nreason = 'y'\nplatform = 'junoss'",
            r#"line 4: policy.deny.platform: unknown platform "junoss"; did you mean "juniper_junos"?"#,
        ),
        ("[policy]\nsecrets = [\n'a',\n'.*']", "line 4: policy.secrets: this pattern matches empty text"),
        ("future = 1\nformat = 2", "line 2: format: this file is for a newer release"),
        ("inventory = 'gone.csv'", "gone.csv: there is no such file"),
    ];
    for (toml, expected) in cases {
        assert!(mistake(toml).contains(expected), "{toml}\n{}", mistake(toml));
    }
    let typo = mistake(&format!("{ACCOUNT}[[groups]]\nname = 'g'\ndevices = '*'\ncredential = 'defualt'"));
    assert_eq!(typo, r#"site.toml, line 7: groups.credential: unknown credential "defualt"; did you mean "default"?"#);
    let circle = mistake(&format!("{ACCOUNT}[jumps.a]\nhost = 'a'\ncredential = 'default'\nvia = 'a'"));
    assert!(circle.contains("line 7: jumps.a.via: these jump hosts form a loop"), "{circle}");
}

#[test]
fn no_mistake_repeats_a_secret() {
    let in_credential = [
        "password = 'hunter2'",
        "password = hunter2",
        "password = \"hunter2",
        "password = \"hunter2\\q\"",
        "password = ['hunter2']",
        "pasword = 'hunter2'",
        "password = { value = 'hunter2' }",
        "password = { env = 'hunter2!' }",
        "password = { command = 'echo hunter2' }",
        "key = { command = 'echo hunter2' }",
        "key = '-----BEGIN OPENSSH PRIVATE KEY----- hunter2'",
        "agent = 'hunter2, expected hunter2'",
        "agent = true\n[policy]\nsecrets = ['hunter2(']",
        "agent = true\n[jumps.a]\nhost = 'a'\ncredential = 'hunter2'",
        "agent = true\n[jumps.a]\nhost = 'noc:hunter2@a'\ncredential = 'default'",
        "agent = true\n[model]\nurl = 'http://u:hunter2@h/'",
        "agent = true\n[model]\nurl = 'http://h/?key=hunter2'",
    ];
    for lines in in_credential {
        let error = mistake(&format!("[credentials.default]\nusername = 'noc'\n{lines}"));
        assert!(error.starts_with("site.toml, line ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn roles_share_the_planners_models_unless_given_their_own() {
    let toml = format!(
        "[model]\n{MODEL}url = 'https://a.example/v1'\n[models.small]\n{MODEL}url = 'http://10.0.0.1/v1'\n\
         [model_policy]\nplanner = ['default', 'small']\nclassifier = 'small'\n"
    );
    let config = load(&[("site.toml", toml.as_bytes())]).unwrap().config;
    assert_eq!(
        Role::ALL.map(|role| config.models_for(role)),
        [vec!["default", "small"], vec!["default", "small"], vec!["small"]]
    );
    assert_eq!(config.all_models().map(|(_, model)| model.is_remote()).collect::<Vec<_>>(), [true, false]);
    assert!(mistake(&format!("{toml}allow_remote = false")).contains("line 4: model.url: this model counts as remote"));
}
