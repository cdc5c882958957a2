use linesman_core::Operation;
use linesman_platforms::{Error, Platforms};

use crate::{draft, folder_of, identity};

const RULES: &str = "[terminal]\nprompts = ['.*#']\n[commands]\nfamilies = ['show clock']\n";

#[tokio::test]
async fn a_mistake_names_its_file_and_line() {
    for (main, included, place, words) in [
        ("notes = [\n", "", "profile.toml:6", "array"),
        ("\nnots = []\n", "", "profile.toml:7", "did you mean \"notes\"?"),
        ("secrets = [\n'a',\n'(',\n]\n", "", "profile.toml:8", "unclosed group"),
        ("identity = ['[']\n", "", "profile.toml:6", "unclosed character class"),
        ("", "[operations]\n'Do as I say' = 'show clock'\n", "more.toml:2", "is not a name"),
        ("aliases = ['--']\n", "", "profile.toml:6", "alias"),
        ("extends = 'cisco_iso'\n", "", "profile.toml:6", "did you mean \"cisco_ios\"?"),
        ("extends = '.'\n", "", "profile.toml:6", "circle"),
        ("extends = 'frr'\nreplace = ['terminal.stup']\n", "", "profile.toml:7", "terminal.stup"),
        ("", "[terminal]\n\ncolumns = 'wide'\n", "more.toml:3", "expected u16"),
        ("", "[[terminal.pagers]]\npattern = 'a'\nanswer = 'yes'\n", "more.toml:3", "unknown variant"),
        ("", "version = '2'\n", "more.toml:1", "belongs in profile.toml"),
        ("", "[replies]\nempty = [\n'a',\n'(b',\n]\n", "more.toml:4", "(b"),
        ("", "[operations]\nclock = 'show clock'\narp = 'show [arp'\n", "more.toml:3", "operations.arp"),
        (
            "[operations]\narp = 'show arp'\n",
            "[parsers.arp]\nrow = 'arp'\nlines = [\n{ row = 'a' },\n{ row = '(' },\n]\n",
            "more.toml:5",
            "parsers.arp.lines.1",
        ),
    ] {
        let main = format!("{}include = ['rules.toml', 'more.toml']\n{main}", identity("acme", "1"));
        let folder = folder_of(&[("profile.toml", &main), ("rules.toml", RULES), ("more.toml", included)]);
        let error = draft(folder.path()).await.unwrap_err();
        let message = error.to_string();
        assert!(matches!(error, Error::Mistakes(_)), "{message}");
        assert!(message.contains(&format!("/{place}: ")) && message.contains(words), "{place} {words}: {message}");
    }
}

#[tokio::test]
async fn a_newer_format_and_a_name_that_is_a_path_are_refused() {
    for (head, words) in [
        (identity("acme", "1").replace("format = 1", "format = 2") + "future = true\n", "upgrade Linesman"),
        (identity("../acme", "1"), "profile.toml:2: "),
        (identity("acme", "1/../2"), "profile.toml:4: "),
    ] {
        let error = draft(folder_of(&[("profile.toml", &(head + RULES))]).path()).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_profile_extends_a_folder_that_extends_a_shipped_platform() {
    let parent =
        identity("acme", "1") + "extends = 'cisco_ios'\naliases = ['acme-os']\n[commands]\nfamilies = ['show fans']\n";
    let child = identity("acme_lite", "2")
        + "extends = '../parent'\nreplace = ['terminal.setup']\n[terminal]\nsetup = ['terminal length 24']\n\
           [[operations.clock]]\nsince = '7'\ncommands = ['show time']\n[[operations.clock]]\ncommands = ['show date']\n";
    let folder = folder_of(&[("parent/profile.toml", &parent), ("child/profile.toml", &child)]);
    let draft = draft(&folder.path().join("child")).await.unwrap();
    let catalog = Platforms::open(None, None).unwrap().with_draft(draft.into()).unwrap().catalog();
    let (ios, lite) = (catalog.load("cisco_ios").await.unwrap(), catalog.load("acme_lite").await.unwrap());

    let inherited = [&ios.description().commands.families[..], &["show fans".to_owned()]].concat();
    assert_eq!(lite.description().commands.families, inherited);
    assert_eq!(lite.description().terminal.setup, ["terminal length 24"]);
    assert_eq!(lite.description().terminal.prompts, ios.description().terminal.prompts);
    assert!(lite.description().aliases.is_empty());
    assert_eq!(lite.render(&Operation::new("clock"), Some("7.1")).await.unwrap(), ["show time"]);
    assert_eq!(lite.render(&Operation::new("clock"), Some("6.9")).await.unwrap(), ["show date"]);
}

#[tokio::test]
async fn a_profile_packs_the_same_however_it_was_saved() {
    let text = identity("acme", "1") + "notes = ['''Zürich\nGenève''']\n" + RULES;
    let folder = folder_of(&[("profile.toml", &text)]);
    let clean = draft(folder.path()).await.unwrap().package.digest();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(folder.path().join("profile.toml"), bytes).unwrap();
        assert_eq!(draft(folder.path()).await.unwrap().package.digest(), clean);
    }
}

#[tokio::test]
async fn a_nexus_is_asked_for_one_address_without_detail() {
    let nexus = linesman_platforms::Platforms::open(None, None).unwrap().catalog().load("cisco_nxos").await.unwrap();
    let operation = linesman_core::Operation::new("arp").with("address", "192.0.2.9");
    assert_eq!(nexus.render(&operation, None).await.unwrap(), ["show ip arp 192.0.2.9 vrf all | json"]);
}

#[tokio::test]
async fn a_hollow_section_of_the_configuration_is_a_denial() {
    let ios = linesman_platforms::Platforms::open(None, None).unwrap().catalog().load("cisco_ios").await.unwrap();
    for (lines, outcome) in [("", "rejected"), ("interface Loopback0\n shutdown\n", "data")] {
        let reply = format!("Building configuration...\n\nCurrent configuration : 5 bytes\n!\n{lines}end");
        let classified = ios.classify("show running-config interface Loopback0", &reply, &[]).await;
        assert_eq!(classified.outcome.to_string(), outcome);
    }
}
