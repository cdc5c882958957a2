//! The words that stand around secrets in configuration, state and logs. All are lower case.

use linesman_core::Words;

/// A name that ends in one of these, once its separators are removed, names a secret.
static SECRET_ENDINGS: Words = Words::of("
    password passwd passphrase passcode secret pwd psk phash keystring octetstring communitystring authpass privpass
    authkey authenticationkey privkey privacykey privatekey sharedkey encryptionkey encryptkey encryptedkey passwordencrypt fastopenkey pacopaque pmk digestkey md5key
    serverkey secondarykey tertiarykey apikey secretkey accesskey wepkey wpakey masterkey setkey asciitext cak
    keyvalue hexkey enckey authstring authenticationstring authtoken apitoken accesstoken idtoken bearertoken rocommunity rwcommunity
    readonlycommunity notifycommunity trapcommunity snmpcommunity");

/// They say how the secret after them is written, or what it is for.
static MODIFIERS: Words = Words::of("
    3des aes aes-128 aes-192 aes-256 aes-128-cmac aes128 aes192 aes256 ascii ascii-text cipher ciphertext clear cleartext
    cmac-aes-128 des des56 enc encrypted hash hashed hex hexadecimal hmac-md5 hmac-sha-1 hmac-sha-256 hmac-sha1
    hmac-sha2-256 hmac-sha256 irreversible-cipher is key key-string level local manager md5 operator password pbkdf2
    plain plaintext read remote scrypt secret set-key sha sha-1 sha-224 sha-256 sha-384 sha-512 sha1 sha2 sha2-256
    key-value nonstandard usual sha-2 sha224 sha256 sha384 sha512 simple text type unencrypted value write pass-phrase auth-pass priv-pass (encrypted):");

/// After these, the secret is as it was typed and may hold spaces.
static CLEAR_TEXT: Words = Words::of("0 clear cleartext plain plaintext simple unencrypted");

/// Options that follow a secret on its line.
static TRAILERS: Words = Words::of(
    "
    acct-port address auth auth-port authenticate authentication authorization accounting cryptographic-algorithm
    encrypted group hash hash2 hostname level level-1 level-2 localizedkey no-xauth nt-encrypted password pbkdf2 port
    priv privilege retransmit role secret send-only single-connection timeout use-vrf version vrf ro rw view",
);

/// What follows the word `password` or `key` when no secret does.
static NOT_SECRETS: Words = Words::of("
    { } [ ] ]; - -- : = (none) (not <none> <not n/a accept-lifetime aging and are as at attempts auth authentication been but by
    can cannot chain change changed complexity config-key configuration configured data defined different differs disable disabled does
    empty enable enabled encryption error exchange expiration expire expired expires expiry failed failure false for found
    from generate generation has have history id if in incorrect invalid keyboard-interactive length lifetime
    max-length may min-length minimum-length mismatch mismatched missing must name no none not null of off on or pair
    policy prompt provided publickey pubkey-chain recovery required reset rollover secure-mode set should size
    store strength-check that the to true unknown unset used user-name using was which will with wrong yes");

/// What follows it in configuration when no secret does.
static SETTINGS: Words = Words::of(
    "
    { [ ] aging authentication complexity configuration-control encryption expiration history lifetime max-length
    min-length minimum-length mismatch missing differs policy prompt recovery secure-mode strength-check",
);

/// On a line with one of these, a bare `key` is a secret too.
static KEY_CONTEXTS: Words = Words::of(
    "auth cluster cts failover isakmp keyring ldap ntp pac pre-shared radius server snmp tacacs tacplus wep wpa",
);

pub fn names_secret(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['-', '_', ' '], "");
    // A second password, or one for a level: `password2`, `auth-password-l1`.
    let unnumbered = letters.trim_end_matches(|c: char| c.is_ascii_digit());
    let letters = if unnumbered.len() < letters.len() { unnumbered.trim_end_matches('l') } else { unnumbered };
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '-' || c == '_')
        && !name.contains(['/', '"'])
        && !matches!(letters, "nopassword" | "nopasswd")
        && (name.ends_with("_pass") || SECRET_ENDINGS.iter().any(|ending| letters.ends_with(ending)))
}

/// An algorithm that its key follows with no keyword, as in `authentication-mode md5 1 KEY`.
pub fn is_keyed_by(before: &str, algorithm: &str) -> bool {
    let is_digest = ["md5", "sha", "hmac", "ah-md5", "cmac", "sm3"].iter().any(|name| algorithm.starts_with(name));
    is_digest && (before.ends_with("authentication-mode") || before == "mode" || before == "hello-authentication")
}

/// What may follow such an algorithm in place of a key.
pub fn is_option_of_algorithm(word: &str) -> bool {
    static OPTIONS: Words = Words::of("level-1 level-2 key-chain keychain key-id auth-length rx-disabled old-ripd rfc");
    OPTIONS.has(word) || word.len() <= 3 && word.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_modifier(word: &str) -> bool {
    MODIFIERS.has(word)
}

pub fn means_clear_text(word: &str) -> bool {
    CLEAR_TEXT.has(word)
}

pub fn is_trailer(word: &str) -> bool {
    TRAILERS.has(word)
}

pub fn is_not_secret(word: &str) -> bool {
    NOT_SECRETS.has(word) || NOT_SECRETS.has(word.trim_end_matches(['.', ',', ';', ':', '!', ')']))
}

/// After a keyword in configuration, only these are not the secret: people do choose `none` and `changed`.
pub fn is_setting(word: &str) -> bool {
    SETTINGS.has(word)
}

/// Whether a word marks a sentence, in which `password` is only a noun.
pub fn is_english(word: &str) -> bool {
    static ENGLISH: Words = Words::of("a an the is are has have its both same whether which that of");
    ENGLISH.has(word)
}

pub fn makes_key_secret(line: &str) -> bool {
    KEY_CONTEXTS.iter().any(|context| line.contains(context))
}
