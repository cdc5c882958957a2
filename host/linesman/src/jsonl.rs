//! Commands that read a line of JSON and write one, in order.

use std::io::{self, BufRead, Read};

use anyhow::Result;
use clap::Args;
use linesman_site::text::{LARGEST_FILE, decode, read_bounded};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::exit::{DONE, Exit, usage};
use crate::output::json_line;

#[derive(Args)]
pub struct Jsonl {
    /// Read lines of JSON from standard input, and write one for each
    #[arg(long, required = true)]
    jsonl: bool,
}

/// A line that cannot be answered gets `fallback` with an `error`, so that answers stay in step. The exit code is then 2.
pub async fn answer_each<T: DeserializeOwned>(fallback: Json, mut answer: impl AsyncFnMut(T) -> Result<Json>) -> Exit {
    let mut first_mistake = None;
    let mut input = input().map_err(|error| usage(format!("cannot read the input: {error}")))?;
    for number in 1_u64.. {
        let mut line = Vec::new();
        if input.by_ref().take(LARGEST_FILE + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let line = line.strip_suffix(b"\n").unwrap_or(&line);
        if line.len() as u64 > LARGEST_FILE {
            return Err(usage(format!("line {number} of the input is over the limit of {} MiB", LARGEST_FILE >> 20)));
        }
        let line = decode(line);
        if line.trim().is_empty() {
            continue;
        }
        let answered = match serde_json::from_str(&line) {
            Ok(request) => answer(request).await,
            Err(error) => Err(error.into()),
        };
        json_line(&answered.unwrap_or_else(|error| {
            let mut answer = fallback.clone();
            answer["error"] = format!("{error:#}").into();
            first_mistake.get_or_insert(format!("line {number} of the input: {error:#}"));
            answer
        }))?;
    }
    first_mistake.map_or(DONE, |mistake| Err(usage(mistake)))
}

/// It gives each line as soon as it arrives. UTF-16 cannot be split before it is decoded, so that is read whole.
fn input() -> io::Result<Box<dyn BufRead>> {
    let mut input = io::stdin().lock();
    Ok(if matches!(input.fill_buf()?, [0xfe | 0xff, ..]) {
        Box::new(io::Cursor::new(decode(&read_bounded(input)?)))
    } else {
        Box::new(input)
    })
}
