//! The references say what the program does.

use enumset::EnumSet;
use sched_exporter::event::{Field, Schema, Type};
use sched_exporter::metrics::{Family, GAUGES, Scope};
use sched_exporter::telemetry::Telemetry;
use strum::VariantArray;

use crate::support::events::{EXAMPLE, lines};
use crate::support::{assert_contains, assert_current, program, repo};

fn read(path: &str) -> String {
    std::fs::read_to_string(repo(path)).unwrap()
}

fn code_list<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

/// Replaces the table that follows a heading.
fn with_table(
    page: &str,
    heading: &str,
    columns: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let section = page.find(&format!("\n## {heading}\n")).unwrap();
    let start = section + page[section..].find("\n|").unwrap() + 1;
    let end = start + page[start..].find("\n\n").unwrap() + 1;
    let rows = lines(rows.map(|cells| format!("| {} |", cells.join(" | "))));
    format!(
        "{}| {} |\n|{}\n{rows}{}",
        &page[..start],
        columns.join(" | "),
        "---|".repeat(columns.len()),
        &page[end..]
    )
}

#[test]
fn the_metric_reference_is_current() {
    let specs = |histograms| {
        Family::ALL
            .iter()
            .copied()
            .map(Family::spec)
            .filter(move |spec| spec.is_histogram() == histograms)
    };
    let row = |spec: &sched_exporter::metrics::Spec| {
        vec![
            format!("`{}`", spec.name),
            code_list(spec.all_labels().map(|label| label.name())),
            spec.help.to_owned(),
        ]
    };
    let bounds = |bounds: &[f64]| bounds.iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
    let telemetry = Telemetry::new().unwrap();
    let own = telemetry.families().into_iter().map(|(family, kind)| {
        let labels = code_list(family.variable_labels.iter().map(String::as_str));
        vec![
            format!("`{}`", family.fq_name),
            format!("{kind:?}").to_lowercase(),
            labels,
            family.help.clone(),
        ]
    });
    let page = with_table(
        &read("docs/metrics.md"),
        "Counters",
        &["Metric", "Labels", "Meaning"],
        specs(false).map(row),
    );
    let gauges = GAUGES.iter().map(|gauge| {
        let labels = code_list(Scope::Job.labels().iter().map(|label| label.name()));
        vec![format!("`{}`", gauge.name), labels, gauge.help.to_owned()]
    });
    let page = with_table(&page, "Gauges", &["Metric", "Labels", "Meaning"], gauges);
    let histograms = specs(true).map(|spec| [row(spec), vec![bounds(spec.buckets)]].concat());
    let page = with_table(
        &page,
        "Histograms",
        &["Metric", "Labels", "Meaning", "Default buckets"],
        histograms,
    );
    let page = with_table(
        &page,
        "The exporter's own metrics",
        &["Metric", "Type", "Labels", "Meaning"],
        own,
    );
    assert_current("docs/metrics.md", &page);
}

#[test]
fn the_event_reference_and_the_example_cover_every_type_and_field() {
    let page = read("docs/events.md");
    for name in Type::VARIANTS.iter().map(|r#type| r#type.name()) {
        assert_contains(&page, &format!("### `{name}`"));
        assert_contains(EXAMPLE, &format!(r#""type":"{name}""#));
    }
    for field in EnumSet::<Field>::all() {
        assert_contains(&page, &format!("`{}`", field.name()));
    }
}

#[test]
fn every_field_applies_somewhere() {
    let schemas = Type::VARIANTS.iter().map(|it| it.schema()).chain([Schema::VICTIM, Schema::VETO]);
    let used: EnumSet<Field> = schemas.flat_map(Schema::fields).collect();
    assert_eq!(!used, EnumSet::empty(), "add it to Type::schema");
}

#[test]
fn the_configuration_page_has_every_flag() {
    let (help, page) = (
        String::from_utf8(program().arg("--help").output().unwrap().stdout).unwrap(),
        read("docs/configuration.md"),
    );
    let flags: Vec<_> = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--")?.split([' ', '[']).next())
        .collect();
    assert!(flags.len() > 15, "{help}");
    flags.iter().for_each(|flag| assert_contains(&page, &format!("`--{flag}")));
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    let pages = ["docs", "docs/sources"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(repo(folder)).unwrap());
    let pages = pages
        .map(|page| page.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let link = regex::Regex::new(r"\]\(([^)#:]+)[)#]").unwrap();
    for page in pages.chain([repo("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            assert!(
                page.with_file_name(&found[1]).exists(),
                "{} links to {}",
                page.display(),
                &found[1]
            );
        }
    }
}
