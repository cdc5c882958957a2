//! Marks that stand for the secrets of a configuration. They are keyed, so whoever holds one cannot test a guess.

use linesman_core::Digest;
use linesman_core::MARKER;
use linesman_store::Store;

/// Words that announce a secret which is hashed or encrypted with a salt.
const SALTED_AFTER: &str = "3 4 5 6 7 8 9 10 8a enc encrypted encrypted-password cipher ciphertext irreversible-cipher \
    hash hash2 hashed phash sha1 sha256 sha512 pbkdf2 localizedkey";
const TYPE_7_KEY: &[u8] = b"dsfd;kfoA,.iyewrkldJKDHSUBsgvca69834ncxv9873254k;fg87";
const DOLLAR_9_FAMILIES: [&str; 4] = ["QzF3n6/9CAtpu0O", "B1IREhcSyrleKvMW8LXx", "7N-dVbwsY2g4oaJZGUDj", "iHkq.mPf5T"];
const DOLLAR_9_WEIGHTS: [&[usize]; 7] =
    [&[1, 4, 32], &[1, 16, 32], &[1, 8, 32], &[1, 64], &[1, 32], &[1, 4, 16, 128], &[1, 32, 64]];

/// For each secret, where its marker stands in the redacted text, and its mark: `KEYED` if the secret is known in clear,
/// or else `salted:SALT:KEYED`.
pub(super) fn marks(store: &Store, redacted: &str, whole: &str) -> Vec<(usize, String)> {
    let keyed = |text: &[u8]| hex::encode(&store.fingerprint(&Digest::of_parts(&[b"secret\n", text])).0[..6]);
    let mark = |(at, secret): (usize, &str)| {
        let secret = secret.trim_matches(['"', '\'']);
        let word = redacted[..at].trim_end_matches([' ', '"', '=']).rsplit([' ', '\n']).next().unwrap_or_default();
        let is_salted = secret.starts_with(['$', '%']) && secret[1..].contains(['$', '%'])
            || secret.contains('\n')
            || SALTED_AFTER.split_whitespace().any(|it| it.eq_ignore_ascii_case(word));
        let mark = match type_7(secret).filter(|_| word == "7").or_else(|| dollar_9(secret)) {
            Some(clear) => keyed(&clear),
            None if is_salted => {
                let salt = secret.rsplit_once('$').filter(|(salt, _)| salt.matches('$').count() > 1);
                format!("salted:{}:{}", keyed(salt.map_or(secret, |it| it.0).as_bytes()), keyed(secret.as_bytes()))
            }
            None => keyed(secret.as_bytes()),
        };
        (at, mark)
    };
    hidden(redacted, whole).into_iter().map(mark).collect()
}

/// What each marker hides, found by laying the text between the markers over the whole.
fn hidden<'a>(redacted: &str, whole: &'a str) -> Vec<(usize, &'a str)> {
    let mut pieces = redacted.split(MARKER).peekable();
    let (mut at, mut found) = (pieces.next().map_or(0, str::len), Vec::new());
    let mut rest = whole.get(at..).unwrap_or_default();
    while let Some(piece) = pieces.next() {
        let first = rest.ceil_char_boundary(1);
        let length = match pieces.peek() {
            Some(_) => rest[first..].find(piece).map(|length| first + length),
            None => rest.strip_suffix(piece).map(str::len),
        };
        let Some(length) = length else { break };
        found.push((at, &rest[..length]));
        (at, rest) = (at + MARKER.len() + piece.len(), &rest[length + piece.len()..]);
    }
    found
}

fn type_7(secret: &str) -> Option<Vec<u8>> {
    let (offset, bytes) = secret.split_at_checked(2)?;
    let key = TYPE_7_KEY.iter().cycle().skip(offset.parse().ok()?);
    Some(hex::decode(bytes).ok()?.iter().zip(key).map(|(byte, key)| byte ^ key).collect())
}

fn dollar_9(secret: &str) -> Option<Vec<u8>> {
    let (text, alphabet) = (secret.strip_prefix("$9$")?, DOLLAR_9_FAMILIES.concat());
    let places: Vec<usize> = text.chars().map(|c| alphabet.find(c)).collect::<Option<_>>()?;
    let padding = 3 - DOLLAR_9_FAMILIES.iter().position(|family| text.starts_with(|c| family.contains(c)))?;
    let (mut previous, mut rest, mut clear) = (places[0], places.get(1 + padding..)?, Vec::new());
    for weights in DOLLAR_9_WEIGHTS.iter().cycle() {
        if rest.is_empty() {
            break;
        }
        let (digits, later) = rest.split_at_checked(weights.len())?;
        let gap = |place: &usize| {
            (place + 2 * alphabet.len() - std::mem::replace(&mut previous, *place) - 1) % alphabet.len()
        };
        clear.push(digits.iter().map(gap).zip(*weights).map(|(gap, weight)| gap * weight).sum::<usize>() as u8);
        rest = later;
    }
    Some(clear)
}

#[cfg(test)]
mod tests {
    use linesman_core::table::same_secret;

    use super::*;

    #[test]
    fn a_secret_is_known_through_a_reversible_form_and_not_through_a_new_salt() {
        let [dir, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [store, other] = [&dir, &other].map(|dir| Store::open(dir.path()).unwrap());
        let mark = |store: &Store, line: &str| {
            let (words, _) = line.rsplit_once(' ').unwrap();
            let marks = marks(store, &format!("a {MARKER} b\n{words} {MARKER}\n"), &format!("a x y b\n{line}\n"));
            vec![marks[1].1.clone()]
        };
        for (first, second, same) in [
            ("password cisco", "password 7 02050D480809", Some(true)),
            ("password 7 0822455D0A16", "password 7 02050D480809", Some(true)),
            ("key lc", "key \"$9$LbHX-wg4Z\"", Some(true)),
            ("password one", "password two", Some(false)),
            ("secret 5 $1$salt$aaaa", "secret 5 $1$salt$bbbb", Some(false)),
            ("secret 5 $1$salt$aaaa", "secret 5 $1$salt$aaaa", Some(true)),
            ("secret 5 $1$salt$aaaa", "secret 5 $1$fresh$bbbb", None),
            ("secret 9 $9$salt$aaaa", "secret 9 $9$fresh$bbbb", None),
            ("password ENC aaaa", "password ENC bbbb", None),
            ("password cisco", "password 3 9125d59c18a9b015", None),
        ] {
            assert_eq!(same_secret(&mark(&store, first), &mark(&store, second)), same, "{first} and {second}");
        }
        assert_ne!(mark(&store, "password one"), mark(&other, "password one"));
    }
}
