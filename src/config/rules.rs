//! The `[[rewrite]]` and `[[checkpoint]]` tables of the file.

use regex::Regex;
use serde::Deserialize;

use super::Interval;
use crate::event::{CheckpointRule, RewriteRule, RewrittenField};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenRewrite")]
pub(super) struct Rewrite(pub RewriteRule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRewrite {
    #[serde(default)]
    field: RewrittenField,
    #[serde(deserialize_with = "pattern")]
    pattern: Regex,
    replacement: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenCheckpoint")]
pub(super) struct Checkpoint(pub CheckpointRule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCheckpoint {
    tenant: Option<Pattern>,
    job: Option<Pattern>,
    every: Interval,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern(#[serde(deserialize_with = "pattern")] Regex);

fn pattern<'de, D: serde::Deserializer<'de>>(toml: D) -> Result<Regex, D::Error> {
    Regex::new(&String::deserialize(toml)?).map_err(|error| {
        // The last line names the problem; those above it draw a picture.
        let error = error.to_string();
        let problem = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        serde::de::Error::custom(format!("the pattern is not a regular expression: {problem}"))
    })
}

impl TryFrom<WrittenCheckpoint> for Checkpoint {
    type Error = &'static str;

    fn try_from(written: WrittenCheckpoint) -> Result<Checkpoint, &'static str> {
        let [tenant, job] = [written.tenant, written.job].map(|it| it.map(|pattern| pattern.0));
        match written.every.0 {
            every if every.is_zero() => Err("`every` must be more than 0"),
            every => Ok(Checkpoint(CheckpointRule { tenant, job, every })),
        }
    }
}

impl TryFrom<WrittenRewrite> for Rewrite {
    type Error = String;

    /// A group that does not exist would expand to nothing, and quietly merge different jobs.
    fn try_from(written: WrittenRewrite) -> Result<Rewrite, String> {
        let WrittenRewrite { field, pattern, replacement } = written;
        let reference = Regex::new(r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))")
            .map_err(|error| error.to_string())?;
        let exists = |group: &str| match group.parse::<usize>() {
            Ok(number) => number < pattern.captures_len(),
            Err(_) => pattern.capture_names().any(|name| name == Some(group)),
        };
        let mut groups =
            reference.captures_iter(&replacement).filter_map(|found| found.get(1).or(found.get(2)));
        match groups.find(|group| !exists(group.as_str())) {
            Some(group) => Err(format!(
                "the replacement uses the group `{}`, which the pattern does not have; \
                 write ${{1}} if a letter, a digit or _ follows",
                group.as_str()
            )),
            None => Ok(Rewrite(RewriteRule { field, pattern, replacement })),
        }
    }
}
