use linesman_core::Device;

use crate::load;

fn read(csv: &[u8]) -> Result<Vec<Device>, String> {
    load(&[("inventory.csv", csv)]).map(|site| site.inventory.devices().to_vec())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let device = |name: &str, host: &str, port, platform: &str| Device {
        name: name.into(),
        host: host.into(),
        port,
        platform: platform.into(),
        ..Device::default()
    };
    let expected =
        [device("zürich-1", "192.0.2.1", 22, "cisco_ios"), device("r2", "2001:db8::2", 2222, "juniper_junos")];
    let clean = "name,host,platform,port\nzürich-1,192.0.2.1,cisco_ios,\nr2,2001:db8::2,juniper_junos,2222\n";
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        clean.replace('\n', ",,\n,,,,,\n\n"),
        format!("sep=:\n{}", clean.replace(',', ":").replace("2001:db8::2", "\"2001:db8::2\"")),
        format!("Routers, by name; host list\nExported 1 May,,,\n\n{clean}name,host,platform,port\n# r3,gone\n"),
        format!("# name,host,platform\n{clean}"),
        format!("#{clean}"),
        format!("```csv\n{clean}```\n"),
        clean.replace('ü', "u\u{308}").replace("port", "Port (SSH)"),
        "#,Hostname,IP Address,OS,Vendor,SSH Port,Notes\n#1,zürich-1,192.0.2.1/24,Cisco IOS,Cisco,N/A,\"two\nlines\"\n\
         #2, \"r2\",2001:DB8:0::2/64,JUNOS,Juniper,2222.0,19\" rack\n"
            .to_owned(),
        "PLATFORM|Device Name|hostname\ncisco.ios.ios|zürich-1|192.0.2.1\njunos|r2|[2001:db8::2]:2222".to_owned(),
    ];
    for text in texts {
        assert_eq!(read(text.as_bytes()).as_deref(), Ok(&expected[..]), "{text}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows_1252: Vec<u8> = clean.chars().map(|c| c as u8).collect();
    assert_eq!([read(&utf16).unwrap(), read(&windows_1252).unwrap()], [expected.clone(), expected]);
}

#[test]
fn a_mistake_names_its_line_and_the_remedy() {
    let rows = [
        ("\n\nr1,h,cisco_iso", r#"line 4: unknown platform "cisco_iso"; did you mean "cisco_ios"?"#),
        ("r1,h,toaster", "use one of arista_eos, cisco_ios, "),
        ("r1,h,ios\nR1,i,ios", r#"line 3: "R1" is also on line 2"#),
        (
            "r1,,ios\nr2,h,ios,ssh",
            "line 2: this line has no host; fill it in, or start the line with # to skip it\n  line 3: the port must be",
        ),
        ("r1,192.0.2.256,ios", "line 2: the host is not a valid IPv4 address"),
        ("r1,h,ios,22,,a,b", "line 2: this line has 7 cells but the header has 6"),
        ("r1,h,ios,22,,\"open\nr2,h,ios", "line 2: a quote opens here and never closes"),
        ("r1,h,ios,,,\"open\nr2,h,ios,,,\"open too", "line 2: a quote opens here"),
        ("r\x1b[2J,h,ios", "line 2: a name has 1 to 128 characters"),
        ("r1,h,ios,,hunter2", "line 2: unknown credential; site.toml defines none"),
    ];
    let files = [
        ("", "line 1: there is no header line"),
        ("r1,192.0.2.1,ios", "line 1: there is no header line"),
        (
            "\nname,host,platfrom",
            r#"line 2: the header has no "platform" column (it needs name, host, platform); if "platfrom" is meant"#,
        ),
        ("name,host,platform,Host", r#"two columns are headed "host""#),
        ("PK\x03\x04", "save it as CSV"),
    ];
    let rows = rows.map(|(rows, expected)| (format!("name,host,platform,port,credential,notes\n{rows}"), expected));
    for (csv, expected) in rows.into_iter().chain(files.map(|(csv, expected)| (csv.to_owned(), expected))) {
        let error = read(csv.as_bytes()).unwrap_err();
        assert!(error.starts_with("inventory.csv") && error.contains(expected), "{csv}\n{error}");
    }
}

#[test]
fn a_misspelt_or_secret_column_is_pointed_out() {
    let site = load(&[("inventory.csv", b"name,host,platform,prot,Password,Serial\nr1,h,ios,2222,hunter2,1")]).unwrap();
    let warnings: Vec<_> = site.warnings.iter().map(|warning| warning.message.as_str()).collect();
    let secret = r#"the column "Password" is ignored; secrets belong under [credentials] in site.toml, so remove it"#;
    assert_eq!(warnings, [r#"the column "prot" is ignored; did you mean "port"?"#, secret]);
}

#[test]
fn links_join_known_devices_and_count_once() {
    let devices: (&str, &[u8]) = ("inventory.csv", b"name,host,platform,node\nr1-cli,h,ios,r1\nr2,h,junos,");
    let links = b"Device A;Interface A;Device B;Interface B\nR1;Gi0/1;r2;et-0/0/0:1\nr2;et-0/0/0:1;r1-cli;Gi0/1";
    let site = load(&[devices, ("links.csv", links)]).unwrap();
    let expected = r#"[{"a":{"device":"r1-cli","interface":"Gi0/1"},"b":{"device":"r2","interface":"et-0/0/0:1"}}]"#;
    assert_eq!(serde_json::to_string(site.inventory.links()).unwrap(), expected);
    let error = load(&[devices, ("links.csv", b"a_device,b_device\nr2,r1-cl")]).unwrap_err();
    assert_eq!(error, r#"links.csv, line 2: "r1-cl" is not in the inventory; did you mean "r1-cli"?"#);
}
