//! The file or pipe, and the progress of reading it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};

const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Input {
    pub name: String,
    /// Draws on standard error, and only if that is a terminal.
    pub progress: ProgressBar,
    file: File,
}

impl Input {
    pub fn open(path: &Path) -> anyhow::Result<Input> {
        let (name, file) = match path.to_str() {
            Some("-") => ("stdin".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
            _ => (path.display().to_string(), File::open(path)),
        };
        let file = file.with_context(|| format!("cannot read {name}"))?;
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "cannot read {name}: it is a folder");
        let (progress, template) = if file.is_terminal() {
            // It would draw over what is being typed.
            (ProgressBar::hidden(), "")
        } else if metadata.is_file() {
            (ProgressBar::new(metadata.len()), "{wide_bar} {percent:>3}%  {msg}, {eta} left")
        } else {
            (ProgressBar::no_length(), "{spinner} {bytes} read, {msg}")
        };
        progress.set_style(ProgressStyle::with_template(template)?);
        Ok(Input { name, progress, file })
    }

    /// Goes by the first bytes, since a pipe has no name to go by.
    pub fn inflate(self) -> io::Result<Box<dyn BufRead>> {
        let mut raw = BufReader::with_capacity(BUFFER_BYTES, self.progress.wrap_read(self.file));
        let inflated: Box<dyn Read> = match raw.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(raw)?)
            }
            _ => return Ok(Box::new(raw)),
        };
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, inflated)))
    }
}
