use super::*;

/// Each case as a device prints it, and as it must come out.
fn cases() -> impl Iterator<Item = (String, String)> {
    include_str!("secrets.txt").trim_end().split("\n\n").skip(1).map(|marked| {
        let parts = marked.split(['«', '»']).enumerate();
        (marked.replace(['«', '»'], ""), parts.map(|(at, part)| if at % 2 == 1 { MARKER } else { part }).collect())
    })
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

#[test]
fn hides_the_secret_and_not_the_word_beside_it() {
    let mut wrong = Vec::new();
    for ending in ["\n", "\r\n"] {
        for (text, expected) in cases() {
            let hidden = Redactor::default().redact(&text.replace('\n', ending));
            let differing = hidden.lines().zip(expected.lines()).filter(|(got, wanted)| got != wanted);
            wrong.extend(differing.map(|(got, wanted)| format!("   got {got}\nwanted {wanted}")));
            assert!(hidden.lines().count() == expected.lines().count() || !wrong.is_empty(), "{hidden}");
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn redacting_again_changes_nothing() {
    for (_, hidden) in cases() {
        assert_eq!(Redactor::default().redact(&hidden), hidden);
    }
}

#[test]
fn a_pattern_hides_its_groups_or_else_its_match() {
    let redactor = Redactor::new(&strings(&[r"^pin (\d+) puk (\d+)$"]), &strings(&[r"CUST-\d+"])).unwrap();
    assert_eq!(
        redactor.redact("pin 1234 puk 5678\r\ndescription CUST-42\nenable secret x"),
        "pin <redacted> puk <redacted>\r\ndescription <redacted>\nenable secret <redacted>"
    );
}

#[test]
fn a_plugin_cannot_shield_a_secret_by_hiding_its_keyword() {
    let redactor = Redactor::new(&strings(&["password"]), &[]).unwrap();
    assert_eq!(redactor.redact("password hunter2"), "<redacted> <redacted>");
}

#[test]
fn a_bad_pattern_is_named() {
    let error = Redactor::new(&[], &strings(&["(open"])).err().unwrap();
    assert_eq!(error.to_string(), r#"the secret pattern "(open" cannot be used: unclosed group"#);
}

#[test]
fn text_cut_or_garbled_anywhere_is_handled() {
    let redactor = Redactor::default();
    for (text, _) in cases() {
        for line in text.lines() {
            for at in (0..line.len()).step_by(3) {
                let garbled = format!("{}é\u{a0}{}", &line[..at], &line[at..]);
                assert!(!redactor.redact(&garbled).is_empty());
                assert_eq!(redactor.redact(&line[..at]).is_empty(), at == 0);
            }
        }
    }
}

/// Work that grew with the square of the length would not finish here.
#[test]
fn a_huge_line_of_keywords_is_handled() {
    for unit in ["password ", "key: ", "snmp-server host community ", "\"secret ", "a://b:", "auth key "] {
        assert!(!Redactor::default().redact(&unit.repeat(5_000)).is_empty());
    }
}
