"""Verifies a bundle by docs/reference/evidence.md alone, with no code of Linesman's: bundle_verifier.py FILE KEY."""

import base64
import hashlib
import json
import sys

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def sha(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def check(key: str, signature: bytes, message: bytes) -> None:
    Ed25519PublicKey.from_public_bytes(base64.b64decode(key.split("+", 2)[2])[1:]).verify(signature, message)


def split(size: int) -> int:
    return 1 << ((size - 1).bit_length() - 1)


def root_of(leaves: list[bytes]) -> bytes:
    if len(leaves) < 2:
        return leaves[0] if leaves else sha()
    return sha(b"\1", root_of(leaves[: split(len(leaves))]), root_of(leaves[split(len(leaves)) :]))


def climb(leaf: bytes, index: int, size: int, proof: list[bytes]) -> bytes:
    if size == 1:
        assert not proof and index == 0
        return leaf
    left = split(size)
    if index < left:
        return sha(b"\1", climb(leaf, index, left, proof[:-1]), proof[-1])
    return sha(b"\1", proof[-1], climb(leaf, index - left, size - left, proof[:-1]))


def verify(data: bytes, key: str) -> int:
    *lines, last, end = data.split(b"\n")
    opening = json.loads(lines[0])
    assert end == b"" and opening["linesman_bundle"] == 1 and opening["records"] == len(lines) - 1
    for old, new, signed in map(str.split, opening.get("successions", [])):
        if old == key:
            check(old, base64.b64decode(signed), f"linesman succession 1\n{old}\n{new}\n".encode())
            key = new
    assert key == opening["key"]
    body, signatures = opening["checkpoint"].split("\n\n")
    check(key, base64.b64decode(signatures.split()[2])[4:], body.encode() + b"\n")
    origin, size, root = body.split("\n")
    assert origin == key.split("+")[0]

    leaves = []
    for line in map(bytes.decode, lines[1:]):
        record, start = json.loads(line), line.index('"header":') + len('"header":')
        header = line[start : json.JSONDecoder().raw_decode(line, start)[1]].encode()
        raw, text, salt = (bytes.fromhex(record[name]) for name in ("raw_commitment", "text_commitment", "header_salt"))
        assert "text" not in record or sha(bytes.fromhex(record["text_salt"]), record["text"].encode()) == text
        if "remarks" in record:
            start = line.index('"remarks":', start + len(header.decode())) + len('"remarks":')
            remarks = line[start : json.JSONDecoder().raw_decode(line, start)[1]].encode()
            assert sha(bytes.fromhex(record["remarks_salt"]), remarks).hex() == record["header"]["remarks_commitment"]
        leaves.append(sha(b"\0\1", sha(salt, header), raw, text))
        if opening["case"]:
            proof = [bytes.fromhex(step) for step in record["proof"]]
            assert climb(leaves[-1], int(record["id"][3:]) - 1, int(size), proof) == base64.b64decode(root)
    assert opening["case"] or root_of(leaves) == base64.b64decode(root)

    signature = base64.b64decode(json.loads(last)["signature"])
    assert last == b'{"signature":"' + base64.b64encode(signature) + b'"}'
    check(key, signature, b"linesman bundle 1 sha-256\n" + sha(data[: -len(last) - 1]))
    return len(leaves)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        print(verify(file.read(), sys.argv[2]))
