//! The file or pipe, and the progress of reading it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::encoding::Compression;

const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Input {
    pub name: String,
    /// Draws on standard error, and only if that is a terminal.
    pub progress: ProgressBar,
    source: Source,
}

/// A file or a pipe. A pipe shows when it is being waited for.
struct Source {
    file: File,
    is_pipe: bool,
    is_waiting: Arc<AtomicBool>,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.is_waiting.store(self.is_pipe, Relaxed);
        let read = self.file.read(buffer);
        self.is_waiting.store(false, Relaxed);
        read
    }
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
        let source = Source { file, is_pipe: !metadata.is_file(), is_waiting: Arc::default() };
        Ok(Input { name, progress, source })
    }

    pub fn is_waiting_for_pipe(&self) -> Arc<AtomicBool> {
        self.source.is_waiting.clone()
    }

    /// Inflates the input. It fails with `InvalidInput` if that is no UTF-8 text at all.
    pub fn text(self) -> io::Result<Box<dyn BufRead>> {
        let mut raw = BufReader::with_capacity(BUFFER_BYTES, self.progress.wrap_read(self.source));
        let inflated = Compression::of(raw.fill_buf()?).inflate(raw)?;
        let mut text = BufReader::with_capacity(BUFFER_BYTES, inflated);
        match wrong_form(text.fill_buf()?) {
            Some(advice) => Err(io::Error::new(io::ErrorKind::InvalidInput, advice)),
            None => Ok(Box::new(text)),
        }
    }
}

/// Every line of such a file would be refused, so it is better to name the one cause.
fn wrong_form(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => "it is UTF-32; save it as UTF-8",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=255, 0, _, 0, ..] | [0, 1..=255, 0, ..] => {
            "it is UTF-16; save it as UTF-8, or pipe it through `iconv -f UTF-16 -t UTF-8`"
        }
        [b'P', b'K', 3, 4, ..] => {
            "it is a zip archive or a spreadsheet; unpack it, or export it as text"
        }
        [0xFD, b'7', b'z', b'X', b'Z', ..] => "it is compressed with xz; pipe it through `xz -dc`",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "it is compressed with bzip2; pipe it through `bzip2 -dc`"
        }
        _ if start.get(257..262) == Some(b"ustar") && start.contains(&0) => {
            "it is a tar archive; pipe it through `tar -xO`"
        }
        _ => return None,
    })
}
