//! The one place where bytes that a person saved become text.

use std::io::{self, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::SiteError;

/// An inventory of 100,000 devices takes about a tenth of this.
pub const LARGEST_FILE: u64 = 64 << 20;

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(std::fs::File::open(path)?)
}

/// All of a file or a pipe, unless it is over [`LARGEST_FILE`].
pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 {
        ..=LARGEST_FILE => Ok(bytes),
        _ => Err(io::Error::other("it is larger than the limit of 64 MiB")),
    }
}

/// Text with `\n` line ends and no byte-order mark.
pub fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // The domain settles a doubt for Windows-1252. A byte-order mark overrides the guess.
    let (text, ..) = detector.guess(Some(b"uk"), Utf8Detection::Allow).decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a file that a person saved.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(decode(&read_bytes(path)?))
}

/// Like [`read`], for one of the site's own files. It refuses what is not text, and says what it is.
pub(crate) fn read_site_file(path: &Path) -> Result<String, SiteError> {
    let bytes = read_bytes(path).map_err(|error| SiteError::new(path, format!("cannot be read: {error}")))?;
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(SiteError::new(path, "this is a spreadsheet workbook or an archive; save it as CSV"));
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        return Err(SiteError::new(path, "this is not text, or is UTF-16 with no byte-order mark; save it as UTF-8"));
    }
    Ok(text)
}

/// The number of the line that holds a byte offset.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// A name without letter case, spaces or punctuation, so that "Cisco IOS-XE" and `cisco_iosxe` compare equal.
pub(crate) fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        for bytes in [
            "Zürich\nb\n".as_bytes().to_vec(),
            "\u{feff}Zürich\r\nb\r\n".as_bytes().to_vec(),
            b"Z\xfcrich\rb\r".to_vec(),
            utf16("\u{feff}Zürich\r\nb\r\n", u16::to_le_bytes),
            utf16("\u{feff}Zürich\nb\n", u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes), "Zürich\nb\n");
        }
    }
}
