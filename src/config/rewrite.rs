//! A `[[rewrite]]` table of the file.

use regex::Regex;
use serde::Deserialize;

use crate::event::RewriteRule;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub(super) struct Rule(pub RewriteRule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(deserialize_with = "pattern")]
    pattern: Regex,
    replacement: String,
}

fn pattern<'de, D: serde::Deserializer<'de>>(toml: D) -> Result<Regex, D::Error> {
    Regex::new(&String::deserialize(toml)?).map_err(|error| {
        // The last line names the problem; those above it draw a picture.
        let error = error.to_string();
        let problem = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        serde::de::Error::custom(format!("the pattern is not a regular expression: {problem}"))
    })
}

impl TryFrom<Written> for Rule {
    type Error = String;

    /// A group that does not exist would expand to nothing, and quietly merge different jobs.
    fn try_from(Written { pattern, replacement }: Written) -> Result<Rule, String> {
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
            None => Ok(Rule(RewriteRule { pattern, replacement })),
        }
    }
}
