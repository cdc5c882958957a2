//! Telnet's framing and options (RFC 854), with no I/O. It only ever answers, and cannot send a break.

use std::collections::HashSet;

use linesman_core::description::TerminalRules;

const IAC: u8 = 255;
const DONT: u8 = 254;
const DO: u8 = 253;
const WONT: u8 = 252;
const WILL: u8 = 251;
const BEGIN: u8 = 250;
const END: u8 = 240;

const BINARY: u8 = 0;
const ECHO: u8 = 1;
const NO_GO_AHEAD: u8 = 3;
const TERMINAL_TYPE: u8 = 24;
const WINDOW_SIZE: u8 = 31;

#[derive(Debug, Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Command,
    Option(u8),
    /// The option of a subnegotiation, once that has come.
    Within(Option<u8>),
    WithinAfterIac(Option<u8>),
}

#[derive(Debug)]
pub struct Protocol {
    terminal_type: &'static str,
    size: [u16; 2],
    state: State,
    /// Each request is answered once, so that two ends cannot answer each other for ever.
    answered: HashSet<(u8, u8)>,
}

impl Protocol {
    pub fn new(rules: &TerminalRules) -> Self {
        let (terminal_type, size) = (rules.terminal_type.as_str(), [rules.columns, rules.rows]);
        Self { terminal_type, size, state: State::Text, answered: HashSet::new() }
    }

    /// Adds the text among the bytes to `text`, and returns the answers to the rest.
    pub fn read(&mut self, bytes: &[u8], text: &mut Vec<u8>) -> Vec<u8> {
        let mut answers = Vec::new();
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (State::Text, IAC) => State::Command,
                (State::Text, 0) => State::Text,
                (State::Text, _) | (State::Command, IAC) => {
                    text.push(byte);
                    State::Text
                }
                (State::Command, WILL | WONT | DO | DONT) => State::Option(byte),
                (State::Command, BEGIN) => State::Within(None),
                (State::Command, _) => State::Text,
                (State::Option(verb), option) => {
                    self.answer(verb, option, &mut answers);
                    State::Text
                }
                (State::Within(option), IAC) => State::WithinAfterIac(option),
                (State::Within(option), _) => State::Within(option.or(Some(byte))),
                (State::WithinAfterIac(option), END) => {
                    if option == Some(TERMINAL_TYPE) {
                        subnegotiate(TERMINAL_TYPE, &[&[0], self.terminal_type.as_bytes()].concat(), &mut answers);
                    }
                    State::Text
                }
                (State::WithinAfterIac(option), _) => State::Within(option),
            };
        }
        answers
    }

    /// Keys as they go on the wire. A port that has asked for nothing is plain TCP, and would pass a NUL to the device.
    pub fn write(&self, keys: &[u8]) -> Vec<u8> {
        let pads_return = !self.answered.is_empty() && !self.answered.contains(&(DO, BINARY));
        let framed = |key: &u8| match *key {
            b'\r' if pads_return => vec![b'\r', 0],
            IAC => vec![IAC, IAC],
            key => vec![key],
        };
        keys.iter().flat_map(framed).collect()
    }

    fn answer(&mut self, verb: u8, option: u8, answers: &mut Vec<u8>) {
        let answer = match (verb, option) {
            (WILL, BINARY | ECHO | NO_GO_AHEAD) => DO,
            (WILL, _) => DONT,
            (DO, BINARY | NO_GO_AHEAD | TERMINAL_TYPE | WINDOW_SIZE) => WILL,
            (DO, _) => WONT,
            (DONT, _) if self.answered.remove(&(DO, option)) && option == BINARY => WONT,
            _ => return,
        };
        if self.answered.insert((verb, option)) {
            answers.extend([IAC, answer, option]);
            if (answer, option) == (WILL, WINDOW_SIZE) {
                subnegotiate(WINDOW_SIZE, self.size.map(u16::to_be_bytes).as_flattened(), answers);
            }
        }
    }
}

fn subnegotiate(option: u8, value: &[u8], answers: &mut Vec<u8>) {
    answers.extend([IAC, BEGIN, option]);
    answers.extend(value.iter().flat_map(|byte| std::iter::repeat_n(*byte, 1 + usize::from(*byte == IAC))));
    answers.extend([IAC, END]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_answered_once_however_the_bytes_are_split() {
        let wire =
            [b"a\r\0", &[IAC, DO, WINDOW_SIZE, IAC, WILL, ECHO, IAC, WILL, ECHO, IAC, DO, 34, IAC, IAC][..]].concat();
        let wire = [&wire[..], &[IAC, BEGIN, TERMINAL_TYPE, 1, IAC, END, b'b']].concat();
        for size in 1..wire.len() {
            let (mut protocol, mut text) = (Protocol::new(&TerminalRules::default()), Vec::new());
            let answers = Vec::from_iter(wire.chunks(size).flat_map(|chunk| protocol.read(chunk, &mut text)));
            assert_eq!(text, b"a\r\xffb");
            let size = [IAC, WILL, WINDOW_SIZE, IAC, BEGIN, WINDOW_SIZE, 1, IAC, IAC, 3, 232, IAC, END];
            let rest = [IAC, DO, ECHO, IAC, WONT, 34, IAC, BEGIN, TERMINAL_TYPE, 0];
            assert_eq!(answers, [&size[..], &rest, b"vt100", &[IAC, END]].concat());
        }
    }

    #[test]
    fn a_return_is_padded_only_for_a_server_that_will_take_the_padding_off() {
        let sent = |heard: &[u8]| {
            let mut protocol = Protocol::new(&TerminalRules::default());
            protocol.read(heard, &mut Vec::new());
            protocol.write(b"\r")
        };
        assert_eq!([sent(b""), sent(&[IAC, WILL, ECHO]), sent(&[IAC, DO, BINARY])], [&b"\r"[..], b"\r\0", b"\r"]);
    }
}
