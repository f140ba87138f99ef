//! The schemas of posted events, made from the decoder's own lists of fields and limits.

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::reference;
use crate::event::{
    Field, MAX_COUNT, MAX_NAME_BYTES, MAX_RESOURCE_NAMES, MAX_SECONDS, Outcome, Phase, Schema, Type,
};

pub(super) fn schemas() -> Map<String, Value> {
    let mut schemas = Map::new();
    let mut mapping = Map::new();
    for r#type in Type::VARIANTS.iter().copied() {
        let name = format!("{type:?}Event");
        mapping.insert(r#type.name().into(), reference(&name)["$ref"].take());
        schemas.insert(name, object(about(r#type), r#type.schema(), Some(r#type)));
    }
    let event = json!({
        "description": "The words of `type`, `outcome`, `phase` and `kind` are also read in any \
                        other letter case, and a number may stand in quotes. An unknown field is \
                        ignored, and the reply names it.",
        "oneOf": mapping.values().map(|target| json!({ "$ref": target })).collect::<Vec<_>>(),
        "discriminator": { "propertyName": Field::Type.name(), "mapping": mapping },
    });
    let victim = object("One preempted task.", Schema::VICTIM, None);
    let veto = object("One reason to turn an offer down.", Schema::VETO, None);
    schemas.extend(
        [("Event", event), ("EventVictim", victim), ("EventVeto", veto)]
            .map(|(name, schema)| (name.to_owned(), schema)),
    );
    schemas
}

/// What one event stands for.
fn about(r#type: Type) -> &'static str {
    match r#type {
        Type::Preemption => "One decision. `job` is the preemptor, if known.",
        Type::SlotSearch => "One search for a slot to preempt, for one task.",
        Type::SlotValidation => "One recheck of a slot just before preempting.",
        Type::Veto => "One offer (node) turned down for one task.",
        Type::OfferEvaluation => "One attempt to place one task.",
        Type::TaskFinished => "A task ended other than by preemption.",
        Type::Pending => "How many of a job's tasks wait now. The latest by `time` stands.",
        Type::Sort => "One call of an allocator's sorter.",
        Type::AllocationRun => "One cycle of an allocator.",
    }
}

fn object(description: &str, of: Schema, on: Option<Type>) -> Value {
    let properties = of.fields().iter().map(|field| {
        let mut schema = value(field, on);
        if !of.required.contains(field) {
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
        "required": of.required.iter().map(Field::name).collect::<Vec<_>>(),
    })
}

fn words(words: impl IntoIterator<Item = &'static str>) -> Value {
    json!({ "type": "string", "enum": Vec::from_iter(words) })
}

fn value(field: Field, on: Option<Type>) -> Value {
    use Field as F;
    let list = |item| json!({ "type": "array", "minItems": 1, "items": reference(item) });
    match field {
        F::Type => words(on.map(Type::name)),
        F::Outcome => {
            let outcomes = on.into_iter().flat_map(Type::outcomes);
            let other_spelling = |outcome| (outcome == Outcome::Success).then_some("successful");
            words(outcomes.clone().map(Outcome::name).chain(outcomes.filter_map(other_spelling)))
        }
        F::Phase => words(Phase::VARIANTS.iter().map(|phase| phase.name())),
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
        F::Tasks => json!({ "type": "integer", "minimum": 0, "maximum": MAX_COUNT as u64 }),
        F::OffersEvaluated => json!({ "type": "integer", "minimum": 0 }),
        F::DurationSeconds | F::WaitSeconds | F::RuntimeSeconds | F::LostSeconds => {
            json!({ "type": "number", "minimum": 0, "maximum": MAX_SECONDS as u64 })
        }
        F::Time | F::Since => {
            json!({ "type": ["string", "number"], "format": "date-time", "minimum": 0 })
        }
        F::Victims => list("EventVictim"),
        F::Vetoes => list("EventVeto"),
        F::Resources => json!({
            "type": "object",
            "maxProperties": MAX_RESOURCE_NAMES,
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
        Field::Time => {
            "When it happened: RFC 3339, or Unix time in s, ms, µs or ns. It orders a job's events \
             and dates them in reports; metrics count on arrival."
        }
        Field::Tasks => "How many of the job's tasks wait now. 0 says that none does.",
        Field::Since => "Since when the oldest of them has waited, written as `time` is.",
        Field::Victims => "The tasks that were preempted.",
        Field::Vetoes => "Every reason for which the offer was turned down.",
        Field::Outcome => "How it ended.",
        Field::Phase => "The default is scheduling; preemption is for trials while planning one.",
        Field::Tier => "The task's priority class; on a preemption, the preemptor's.",
        Field::Cause => "Why: priority (the default), reclaim, gang or any other word.",
        Field::Node => "Where the task ran. Reports show it; it is never a label.",
        Field::Task => "The task's own name. Reports show it; it is never a label.",
        Field::OffersEvaluated => "How many offers the attempt looked at.",
        Field::DurationSeconds => "How long it took.",
        Field::WaitSeconds => "How long the task had been pending.",
        Field::Resources => "Amounts by name, such as cpu (cores), memory_bytes, disk_bytes, gpu.",
        Field::RuntimeSeconds => "How long the task had run.",
        Field::LostSeconds => {
            "Time since its last checkpoint. It is at most the runtime, which is also the default \
             unless a checkpoint rule matches."
        }
        Field::Sorter => "Which sorter, such as roles or quotas.",
        Field::Dirty => "Whether there was anything to reorder. The default is true.",
        Field::Kind => "The sort of veto, such as insufficient_resources or limit_not_satisfied.",
        Field::Reason => "What is lacking or in the way, such as gpu or quota.",
        Field::Dynamic => {
            "Whether it depends on where other tasks run. By default only limit_not_satisfied does."
        }
    }
}
