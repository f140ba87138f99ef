//! How bytes are wrapped on their way in: compression, and the byte-order mark.

use std::io::{self, BufRead, Read};

/// Windows programs start UTF-8 text with it.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

#[inline]
pub fn without_bom(text: &str) -> &str {
    // This runs for each event, and a search for a string is slow to set up.
    text.trim_start_matches('\u{feff}')
}

/// Its names are those of `Content-Encoding`.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Compression {
    #[strum(to_string = "identity", serialize = "")]
    Identity,
    #[strum(to_string = "gzip", serialize = "x-gzip")]
    Gzip,
    Zstd,
}

impl Compression {
    /// Goes by the first bytes, since a pipe has no name to go by.
    pub fn of(start: &[u8]) -> Compression {
        match start {
            [0x1f, 0x8b, ..] => Compression::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
            _ => Compression::Identity,
        }
    }

    pub fn inflate<'a>(self, packed: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Compression::Identity => Box::new(packed),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
        })
    }
}
