//! A strict reader of the text format: a malformed line or a repeated series fails the test.

use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Scrape {
    pub samples: BTreeMap<(String, Labels), f64>,
}

impl Scrape {
    pub fn parse(text: &str) -> Scrape {
        let mut samples = BTreeMap::new();
        for line in text.split_terminator('\n').filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            let earlier = samples.insert(parse_series(series), value.parse().unwrap());
            assert!(earlier.is_none(), "{series} is there twice");
        }
        Scrape { samples }
    }

    /// The series that match `name` or `name{label="value",…}`. An empty value means no label.
    pub fn select(&self, selector: &str) -> impl Iterator<Item = (&Labels, f64)> {
        let (name, wanted) = parse_series(selector);
        let family = self
            .samples
            .range((name.clone(), Labels::new())..)
            .take_while(move |((found, _), _)| *found == name);
        family.map(|((_, labels), value)| (labels, *value)).filter(move |(labels, _)| {
            wanted
                .iter()
                .all(|(label, value)| labels.get(label).map_or("", String::as_str) == value)
        })
    }

    pub fn sum(&self, selector: &str) -> f64 {
        self.select(selector).fold(0.0, |sum, (_, value)| sum + value)
    }

    /// The value of the one series that matches.
    #[track_caller]
    pub fn one(&self, selector: &str) -> f64 {
        let found: Vec<_> = self.select(selector).collect();
        assert_eq!(found.len(), 1, "{selector} matches {found:?}");
        found[0].1
    }

    pub fn has(&self, selector: &str) -> bool {
        self.select(selector).next().is_some()
    }

    /// Sums by the values of some labels, joined with `/`.
    pub fn sum_by(&self, selector: &str, by: &[&str]) -> BTreeMap<String, f64> {
        let mut sums = BTreeMap::new();
        for (labels, value) in self.select(selector) {
            let values: Vec<&str> =
                by.iter().map(|label| labels.get(*label).map_or("", String::as_str)).collect();
            *sums.entry(values.join("/")).or_default() += value;
        }
        sums
    }

    /// Only the series of this scheduler.
    pub fn of_scheduler(mut self, name: &str) -> Scrape {
        self.samples.retain(|(_, labels), _| labels.get("scheduler").is_some_and(|it| it == name));
        self
    }

    /// Without the exporter's metrics about itself.
    pub fn of_schedulers(mut self) -> Scrape {
        self.samples.retain(|(name, _), _| {
            !name.starts_with("sched_exporter_") && !name.starts_with("process_")
        });
        self
    }
}

fn parse_series(series: &str) -> (String, Labels) {
    let Some((name, mut rest)) = series.split_once('{') else {
        return (series.into(), Labels::new());
    };
    let mut labels = Labels::new();
    while rest != "}" {
        let (label, quoted) =
            rest.split_once("=\"").unwrap_or_else(|| panic!("bad labels: {series}"));
        assert!(
            label.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'),
            "bad label: {series}"
        );
        let (mut characters, mut value) = (quoted.chars(), String::new());
        loop {
            match characters.next().unwrap_or_else(|| panic!("no closing quote: {series}")) {
                '"' => break,
                '\\' => value.push(match characters.next() {
                    Some('n') => '\n',
                    Some(escaped @ ('\\' | '"')) => escaped,
                    _ => panic!("bad escape: {series}"),
                }),
                plain => value.push(plain),
            }
        }
        assert!(labels.insert(label.into(), value).is_none(), "repeated label: {series}");
        rest = characters.as_str().strip_prefix(',').unwrap_or(characters.as_str());
    }
    (name.into(), labels)
}
