//! A flow record, whichever protocol brought it, and the blocks that records are stored in.
//!
//! A block is big-endian: the length of its body (4 bytes), the second of its arrival, its records' first and last
//! seconds (4 each), and its node's name after its length (2). The body is the records, compressed with LZ4.

use std::io::{self, BufReader, Read, Seek};
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;

use bytes::{Buf, BufMut};
use jiff::{SignedDuration, Timestamp};

use crate::received::segments;

pub(super) const BLOCK_RECORDS: usize = 512;
const RECORD_BYTES: usize = 74;
const HEADER_BYTES: usize = 18;
/// No exporter keeps a record longer than this after its last packet.
pub(super) const LONGEST_DELAY: SignedDuration = SignedDuration::from_hours(2);
/// The `output` of a packet that the exporter says it dropped.
pub(super) const DISCARDED: u32 = u32::MAX;
pub(super) const LANES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    NetFlow5,
    NetFlow9,
    Ipfix,
    SFlow,
}

impl Dialect {
    /// One packet may be reported once in each lane: by each protocol, as it comes in and as it goes out.
    pub fn lane(self, is_egress: bool) -> u8 {
        self as u8 * 2 + u8::from(is_egress)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Record {
    /// In seconds since 1970, by this box's clock.
    pub first: u32,
    pub last: u32,
    pub source: IpAddr,
    pub destination: IpAddr,
    pub ports: [u16; 2],
    pub protocol: u8,
    pub lane: u8,
    /// An ifIndex, or 0 if the exporter gives none.
    pub input: u32,
    pub output: u32,
    /// As the exporter counted them, before any scaling.
    pub packets: u64,
    pub bytes: u64,
    /// One packet in so many was seen. 0: it samples, and has not yet said how.
    pub sampling: u32,
}

impl Record {
    fn write(&self, out: &mut Vec<u8>) {
        [self.first, self.last, self.input, self.output, self.sampling].into_iter().for_each(|it| out.put_u32(it));
        for address in [self.source, self.destination] {
            out.put_u128(match address {
                IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
                IpAddr::V6(address) => address.to_bits(),
            });
        }
        self.ports.into_iter().for_each(|port| out.put_u16(port));
        out.extend([self.protocol, self.lane]);
        [self.packets, self.bytes].into_iter().for_each(|count| out.put_u64(count));
    }

    fn read(mut bytes: &[u8]) -> Self {
        let [first, last, input, output, sampling] = [(); 5].map(|()| bytes.get_u32());
        let [source, destination] = [(); 2].map(|()| Ipv6Addr::from_bits(bytes.get_u128()).to_canonical());
        let (ports, protocol) = ([bytes.get_u16(), bytes.get_u16()], bytes.get_u8());
        let (lane, packets, bytes) = (bytes.get_u8() % LANES as u8, bytes.get_u64(), bytes.get_u64());
        Self {
            first,
            last: last.max(first),
            source,
            destination,
            ports,
            protocol,
            lane,
            input,
            output,
            packets,
            bytes,
            sampling,
        }
    }
}

pub(super) fn second(at: Timestamp) -> u32 {
    at.as_second().clamp(0, u32::MAX.into()) as u32
}

pub(super) fn block(node: &str, arrived: Timestamp, records: &[Record]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(records.len() * RECORD_BYTES);
    records.iter().for_each(|record| record.write(&mut plain));
    let body = lz4_flex::block::compress(&plain);
    let first = records.iter().map(|record| record.first).min().unwrap_or_default();
    let last = records.iter().map(|record| record.last).max().unwrap_or_default();
    let mut block = Vec::with_capacity(HEADER_BYTES + node.len() + body.len());
    [body.len() as u32, second(arrived), first, last].into_iter().for_each(|it| block.put_u32(it));
    block.put_u16(node.len() as u16);
    [node.as_bytes(), &body].into_iter().for_each(|part| block.extend(part));
    block
}

/// Hands over each of the node's records that touches the time, and the second of its arrival. Returns how many of the
/// files are damaged, and so were read only in part.
pub(super) fn scan(
    dir: &Path,
    node: &str,
    [since, until]: [Timestamp; 2],
    mut each: impl FnMut(&Record, u32),
) -> io::Result<usize> {
    let mut damaged = 0;
    for file in segments::between(dir, since, until.saturating_add(LONGEST_DELAY).unwrap_or(until))? {
        match scan_file(BufReader::new(file?), node, [second(since), second(until)], &mut each) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => damaged += 1,
            // The last block may be one that is being written, or that a crash cut off after the ledger's last entry.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            other => other?,
        }
    }
    Ok(damaged)
}

fn scan_file(
    mut file: impl Read + Seek,
    node: &str,
    [since, until]: [u32; 2],
    each: &mut impl FnMut(&Record, u32),
) -> io::Result<()> {
    let (mut header, mut name, mut body) = ([0; HEADER_BYTES], Vec::new(), Vec::new());
    let mut plain = vec![0; BLOCK_RECORDS * RECORD_BYTES];
    loop {
        file.read_exact(&mut header)?;
        let mut fields = &header[..];
        let [length, arrived, first, last] = [(); 4].map(|()| fields.get_u32());
        if length == 0 || length as usize > 2 * plain.len() || first > last || last > arrived {
            return Err(io::ErrorKind::InvalidData.into());
        }
        name.resize(fields.get_u16().into(), 0);
        file.read_exact(&mut name)?;
        if name != node.as_bytes() || last < since || first > until {
            file.seek_relative(length.into())?;
            continue;
        }
        body.resize(length as usize, 0);
        file.read_exact(&mut body)?;
        let size = lz4_flex::block::decompress_into(&body, &mut plain).map_err(|_| io::ErrorKind::InvalidData)?;
        let records = plain[..size].chunks_exact(RECORD_BYTES).map(Record::read);
        records.filter(|it| it.last >= since && it.first <= until).for_each(|record| each(&record, arrived));
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const EXAMPLE: Record = Record {
        first: 1_800_000_000,
        last: 1_800_000_060,
        source: IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1)),
        destination: IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1)),
        ports: [40_000, 443],
        protocol: 6,
        lane: 3,
        input: 2,
        output: 3,
        packets: 10,
        bytes: 15_000,
        sampling: 1,
    };

    fn found(stored: &[u8], node: &str) -> (Vec<Record>, io::ErrorKind) {
        let mut records = Vec::new();
        let ended = scan_file(io::Cursor::new(stored), node, [0, u32::MAX], &mut |it, _| records.push(*it));
        (records, ended.unwrap_err().kind())
    }

    #[test]
    fn the_first_format_is_read() {
        let stored = include_bytes!("first-format.v1");
        assert_eq!(found(stored, "r1"), (vec![EXAMPLE; 2], io::ErrorKind::UnexpectedEof));
    }

    #[test]
    fn a_block_is_of_one_node_and_damage_is_noticed() {
        let arrived = Timestamp::from_second(1_800_000_070).unwrap();
        let mut stored = [block("r2", arrived, &[EXAMPLE]), block("r1", arrived, &[EXAMPLE; BLOCK_RECORDS])].concat();
        assert_eq!([found(&stored, "r1").0.len(), found(&stored, "r2").0.len()], [BLOCK_RECORDS, 1]);
        stored[0] = 0xff;
        assert_eq!(found(&stored, "r1"), (Vec::new(), io::ErrorKind::InvalidData));
    }
}
