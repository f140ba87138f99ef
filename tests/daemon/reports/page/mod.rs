//! What the page says. How it looks in a browser is in browser.rs.

mod addresses;
mod figures;
mod health;
mod views;

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Daemon, assert_contains};

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>"#).unwrap());

/// A page, or a part of one.
struct Shown<'d> {
    daemon: &'d Daemon,
    html: String,
}

impl<'d> Shown<'d> {
    #[track_caller]
    fn at(daemon: &'d Daemon, route: &str) -> Shown<'d> {
        Shown::expecting(daemon, route, 200)
    }

    #[track_caller]
    fn expecting(daemon: &'d Daemon, route: &str, status: u16) -> Shown<'d> {
        Shown { daemon, html: daemon.get(route).expect(status).text }
    }

    /// The section, menu or list of links that has this id.
    #[track_caller]
    fn part(&self, id: &str) -> Shown<'d> {
        let start = Regex::new(&format!(r#"<(\w+)[^>]* id="{id}"[^>]*>"#)).unwrap();
        let found =
            start.captures(&self.html).unwrap_or_else(|| panic!("no #{id} in {}", self.words()));
        let rest = &self.html[found.get(0).unwrap().end()..];
        Shown {
            daemon: self.daemon,
            html: rest.split_once(&format!("</{}>", &found[1])).unwrap().0.into(),
        }
    }

    fn words(&self) -> String {
        words_of(&self.html)
    }

    #[track_caller]
    fn says(&self, part: &str) -> &Self {
        assert_contains(&self.words(), part);
        self
    }

    /// Each link's words and route.
    fn links(&self) -> Vec<(String, String)> {
        let link = |found: regex::Captures<'_>| (words_of(&found[2]), route_of(&found[1]));
        LINK.captures_iter(&self.html).map(link).collect()
    }

    /// The route of the first link whose words begin so.
    #[track_caller]
    fn link(&self, words: &str) -> String {
        let found = self.links().into_iter().find(|(text, _)| text.starts_with(words));
        found.unwrap_or_else(|| panic!("no link {words:?} in {}", self.words())).1
    }

    #[track_caller]
    fn follow(&self, words: &str) -> Shown<'d> {
        Shown::at(self.daemon, &self.link(words))
    }

    /// The words of each row of its tables.
    fn rows(&self) -> Vec<String> {
        let rows = self.html.split("<tr class").skip(1);
        rows.map(|row| words_of(row.split_once('>').unwrap().1.split_once("</tr>").unwrap().0))
            .collect()
    }
}

fn route_of(href: &str) -> String {
    format!("/{}", href.trim_start_matches("./").replace("&#38;", "&"))
}

/// With single spaces between them.
fn words_of(html: &str) -> String {
    static TAGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        ["</?(bdi|b|a|code|time)\\b[^>]*>", "<[^>]*>"].map(|it| Regex::new(it).unwrap())
    });
    let html = TAGS[0].replace_all(html, "");
    Vec::from_iter(TAGS[1].replace_all(&html, " ").split_whitespace()).join(" ")
}

#[track_caller]
fn words(daemon: &Daemon, route: &str) -> String {
    Shown::at(daemon, route).words()
}
