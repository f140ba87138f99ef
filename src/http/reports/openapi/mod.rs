//! The API's description in OpenAPI 3.1, made from the types that the routes use.

mod events;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::parameters::Parameters;
use crate::http::Reply;
use crate::report::{Job, Jobs, Losses, Overview, Preemptions, Statement};

const READ_REFUSALS: &[(&str, &str)] = &[
    ("401", "The read token is missing or wrong."),
    ("403", "A TLS client certificate is needed."),
];
const REPORT_REFUSALS: &[(&str, &str)] = &[
    ("400", "A parameter is unknown, repeated, missing or out of range."),
    (
        "503",
        "Too many reports are being asked for, or the history cannot be read. See `Retry-After`.",
    ),
];
const POST_REFUSALS: &[(&str, &str)] = &[
    ("401", "The ingest token is missing or wrong."),
    ("403", "The post needs a token or a client certificate, or came from another site's page."),
    ("408", "The body came too slowly. Nothing was counted."),
    ("503", "Overloaded, or the store cannot write. Nothing was counted. See `Retry-After`."),
];
const EVENT_REFUSALS: &[(&str, &str)] = &[
    ("413", "The body is over 64 MiB, before or after inflating. Nothing was counted."),
    ("415", "`Content-Encoding` is neither gzip nor zstd."),
    ("422", "This `Idempotency-Key` came before with another body."),
];

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut types =
        settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
    let paths: Map<_, _> = (posts(&mut types).into_iter().map(|(path, it)| (path, "post", it)))
        .chain(reads(&mut types).map(|(path, it)| (path.to_owned(), "get", it)))
        .map(|(path, method, operation)| (path, json!({ method: operation })))
        .collect();
    let mut schemas = types.take_definitions(true);
    schemas.extend(events::schemas());
    let refusal = json!({
        "type": "object",
        "properties": { "error": { "type": "string", "description": "What is wrong." } },
        "required": ["error"],
    });
    schemas.insert("Refusal".into(), refusal);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": env!("CARGO_PKG_NAME"),
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        // Relative to this document, so that it holds under a proxy's path prefix.
        "servers": [{ "url": "../.." }],
        "security": [{}, { "bearer": [] }, { "basic": [] }],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "bearer": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "The ingest token for posts and the read token for the rest, if set.",
                },
                "basic": {
                    "type": "http",
                    "scheme": "basic",
                    "description": "The same token as the password, with any user name.",
                },
            },
        },
    })
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

struct Operation(Value);

impl Operation {
    fn new(id: &str, summary: &str) -> Operation {
        Operation(json!({ "operationId": id, "summary": summary }))
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Operation {
        self.0[key] = value.into();
        self
    }

    fn answers(mut self, status: &str, description: &str, content: Value) -> Operation {
        self.0["responses"][status] = json!({ "description": description, "content": content });
        self
    }

    fn refuses(self, refusals: &[(&str, &str)]) -> Operation {
        refusals.iter().fold(self, |operation, (status, description)| {
            operation.answers(status, description, json_of(reference("Refusal")))
        })
    }
}

fn json_of(schema: impl Into<Value>) -> Value {
    json!({ "application/json": { "schema": schema.into() } })
}

fn text() -> Value {
    json!({ "text/plain": { "schema": { "type": "string" } } })
}

fn header(name: &str, description: &str, schema: Value) -> Value {
    json!({ "name": name, "in": "header", "description": description, "schema": schema })
}

fn posts(types: &mut SchemaGenerator) -> Vec<(String, Value)> {
    let reply = json_of(types.subschema_for::<Reply>());
    let event = reference("Event");
    let mut content = json_of(json!({ "oneOf": [event, { "type": "array", "items": event }] }));
    content["application/x-ndjson"] = json!({ "schema": { "type": "string" } });
    let body = json!({
        "description": "One event, an array of events, or a run of them such as JSON Lines, in \
                        UTF-8. Content-Type is not looked at. Names are limited in bytes.",
        "required": true,
        "content": content,
    });
    let headers = [
        header(
            "Idempotency-Key",
            "Makes a retry of this body count once.",
            json!({ "type": "string" }),
        ),
        header(
            "Content-Encoding",
            "How the body is packed.",
            json!({ "enum": ["identity", "gzip", "zstd"] }),
        ),
    ];
    let import = Operation::new("postImport", "File past events in the history alone")
        .with("description", "A preemption or a finished task needs a `time` within the retention.")
        .with("parameters", headers[1..].to_vec())
        .with("requestBody", body.clone())
        .refuses(POST_REFUSALS)
        .refuses(&EVENT_REFUSALS[..2])
        .answers("200", "Every valid event is in the history, once.", reply.clone())
        .answers("400", "Broken JSON, or every event is invalid.", reply.clone());
    let otlp = json!({ "application/x-protobuf": {}, "application/json": {} });
    let logs = Operation::new("postLogs", "Count the events among OpenTelemetry log records")
        .with("parameters", headers[1..].to_vec())
        .with(
            "requestBody",
            json!({ "description": "An ExportLogsServiceRequest.", "content": otlp }),
        )
        .answers("200", "An ExportLogsServiceResponse, which names rejected records.", otlp.clone())
        .answers("default", "A google.rpc.Status. Send again only after a 503.", otlp);
    let events = Operation::new("postEvents", "Count events")
        .with("parameters", headers.to_vec())
        .with("requestBody", body)
        .refuses(POST_REFUSALS)
        .refuses(EVENT_REFUSALS)
        .answers("200", "Every valid event is counted and stored.", reply.clone())
        .answers(
            "400",
            "Broken JSON, or every event is invalid. Nothing was counted.",
            reply.clone(),
        );

    let mut posts = Vec::from(
        [("/api/v1/events", events), ("/api/v1/import", import), ("/v1/logs", logs)]
            .map(|(path, operation)| (path.to_owned(), operation.0)),
    );
    for (name, sender) in [("Slurm", "jobcomp/elasticsearch plugin"), ("Aurora", "webhook")] {
        let post = |id: String| {
            Operation::new(&id, &format!("Count a document of {name}'s {sender}"))
                .with(
                    "requestBody",
                    json!({ "required": true, "content": json_of(json!({ "type": "object" })) }),
                )
                .refuses(POST_REFUSALS)
                .answers(
                    "200",
                    "Counted and stored, or else dropped for good, and `error` says why.",
                    reply.clone(),
                )
        };
        let scheduler = json!([{
            "name": "scheduler",
            "in": "path",
            "required": true,
            "description": "The `scheduler` of the events.",
            "schema": { "type": "string" },
        }]);
        let path = format!("/api/v1/{}", name.to_lowercase());
        let named = post(format!("post{name}OfScheduler")).with("parameters", scheduler);
        posts.extend([
            (format!("{path}/{{scheduler}}"), named.0),
            (path, post(format!("post{name}")).0),
        ]);
    }
    posts
}

fn report<Report: JsonSchema>(
    types: &mut SchemaGenerator,
    id: &str,
    summary: &str,
    parameters: &Parameters,
) -> Operation {
    let described = parameters.taken().map(|parameter| {
        json!({
            "name": parameter.name(),
            "in": "query",
            "required": parameters.required == Some(parameter),
            "description": parameter.description(),
            "schema": parameter.schema(),
        })
    });
    let mut content = json_of(types.subschema_for::<Report>());
    content["text/csv"] = json!({ "schema": { "type": "string" } });
    Operation::new(id, summary)
        .with("parameters", described.collect::<Value>())
        .answers("200", "The report.", content)
        .refuses(READ_REFUSALS)
        .refuses(REPORT_REFUSALS)
}

fn reads(types: &mut SchemaGenerator) -> impl Iterator<Item = (&'static str, Value)> {
    let overview =
        report::<Overview>(types, "getOverview", "Sum up all jobs", &Parameters::OVERVIEW);
    let jobs = report::<Jobs>(types, "getJobs", "Rank jobs, largest first", &Parameters::JOBS);
    let job = report::<Job>(types, "getJob", "Describe one job", &Parameters::JOB)
        .with("description", "A scheduler or a tenant that is left out is the empty one.")
        .refuses(&[("404", "No such job is known.")]);
    let by_tenant = "State what each tenant lost, caused and ended";
    let statement = report::<Statement>(types, "getStatement", by_tenant, &Parameters::STATEMENT);
    let losses = report::<Losses>(types, "getLosses", "Break lost work down", &Parameters::LOSSES)
        .with("description", "`tenant` and `job` are the victim's.");
    let latest = "List preemptions, newest first";
    let preemptions =
        report::<Preemptions>(types, "getPreemptions", latest, &Parameters::PREEMPTIONS)
            .with("description", "`tenant` and `job` match the preemptor or any victim.");
    let openapi = Operation::new("getOpenApi", "Describe the API")
        .answers("200", "This document.", json_of(json!({ "type": "object" })))
        .refuses(READ_REFUSALS);
    let scraper = header(
        "X-Prometheus-Scrape-Timeout-Seconds",
        "Marks a scraper, which reads a new series as 0 for `web.new-series-hold`.",
        json!({ "type": "string" }),
    );
    let metrics = Operation::new("getMetrics", "Scrape the metrics")
        .with("parameters", vec![scraper])
        .answers("200", "Prometheus text format 0.0.4, in gzip on request.", text())
        .refuses(READ_REFUSALS);
    let probe = |id, summary| {
        Operation::new(id, summary).with("security", json!([])).answers("200", "It is.", text())
    };
    let healthy = probe("getHealthy", "Ask whether the process is alive");
    let ready = probe("getReady", "Ask whether events can be stored");
    [
        ("/api/v1/overview", overview),
        ("/api/v1/statement", statement),
        ("/api/v1/losses", losses),
        ("/api/v1/jobs", jobs),
        ("/api/v1/job", job),
        ("/api/v1/preemptions", preemptions),
        ("/api/v1/openapi.json", openapi),
        ("/metrics", metrics),
        ("/-/healthy", healthy),
        ("/-/ready", ready.answers("503", "The store cannot write.", text())),
    ]
    .into_iter()
    .map(|(path, operation)| (path, operation.0))
}
