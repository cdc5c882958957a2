use std::fs;
use std::os::unix::fs::PermissionsExt;

use linesman_platforms::{Manifest, Package, SigningKey, Trusted};
use linesman_site::config::Publisher;

use crate::folder_of;

const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\x00\x01\x00";

fn package() -> Package {
    Package::new(Manifest::new("acme", "1.0").unwrap(), EMPTY_COMPONENT.into(), b"data"[..].into())
}

#[test]
fn no_byte_of_a_signed_file_can_change_be_added_or_be_dropped() {
    let folder = folder_of(&[]);
    let (key, path) = (SigningKey::create(&folder.path().join("key")).unwrap(), folder.path().join("acme.wasm"));
    let publishers = [Publisher { name: "acme".into(), key: key.public().to_string() }];
    let is_trusted = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Package::read(&path).and_then(|package| Trusted::check(package, &publishers)).is_ok()
    };
    package().signed_by(&key).write(&path).unwrap();
    let signed = fs::read(&path).unwrap();
    assert!(is_trusted(&signed));
    for position in 0..signed.len() {
        let mut changed = signed.clone();
        changed[position] ^= 1;
        assert!(!is_trusted(&changed), "byte {position} changed");
        assert!(!is_trusted(&signed[..position]), "cut at {position}");
    }
    assert!(!is_trusted(&[&signed[..], b"\x00\x02\x01a"].concat()), "a section was added");
}

#[test]
fn signing_again_replaces_the_signature() {
    let folder = folder_of(&[]);
    let [first, second] = ["first", "second"].map(|name| SigningKey::create(&folder.path().join(name)).unwrap());
    let twice = package().signed_by(&first).signed_by(&second);
    assert_eq!(twice.digest(), package().signed_by(&second).digest());
    let mistyped = [Publisher { name: "second".into(), key: second.public().to_string().replace('=', "") }];
    assert!(Trusted::check(twice.clone(), &mistyped).err().unwrap().to_string().contains("44 characters"));
    let stranger = Trusted::check(twice, &[Publisher { name: "first".into(), key: first.public().to_string() }]);
    assert!(stranger.err().unwrap().to_string().contains(&second.public().to_string()));
}

#[test]
fn a_key_is_private_and_never_overwritten() {
    let folder = folder_of(&[]);
    let path = folder.path().join("key");
    let public = SigningKey::create(&path).unwrap().public();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(SigningKey::create(&path).is_err());
    assert_eq!(SigningKey::read(&path).unwrap().public(), public);
}

#[test]
fn the_example_key_of_rfc_8410_reads() {
    let body = "MC4CAQAwBQYDK2VwBCIEINTuctv5E1hK1bbY8fdp+K06/nwoy/HU++CXqI9EdVhC";
    let folder =
        folder_of(&[("key", &format!("-----BEGIN PRIVATE KEY-----\r\n{body}\r\n-----END PRIVATE KEY-----\r\n"))]);
    let public = SigningKey::read(&folder.path().join("key")).unwrap().public();
    assert_eq!(public.to_string(), "ed25519:Gb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=");
}
