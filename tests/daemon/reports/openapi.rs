//! The API's description, held against what the daemon does.

use serde_json::{Value, json};

use super::{daemon_with_examples, report, with};
use crate::support::Daemon;

fn resolve<'d>(document: &'d Value, schema: &'d Value) -> &'d Value {
    match schema["$ref"].as_str() {
        Some(target) => document.pointer(&target[1..]).unwrap_or_else(|| panic!("no {target}")),
        None => schema,
    }
}

/// A value that the schema allows, with every field, and each at its limit.
fn largest(document: &Value, schema: &Value) -> Value {
    let schema = resolve(document, schema.pointer("/anyOf/0").unwrap_or(schema));
    if let Some(properties) = schema["properties"].as_object() {
        properties.iter().map(|(name, it)| (name.clone(), largest(document, it))).collect()
    } else if let Some(length) = schema["maxLength"].as_u64() {
        "n".repeat(length as usize).into()
    } else if let Some(value) = schema.pointer("/enum/0").or(schema.get("maximum")) {
        value.clone()
    } else {
        match schema["type"].as_str() {
            Some("array") => json!([largest(document, &schema["items"])]),
            Some("object") => json!({ "licence": 1 }),
            Some("boolean") => json!(true),
            _ => json!(1),
        }
    }
}

#[test]
fn the_event_schemas_require_and_limit_what_the_daemon_does() {
    let daemon = Daemon::start();
    let document = report(&daemon, "openapi.json");
    let types = document["components"]["schemas"]["Event"]["oneOf"].as_array().unwrap();
    assert_eq!(types.len(), 9);
    for schema in types.iter().map(|schema| resolve(&document, schema)) {
        let event = largest(&document, schema);
        assert_eq!(daemon.count(&event), 1);
        for (field, value) in event.as_object().unwrap() {
            let is_refused = |value| daemon.post(with(event.clone(), field, value)).status == 400;
            let is_required = schema["required"].as_array().unwrap().contains(&json!(field));
            assert_eq!(is_refused(Value::Null), is_required, "{field} of {}", event["type"]);
            match value {
                Value::String(text) => assert!(is_refused(json!(format!("{text}n"))), "{field}"),
                Value::Number(most) if *value != 1 => {
                    assert!(is_refused(json!(most.as_u64().unwrap() + 1)), "{field}");
                }
                _ => {}
            }
        }
    }
}

#[test]
fn every_path_is_served_with_the_fields_that_are_described() {
    let daemon = daemon_with_examples();
    let document = report(&daemon, "openapi.json");
    for (path, methods) in document["paths"].as_object().unwrap() {
        let Some(operation) = methods.get("get") else {
            daemon.get(&path.replace("{scheduler}", "east")).expect(405);
            continue;
        };
        let query =
            if path == "/api/v1/job" { "?scheduler=east&tenant=search&job=frontend" } else { "" };
        let reply = daemon.get(&format!("{path}{query}")).expect(200);
        let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
        if let Some(described) = resolve(&document, schema)["properties"].as_object() {
            let (reply, required) = (reply.json(), &resolve(&document, schema)["required"]);
            let fields = reply.as_object().unwrap();
            assert!(fields.keys().all(|field| described.contains_key(field)), "{path}");
            let mut required = required.as_array().unwrap().iter().flat_map(Value::as_str);
            assert!(required.all(|field| fields.contains_key(field)), "{path}");
        }
    }
}
