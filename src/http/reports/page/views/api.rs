//! The API for people to read, made from its OpenAPI document so that the two cannot differ.

use askama::Template;
use serde_json::Value;

use crate::http::reports::openapi;
use crate::http::reports::page::layout::Page;
use crate::http::reports::page::link::{Choice, Link};

#[derive(Template)]
#[template(path = "views/api.html", config = "src/http/reports/page/askama.toml")]
struct Body {
    groups: [(&'static str, Vec<Entry>); 3],
}

/// A route or a type of event.
struct Entry {
    name: String,
    summary: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    is_required: bool,
    description: String,
}

pub fn api() -> Page {
    let document = openapi::document();
    let groups = [
        ("Posting", routes(&document, "post")),
        ("Events", events(&document)),
        ("Reading", routes(&document, "get")),
    ];
    Page {
        is_bare: true,
        downloads: vec![Choice::new("OpenAPI 3.1, as JSON", Link::to("api/v1/openapi.json"))],
        ..Page::new("API", Body { groups })
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('`', "")
}

fn routes(document: &Value, method: &str) -> Vec<Entry> {
    let field = |parameter: &Value| Field {
        name: text(&parameter["name"]),
        is_required: parameter["required"] == true,
        description: format!(
            "{} {} {}",
            text(&parameter["description"]),
            text(&parameter["schema"]["description"]),
            words(&parameter["schema"])
        ),
    };
    let route = |(path, methods): (&String, &Value)| {
        let operation = methods.get(method)?;
        Some(Entry {
            name: format!("{} {path}", method.to_uppercase()),
            summary: format!(
                "{}. {}",
                text(&operation["summary"]),
                text(&operation["description"])
            ),
            fields: items(&operation["parameters"]).map(field).collect(),
        })
    };
    entries(&document["paths"]).filter_map(route).collect()
}

fn events(document: &Value) -> Vec<Entry> {
    let schemas = &document["components"]["schemas"];
    let types =
        entries(&schemas["Event"]["discriminator"]["mapping"]).filter_map(|(name, target)| {
            Some((name.as_str(), document.pointer(target.as_str()?.strip_prefix('#')?)?))
        });
    let nested = [("victims[]", &schemas["EventVictim"]), ("vetoes[]", &schemas["EventVeto"])];
    let entry = |(name, schema): (&str, &Value)| {
        let field = |(name, field): (&String, &Value)| Field {
            name: name.clone(),
            is_required: items(&schema["required"]).any(|required| required == name),
            description: format!("{} {}", text(&field["description"]), words(field)),
        };
        let mut fields = Vec::from_iter(entries(&schema["properties"]).map(field));
        fields.sort_by_key(|field| !field.is_required);
        Entry { name: name.into(), summary: text(&schema["description"]), fields }
    };
    types.chain(nested).map(entry).collect()
}

/// The values that it may have, if it has a list of them.
fn words(schema: &Value) -> String {
    match Vec::from_iter(items(&schema["enum"]).map(text)) {
        words if words.is_empty() => String::new(),
        words => format!("It is {}.", words.join(" or ")),
    }
}
