//! The files that lines are kept in. Each is named for its first millisecond, and its extension is its format.
//!
//! A line is tab-separated: milliseconds, shape, node, severity, flags, the device's time, and the message.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::LogLine;

const EXTENSION: &str = "v1";
const LARGEST_FILE: u64 = 16 << 20;
const DAY_MS: i64 = 86_400_000;
pub(super) const TIME: std::ops::Range<usize> = 0..13;
pub(super) const SHAPE: std::ops::Range<usize> = 14..30;
pub(super) const NODE_AT: usize = 31;

/// Each file and its first millisecond, oldest first.
pub(super) fn list(dir: &Path) -> io::Result<Vec<(i64, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let first = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        files.extend(first.filter(|_| path.extension().is_some_and(|it| it == EXTENSION)).map(|first| (first, path)));
    }
    files.sort();
    Ok(files)
}

pub(super) fn decode(line: &[u8]) -> Option<LogLine> {
    let line = String::from_utf8_lossy(line);
    let [at, _, node, severity, flags, time, message] = line.splitn(7, '\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(LogLine {
        received_at: Timestamp::from_millisecond(at.parse().ok()?).ok()?,
        device: node.to_owned(),
        severity: severity.parse().ok(),
        message: message.trim_end().to_owned(),
        device_time: Some(time.to_owned()).filter(|time| !time.is_empty()),
        flags: flags.split_terminator(',').map(str::to_owned).collect(),
    })
}

/// Lines are alike when they differ only in times, process ids and numbers that name nothing.
fn shape(message: &str) -> u64 {
    const NAMING: [&str; 10] = ["vlan", "port", "interface", "as", "group", "slot", "unit", "vni", "area", "module"];
    let (mut hash, mut previous) = (0xcbf2_9ce4_8422_2325_u64, "");
    for word in message.split([' ', '[', ']', '(', ')', '=', ',']) {
        let count = |mark: u8| word.bytes().filter(|byte| *byte == mark).count();
        let is_numeric = word.bytes().all(|byte| byte.is_ascii_digit() || b":./-TZ".contains(&byte));
        let is_date =
            word.len() >= 10 && word.starts_with("20") && word.get(4..5).is_some_and(|it| it == "/" || it == "-");
        let is_figure = count(b'.') <= 1 && count(b':') <= 2 && count(b'/') + count(b'-') == 0;
        let is_named = || NAMING.iter().any(|name| name.eq_ignore_ascii_case(previous));
        let kept = if is_numeric && (is_date || is_figure && !is_named()) { "" } else { word };
        // FNV-1a, since the value is stored and must not change with the compiler.
        hash =
            kept.bytes().chain([b' ']).fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        previous = if word.is_empty() { previous } else { word };
    }
    hash
}

pub(super) struct Writer {
    dir: PathBuf,
    max_size: u64,
    keep: Duration,
    open: Option<Open>,
    /// Set once lines have been removed.
    pub kept_since: Option<Timestamp>,
}

struct Open {
    file: File,
    first: i64,
    size: u64,
}

impl Writer {
    pub fn new(dir: &Path, max_size: u64, keep: Duration) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        Ok(Self { dir: dir.to_owned(), max_size, keep, open: None, kept_since: None })
    }

    pub fn append(&mut self, lines: &[LogLine]) -> io::Result<()> {
        let (mut bytes, file_size) = (Vec::new(), (self.max_size / 8).min(LARGEST_FILE));
        for LogLine { received_at, device, severity, message, device_time, flags } in lines {
            let at = received_at.as_millisecond();
            let has_room = |open: &Open| open.size + (bytes.len() as u64) < file_size && at - open.first < DAY_MS;
            if !self.open.as_ref().is_some_and(has_room) {
                self.write(&std::mem::take(&mut bytes))?;
                self.begin_file(at, file_size)?;
            }
            let severity = severity.map_or('-', |severity| char::from(b'0' + severity));
            let (flags, time) = (flags.join(","), device_time.as_deref().unwrap_or_default());
            writeln!(bytes, "{at:013}\t{:016x}\t{device}\t{severity}\t{flags}\t{time}\t{message}", shape(message))?;
        }
        self.write(&bytes)
    }

    /// After a failure the next line starts a new file, so that it is not joined to half of one.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.file.write_all(bytes)?;
        open.size += bytes.len() as u64;
        self.open = Some(open);
        Ok(())
    }

    fn begin_file(&mut self, at: i64, room: u64) -> io::Result<()> {
        self.sync();
        // Names must rise even if the clock does not.
        let first = list(&self.dir)?.last().map_or(at, |(newest, _)| at.max(newest + 1));
        let path = self.dir.join(format!("{first:013}.{EXTENSION}"));
        self.open =
            Some(Open { file: File::options().append(true).create(true).mode(0o600).open(path)?, first, size: 0 });
        self.trim(room)
    }

    /// Removes the oldest files, until the rest are young enough and leave this much room.
    pub fn trim(&mut self, room: u64) -> io::Result<()> {
        let files = list(&self.dir)?;
        let size = |path: &Path| fs::metadata(path).map_or(0, |metadata| metadata.len());
        let mut total = files.iter().map(|(_, path)| size(path)).sum::<u64>() + room;
        let oldest_kept = Timestamp::now().as_millisecond().saturating_sub_unsigned(self.keep.as_millis() as u64);
        for ((first, path), (next, _)) in files.iter().zip(files.iter().skip(1)) {
            if total <= self.max_size && (*next).min(first + DAY_MS) >= oldest_kept {
                break;
            }
            total = total.saturating_sub(size(path));
            fs::remove_file(path)?;
            self.kept_since = Timestamp::from_millisecond(*next).ok();
        }
        Ok(())
    }

    pub fn sync(&self) {
        if let Some(Err(error)) = self.open.as_ref().map(|open| open.file.sync_data()) {
            tracing::warn!(%error, "received log lines may not be on the disk");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_about_different_things_are_not_alike() {
        assert_eq!(
            shape("bgpd[12]: 2026/01/05 10:00:01 sent 5 bytes"),
            shape("bgpd[345]: 2026/01/06 11:00:02.5 sent 61 bytes")
        );
        for (first, second) in
            [("eth1", "eth2"), ("VLAN 10", "VLAN 20"), ("10.0.0.1", "10.0.0.2"), ("port 1/1", "port 1/2")]
        {
            assert_ne!(shape(&format!("{first} down")), shape(&format!("{second} down")));
        }
    }

    #[test]
    fn the_oldest_lines_make_way_and_that_is_known() {
        let dir = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(dir.path(), 1 << 16, Duration::from_secs(3600)).unwrap();
        let first_format = b"1767607200000\t0000000000000000\tr1\t3\tcut\tMar  1 00:00:01\tx";
        let line = LogLine { received_at: Timestamp::now(), ..decode(first_format).unwrap() };
        writer.append(&vec![line; 5000]).unwrap();
        let kept: u64 = list(dir.path()).unwrap().iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
        assert!((1 << 15..=1 << 16).contains(&kept) && writer.kept_since.is_some(), "{kept}");
    }

    #[test]
    fn lines_that_are_too_old_go() {
        let dir = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(dir.path(), 1 << 20, Duration::from_secs(30 * 86_400)).unwrap();
        let line = |days: u64| LogLine {
            received_at: Timestamp::now() - Duration::from_secs(days * 86_400),
            ..decode(b"1767607200000\t0000000000000000\tr1\t3\t\t\tx").unwrap()
        };
        let lines = [line(32), line(29), line(0)];
        writer.append(&lines).unwrap();
        assert_eq!(list(dir.path()).unwrap().len(), 2);
        assert_eq!(writer.kept_since.unwrap().as_millisecond(), lines[1].received_at.as_millisecond());
    }
}
