use jiff::Timestamp;
use linesman_site::config::{MailTls, Maintenance};

use crate::load;

fn window(keys: &str) -> Maintenance {
    let toml = format!("[[maintenance]]\nname = 'w'\n{keys}");
    load(&[("site.toml", toml.as_bytes())]).unwrap().config.maintenance.remove(0)
}

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

#[test]
fn one_window_reads_the_same_however_its_times_are_written() {
    for keys in [
        "start = 2027-01-09T22:00:00Z\nend = 2027-01-10T03:00:00+01:00",
        "start = '2027-01-09 22:00'\nend = '2027-01-10T02:00'\ntime_zone = 'utc'",
        "start = 2027-01-09 23:00:00\nend = '2027-01-10 03:00'\ntime_zone = 'Europe/Warsaw'",
    ] {
        let (window, opens, closes) = (window(keys), at("2027-01-09T22:00Z"), at("2027-01-10T02:00Z"));
        assert_eq!(window.next_opening(at("2020-01-01T00:00Z")), Some(opens), "{keys}");
        assert_eq!([window.open_until(opens), window.open_until(closes)], [Some(closes), None], "{keys}");
        assert_eq!(window.next_opening(opens), None);
    }
}

#[test]
fn a_weekly_window_crosses_midnight_and_follows_summer_time() {
    let window = window("days = 'Saturday'\nfrom = '22:00'\nto = '4:00'\ntime_zone = 'Europe/Warsaw'");
    // The clocks go forward in this night.
    assert_eq!(window.open_until(at("2027-03-28T00:30Z")), Some(at("2027-03-28T02:00Z")));
    assert_eq!(window.open_until(at("2027-03-27T20:59Z")), None);
    assert_eq!(window.open_until(at("2027-03-28T21:00Z")), None);
    assert_eq!(window.next_opening(at("2027-03-27T21:00Z")), Some(at("2027-04-03T20:00Z")));
}

#[test]
fn a_mail_server_has_the_usual_port_for_its_kind_of_tls() {
    for (keys, port, tls) in [
        ("host = 'mail.example'", 587, MailTls::Starttls),
        ("host = 'mail.example:465'", 465, MailTls::Implicit),
        ("host = 'mail.example'\ntls = 'none'", 25, MailTls::None),
    ] {
        let toml = format!("[channels.m]\nkind = 'email'\nfrom = 'a@example.net'\nto = 'b@example.net'\n{keys}");
        let channel = &load(&[("site.toml", toml.as_bytes())]).unwrap().config.channels["m"];
        assert_eq!((channel.host.as_deref(), channel.port, channel.tls), (Some("mail.example"), Some(port), Some(tls)));
    }
}

#[test]
fn mistakes_in_windows_rules_and_channels_name_their_key_and_no_secret() {
    let (window, rule) = ("[[maintenance]]\nname = 'w'\n", "[[alerts.syslog]]\nname = 'r'\n");
    let mail = "[channels.c]\nkind = 'email'\nhost = 'h'\nfrom = 'a@b'\n";
    for (section, keys, expected) in [
        (window, "from = '22:00'\nto = '02:00'", "maintenance.time_zone: say whose clock"),
        (window, "start = '2027-01-09 22:00'\nend = '2027-01-10 02:00'", "maintenance.time_zone: say whose clock"),
        (window, "start = 2027-01-09T22:00:00Z\nend = 2027-01-09T02:00:00Z", "line 4: maintenance.end: must be later"),
        (window, "start = '09/01/2027 22:00'", "maintenance.start: must be a date and a time"),
        (window, "end = 2027-01-09", "maintenance.end: must be a date and a time"),
        (window, "from = '10:00 pm'", "maintenance.from: must be a time of day"),
        (window, "days = ['mon-fri']", "maintenance.days: must be days of the week"),
        (window, "time_zone = 'Mars'", "maintenance.time_zone: must be"),
        (window, "", "give either `start` and `end`"),
        (rule, "pattern = 'a('", "alerts.syslog.pattern: must be a regular expression: unclosed group"),
        (rule, "pattern = '.*'", "matches empty text"),
        (rule, "pattern = '(?<port>x) down'\nclear = 'up'", "line 4: alerts.syslog.clear: must name the same groups"),
        ("[channels.c]\n", "kind = 'slack'\nurl = 'https://h/hunter2'", "channels.c.url: whoever has this URL"),
        ("[channels.c]\n", "kind = 'webhook'\nurl = 'https://h/?k=hunter2'", "is kept as a secret"),
        ("[channels.c]\n", "kind = 'teams'", "channels.c.url: is missing"),
        (mail, "", "channels.c.to: is missing"),
        (mail, "to = 'c@d'\nurl = 'http://h'", "channels.c.url: this kind of channel has no such key"),
        (mail, "to = 'c@d'\ntls = 'none'\nusername = 'u'\npassword = { env = 'P' }", "never sent in the clear"),
    ] {
        let error = load(&[("site.toml", format!("{section}{keys}").as_bytes())]).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{keys}\n{error}");
    }
}
