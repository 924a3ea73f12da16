//! Keys from a stream, one to a line, in constant memory.

use std::io::Read;

use anyhow::{Context, bail};

use crate::wire::MAX_KEY_BYTES;

/// Escaped as JSON, this much still fits a request.
const BUFFER_BYTES: usize = 512 << 10;
/// The longest key, in the most wordy quoting.
const MAX_LINE_BYTES: usize = 4 * MAX_KEY_BYTES + 16;
/// Converting a binary key to UTF-8 would change it, so that is not the first advice.
const IF_BINARY: &str = "if the keys are binary, list them quoted or encoded and pass --decode, \
    as in `redis-cli --no-raw --scan | ringway lookup RING --decode redis`";

pub struct KeyReader<R> {
    input: R,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that were read and not yet handed out.
    unread: std::ops::Range<usize>,
    lines: usize,
}

impl<R: Read> KeyReader<R> {
    pub fn new(input: R) -> KeyReader<R> {
        KeyReader { input, buffer: vec![0; BUFFER_BYTES], unread: 0..0, lines: 0 }
    }

    /// The whole lines that have arrived, without waiting for more than one. Empty at the end.
    pub fn next_keys(&mut self) -> anyhow::Result<Vec<&str>> {
        self.buffer.copy_within(self.unread.clone(), 0);
        let mut filled = self.unread.len();
        let end = loop {
            let count = self.input.read(&mut self.buffer[filled..]).context("cannot read the keys")?;
            filled += count;
            match memchr::memrchr(b'\n', &self.buffer[..filled]) {
                Some(newline) => break newline + 1,
                None if count == 0 || filled > MAX_LINE_BYTES + 1 => break filled,
                None => {}
            }
        };
        self.unread = end..filled;

        let (bytes, first_line) = (&self.buffer[..end], self.lines + 1);
        let line_of = |offset: usize| first_line + memchr::memchr_iter(b'\n', &bytes[..offset]).count();
        // Either would pass for part of a key, and every answer would be quietly wrong.
        match memchr::memchr2_iter(0, b'\r', bytes)
            .find(|&at| bytes[at] == 0 || bytes.get(at + 1).is_some_and(|&next| next != b'\n'))
        {
            Some(at) if bytes[at] == 0 => {
                bail!("line {} holds a NUL; {IF_BINARY}; if the input is UTF-16 text, save it as UTF-8", line_of(at))
            }
            Some(at) => bail!("line {} holds a carriage return; end lines with LF or CRLF", line_of(at)),
            None => {}
        }
        let text = match str::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) if error.error_len().is_none() && end > MAX_LINE_BYTES => bail!(too_long(line_of(end))),
            Err(error) => bail!(
                "line {} is not UTF-8; {IF_BINARY}; only if they are text, and stored as UTF-8, save the input as UTF-8",
                line_of(error.valid_up_to())
            ),
        };
        // Files that were joined with `cat` each bring their own byte-order mark.
        let lines = text.split_terminator('\n').map(|line| line.strip_prefix('\u{feff}').unwrap_or(line));
        let keys: Vec<&str> = lines.map(|line| line.strip_suffix('\r').unwrap_or(line)).collect();
        self.lines += keys.len();
        Ok(keys)
    }
}

pub fn too_long(line: usize) -> String {
    format!("line {line} is over the limit of {MAX_KEY_BYTES} bytes a key; give one key to a line")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Delivers the input in two reads, split at `cut`.
    fn read_all(input: &[u8], cut: usize) -> Result<Vec<String>, String> {
        let (mut reader, mut all) = (KeyReader::new(input[..cut].chain(&input[cut..])), Vec::new());
        loop {
            match reader.next_keys().map_err(|error| error.to_string())?.as_slice() {
                [] => return Ok(all),
                keys => all.extend(keys.iter().map(|key| key.to_string())),
            }
        }
    }

    #[test]
    fn keys_are_whole_and_untrimmed_wherever_a_read_ends() {
        let input = "a\r\n\n b \r\n\u{feff}缓存\nlast".as_bytes();
        for cut in 0..=input.len() {
            assert_eq!(read_all(input, cut).unwrap(), ["a", "", " b ", "缓存", "last"]);
        }
    }

    #[test]
    fn bad_input_is_refused_with_its_line() {
        let long = format!("a\n{}", "缓".repeat(BUFFER_BYTES));
        for (input, cause) in [
            (&b"a\ncaf\xe9\n"[..], "not UTF-8"),
            (b"a\nb\0\n", "NUL"),
            (b"a\nb\rc", "carriage return"),
            (long.as_bytes(), "limit"),
        ] {
            let error = read_all(input, 2).unwrap_err();
            assert!(error.starts_with("line 2") && error.contains(cause), "{error}");
        }
    }
}
