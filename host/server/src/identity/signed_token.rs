//! Checking the signature of a JSON Web Token against a provider's keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;

/// Its claims, if one of the keys in the set signed it. Only algorithms with a public key count.
pub(super) fn claims(token: &str, key_set: &Value) -> Option<Value> {
    let decoded = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let json = |part: &str| serde_json::from_slice::<Value>(&decoded(part)?).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let ((header, claims), signature) = (signed.split_once('.')?, decoded(signature)?);
    let header = json(header)?;
    let is_by = |key: &Value| {
        let part = |name: &str| decoded(key[name].as_str()?.trim_end_matches('='));
        let rsa = |how| {
            RsaPublicKeyComponents { n: part("n")?, e: part("e")? }.verify(how, signed.as_bytes(), &signature).ok()
        };
        let by_point =
            |how, point: Vec<u8>| UnparsedPublicKey::new(how, point).verify(signed.as_bytes(), &signature).ok();
        let uncompressed = || Some([vec![4], part("x")?, part("y")?].concat());
        match header["alg"].as_str()? {
            "RS256" => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "ES256" => {
                by_point(&signature::ECDSA_P256_SHA256_FIXED as &dyn signature::VerificationAlgorithm, uncompressed()?)
            }
            "ES384" => by_point(&signature::ECDSA_P384_SHA384_FIXED, uncompressed()?),
            "EdDSA" | "Ed25519" => by_point(&signature::ED25519, part("x")?),
            _ => None,
        }
    };
    key_set["keys"].as_array()?.iter().filter(|key| key["use"] != "enc").find_map(is_by).and_then(|()| json(claims))
}

#[cfg(test)]
mod tests {
    use ring::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_that_one_of_the_keys_signed_has_claims() {
        let text = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let [own, other] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
        let keys = json!({"keys": [{"kty": "OKP", "x": text(own.public_key().as_ref())}]});
        let token = |algorithm: &str, key: &Ed25519KeyPair| {
            let signed =
                format!("{}.{}", text(json!({"alg": algorithm}).to_string().as_bytes()), text(br#"{"sub":"ana"}"#));
            format!("{signed}.{}", text(key.sign(signed.as_bytes()).as_ref()))
        };
        assert_eq!(claims(&token("EdDSA", &own), &keys), Some(json!({"sub": "ana"})));
        let altered = token("EdDSA", &own).replace(&text(br#"{"sub":"ana"}"#), &text(br#"{"sub":"bo"}"#));
        for forged in [token("EdDSA", &other), token("none", &own), token("HS256", &own), altered] {
            assert_eq!(claims(&forged, &keys), None, "{forged}");
        }
    }
}
