//! The schemas of posted events, made from the decoder's own lists of fields and limits.

use serde_json::{Map, Value, json};

use super::reference;
use crate::event::{Field, Fields, Keyword, MAX_COUNT, MAX_NAME_BYTES, MAX_SECONDS, Phase, Type};

pub(super) fn schemas() -> Map<String, Value> {
    let mut schemas = Map::new();
    let mut mapping = Map::new();
    for (word, r#type) in Type::WORDS {
        let (name, (description, required)) = (format!("{type:?}Event"), about(*r#type));
        let required = [&[Field::Type], required].concat();
        mapping.insert((*word).into(), reference(&name)["$ref"].take());
        schemas.insert(name, object(description, r#type.fields(), &required, Some(*r#type)));
    }
    let event = json!({
        "description": "The words of `type`, `outcome`, `phase` and `kind` are also read in any \
                        other letter case, and a number may stand in quotes. An unknown field is \
                        ignored, and the reply names it.",
        "oneOf": mapping.values().map(|target| json!({ "$ref": target })).collect::<Vec<_>>(),
        "discriminator": { "propertyName": Field::Type.name(), "mapping": mapping },
    });
    let victim = object("One preempted task.", Fields::VICTIM, &[Field::Job], None);
    let veto = object("One reason to turn an offer down.", Fields::VETO, &[Field::Kind], None);
    schemas.extend(
        [("Event", event), ("EventVictim", victim), ("EventVeto", veto)]
            .map(|(name, schema)| (name.to_owned(), schema)),
    );
    schemas
}

/// What one event stands for, and the fields that it must have.
fn about(r#type: Type) -> (&'static str, &'static [Field]) {
    use Field::{
        DurationSeconds, Job, Outcome, Resources, RuntimeSeconds, Sorter, Vetoes, Victims,
    };
    match r#type {
        Type::Preemption => ("One decision. `job` is the preemptor, if known.", &[Victims]),
        Type::SlotSearch => ("One search for a slot to preempt, for one task.", &[Job, Outcome]),
        Type::SlotValidation => ("One recheck of a slot just before preempting.", &[Job, Outcome]),
        Type::Veto => ("One offer (node) turned down for one task.", &[Job, Vetoes]),
        Type::OfferEvaluation => ("One attempt to place one task.", &[Job, Outcome]),
        Type::TaskFinished => {
            ("A task ended other than by preemption.", &[Job, Resources, RuntimeSeconds])
        }
        Type::Sort => ("One call of an allocator's sorter.", &[Sorter, DurationSeconds]),
        Type::AllocationRun => ("One cycle of an allocator.", &[DurationSeconds]),
    }
}

fn object(description: &str, fields: Fields, required: &[Field], on: Option<Type>) -> Value {
    let properties = fields.iter().map(|field| {
        let mut schema = value(field, on);
        if !required.contains(&field) {
            schema = json!({ "anyOf": [schema, { "type": "null" }] });
        } else if schema.get("maxLength").is_some() {
            schema["minLength"] = 1.into();
        }
        schema["description"] = meaning(field).into();
        (field.name().to_owned(), schema)
    });
    json!({
        "type": "object",
        "description": description,
        "properties": properties.collect::<Map<_, _>>(),
        "required": required.iter().map(|field| field.name()).collect::<Vec<_>>(),
    })
}

fn words<K: Keyword>(is_allowed: impl Fn(K) -> bool) -> Value {
    let words = K::WORDS.iter().filter(|(_, value)| is_allowed(*value)).map(|(word, _)| *word);
    json!({ "type": "string", "enum": words.collect::<Vec<_>>() })
}

fn value(field: Field, on: Option<Type>) -> Value {
    use Field as F;
    let list = |item| json!({ "type": "array", "minItems": 1, "items": reference(item) });
    match field {
        F::Type => words(|r#type| Some(r#type) == on),
        F::Outcome => words(|outcome| on.is_some_and(|on| on.outcomes().contains(&outcome))),
        F::Phase => words(|_: Phase| true),
        F::Scheduler
        | F::Tenant
        | F::Job
        | F::Id
        | F::Tier
        | F::Cause
        | F::Task
        | F::Node
        | F::Sorter
        | F::Kind
        | F::Reason => json!({ "type": ["string", "integer"], "maxLength": MAX_NAME_BYTES }),
        F::Count => json!({ "type": "integer", "minimum": 1, "maximum": MAX_COUNT as u64 }),
        F::OffersEvaluated => json!({ "type": "integer", "minimum": 0 }),
        F::DurationSeconds | F::WaitSeconds | F::RuntimeSeconds | F::LostSeconds => {
            json!({ "type": "number", "minimum": 0, "maximum": MAX_SECONDS as u64 })
        }
        F::Time => json!({ "type": ["string", "number"], "format": "date-time", "minimum": 0 }),
        F::Victims => list("EventVictim"),
        F::Vetoes => list("EventVeto"),
        F::Resources => json!({
            "type": "object",
            "propertyNames": { "minLength": 1, "maxLength": MAX_NAME_BYTES },
            "additionalProperties": { "type": "number", "minimum": 0 },
        }),
        F::Dirty | F::Dynamic => json!({ "type": "boolean" }),
    }
}

fn meaning(field: Field) -> &'static str {
    match field {
        Field::Type => "What happened.",
        Field::Scheduler => "Which scheduler sent it.",
        Field::Tenant => "Who owns the job: a role, queue, namespace or account.",
        Field::Job => "The job's name.",
        Field::Id => "Makes a retry count once. Unique within its scheduler and type.",
        Field::Count => "How many times this same event happened. The default is 1.",
        Field::Time => "RFC 3339 or Unix seconds. Reports show it; metrics count on arrival.",
        Field::Victims => "The tasks that were preempted.",
        Field::Vetoes => "Every reason for which the offer was turned down.",
        Field::Outcome => "How it ended.",
        Field::Phase => "The default is scheduling; preemption is for trials while planning one.",
        Field::Tier => "The task's priority class.",
        Field::Cause => "Why: priority (the default), reclaim, gang or any other word.",
        Field::Node => "Where the task ran. Reports show it; it is never a label.",
        Field::Task => "The task's own name. Reports show it; it is never a label.",
        Field::OffersEvaluated => "How many offers the attempt looked at.",
        Field::DurationSeconds => "How long it took.",
        Field::WaitSeconds => "How long the task had been pending.",
        Field::Resources => "Amounts by name, such as cpu (cores), memory_bytes, disk_bytes, gpu.",
        Field::RuntimeSeconds => "How long the task had run.",
        Field::LostSeconds => {
            "Time since its last checkpoint: at most, and by default, the runtime."
        }
        Field::Sorter => "Which sorter, such as roles or quotas.",
        Field::Dirty => "Whether there was anything to reorder. The default is true.",
        Field::Kind => "The sort of veto, such as insufficient_resources or limit_not_satisfied.",
        Field::Reason => "What was lacking or did not match, such as gpu.",
        Field::Dynamic => {
            "Whether it depends on where other tasks run. By default only limit_not_satisfied does."
        }
    }
}
