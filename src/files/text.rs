//! Reading what people saved, in UTF-8 or whatever a byte-order mark says, and what is not safe to show them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::anyhow;
use encoding_rs_io::DecodeReaderBytesBuilder;
use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;

/// Without a mark the bytes pass through as they are, so that bad ones can be refused.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// `-` is standard input.
pub fn read_file(path: &Path) -> anyhow::Result<String> {
    String::from_utf8(read_bytes(path)?)
        .map_err(|error| anyhow!("cannot read {}: {error}; save it as UTF-8", path.display()))
}

/// Puts U+FFFD in place of what is not UTF-8.
pub fn read_file_lossily(path: &Path) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(path)?).into_owned())
}

fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => decoded(io::stdin()).read_to_end(&mut bytes),
        _ => File::open(path).and_then(|file| decoded(file).read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))
}

/// Whether a character can steer a terminal, break a line, or hide or reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    matches!(CodePointMapData::<GeneralCategory>::new().get(c), Control | Format | LineSeparator | ParagraphSeparator)
}
