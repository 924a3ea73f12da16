//! Reading what people saved: UTF-8, or whatever a byte-order mark says.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::anyhow;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Without a mark the bytes pass through as they are, so that bad ones can be refused.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> anyhow::Result<String> {
    let text = match path.to_str() {
        Some("-") => io::read_to_string(decoded(io::stdin())),
        _ => File::open(path).and_then(|file| io::read_to_string(decoded(file))),
    };
    text.map_err(|error| {
        let advice = if error.kind() == io::ErrorKind::InvalidData { "; save it as UTF-8" } else { "" };
        anyhow!("cannot read {}: {error}{advice}", path.display())
    })
}
