//! The TOML file.

use std::path::Path;

use anyhow::{Context, anyhow};

use super::Config;

/// A relative path in the file starts from the file's folder, wherever the daemon is run from.
pub(super) fn read(path: &Path) -> anyhow::Result<Config> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the config file {}", path.display()))?;
    let mut config: Config = toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.rsplit('\n').next().map_or(0, |start| start.chars().count());
        let problem = error.message().split_whitespace().collect::<Vec<_>>().join(" ");
        // A pasted no-break space or curly quote looks just like the real thing.
        let odd = text[before.len()..].chars().next().filter(|found| !found.is_ascii());
        let odd = odd.map(|found| format!(" (at U+{:04X})", u32::from(found))).unwrap_or_default();
        anyhow!("{}, line {line} column {column}: {problem}{odd}", path.display())
    })?;
    let folder = path.parent().unwrap_or(Path::new(""));
    config.paths().for_each(|path| *path = folder.join(&path));
    Ok(config)
}
