use super::*;
use crate::source::Posted;
use crate::source::slurm::{Post, Slurm};

const EPOCH: &str = include_str!("../../../../tests/fixtures/slurm/sacct/epoch.txt");
const LOCAL: &str = include_str!("../../../../tests/fixtures/slurm/sacct/local-with-steps.txt");
const ALL_FIELDS: &str = include_str!("../../../../tests/fixtures/slurm/sacct/all-fields.txt");
const POSTS: &str = include_str!("../../../../tests/fixtures/slurm/sacct/posts.ndjson");
const HEADER: &str = "Cluster|JobIDRaw|Account|State|Submit|Start|End|Elapsed|AllocTRES|JobName";

/// The events in full, sorted; the skipped lines; and the notes.
struct Outcome(Vec<String>, Vec<(u64, String)>, Vec<String>);

fn read(text: &str, zone: Option<&str>) -> Result<Outcome, Error> {
    let timezone = zone.map(|zone| TimeZone::get(zone).unwrap());
    let mut reader = Reader::new(text.as_bytes(), Options { scheduler: None, timezone })?;
    let (mut events, mut skipped) = (Vec::new(), Vec::new());
    for line in reader.by_ref() {
        match line? {
            Line { events: Ok(found), .. } => {
                events.extend(found.iter().map(|it| format!("{it:?}")))
            }
            Line { number, events: Err(why) } => skipped.push((number, why)),
        }
    }
    events.sort();
    Ok(Outcome(events, skipped, reader.notes()))
}

fn posted(posts: &str) -> Vec<String> {
    let posts: Vec<Post> =
        posts.lines().map(|post| Slurm::read(post.as_bytes()).unwrap()).collect();
    let (mut sizes, mut events) = (Sizes::default(), Vec::new());
    for run in posts.iter().map(|post| post.run("")) {
        match run.is_resizing() {
            true => sizes.add(&run),
            false => {
                events.extend(run.outcome(&std::mem::take(&mut sizes)).map(|it| format!("{it:?}")))
            }
        }
    }
    events.sort();
    events
}

#[test]
fn every_layout_gives_the_very_events_that_the_posts_of_the_same_runs_give() {
    let expected = posted(POSTS);
    assert_eq!(expected.len(), 12);
    let saved_on_windows = format!("\u{feff}\r\n{}", EPOCH.replace('\n', "\r\n\r\n"));
    let pasted = format!("$ {COMMAND}\n{EPOCH}||||\n");
    let tabs = EPOCH.replace('|', "\t").replace("grid\t", "grid|");
    let quoted = |line: &str| format!("\"{}\"\n", line.replace('\t', "\",\""));
    let spreadsheet: String = tabs.lines().map(quoted).collect();
    for text in
        [EPOCH, ALL_FIELDS, &saved_on_windows, EPOCH.trim_end(), &pasted, &tabs, &spreadsheet]
    {
        let Outcome(events, skipped, notes) = read(text, Some("America/New_York")).unwrap();
        assert_eq!((&events, skipped, notes), (&expected, vec![], vec![]));
    }
    let Outcome(joined, skipped, _) = read(&[EPOCH, ALL_FIELDS].concat(), Some("EST")).unwrap();
    assert_eq!((joined.len(), skipped), (24, vec![]));
}

#[test]
fn steps_are_passed_over_and_array_tasks_without_their_own_ids_are_named() {
    let Outcome(events, skipped, _) = read(LOCAL, Some("America/New_York")).unwrap();
    assert_eq!(
        events,
        Vec::from_iter(posted(POSTS).into_iter().filter(|it| !it.contains("sweep")))
    );
    assert_eq!(Vec::from_iter(skipped.iter().map(|(line, _)| *line)), [7, 10, 13, 16]);
    assert!(skipped[0].1.contains("job 3_0") && skipped[0].1.contains("JobIDRaw"));
}

#[test]
fn a_resized_run_and_one_that_was_requeued_by_hand_match_their_posts() {
    let posts = include_str!("../../../../tests/fixtures/slurm/accounting.ndjson");
    let of_jobs = posts.lines().filter(|post| post.contains("shrink") || post.contains("waits"));
    let text = "Cluster|JobIDRaw|Account|State|Submit|Start|End|Elapsed|AllocTRES|JobName
lab|2|biology|REQUEUED|2027-01-02T13:34:38Z|2027-01-02T13:34:39Z|2027-01-02T13:34:42Z|00:00:03|cpu=2,mem=512M|waits
lab|5|biology|RESIZING|2027-01-02T13:34:59Z|2027-01-02T13:34:59Z|2027-01-02T13:35:04Z|00:00:05|cpu=2,mem=1G|shrink
lab|2|biology|CANCELLED by 0|2027-01-02T13:34:42Z|None|2027-01-02T13:34:47Z|00:00:00||waits
lab|5|biology|CANCELLED by 0|2027-01-02T13:35:04Z|2027-01-02T13:35:04Z|2027-01-02T13:35:07Z|00:00:03|cpu=1,mem=512M|shrink";
    let expected = posted(&Vec::from_iter(of_jobs).join("\n"));
    assert_eq!((expected.len(), read(text, None).unwrap().0), (2, expected));
}

#[test]
fn a_bad_line_is_named_with_its_cause_and_the_rest_is_read() {
    let line = |start: &str, tres: &str| {
        format!("c|1|a|FAILED|1|{start}|2030-01-01T00:00:00|1-00:00:00|{tres}|x")
    };
    let bad = [
        (line("2026-10-25T02:30:00", "cpu=1"), "2026-10-25T02:30:00, is ambiguous"),
        (line("2026-03-29T02:30:00", "cpu=1"), "does not exist in that zone"),
        (line("25.10.2026 02:30", "cpu=1"), "its Start is not like 1798908345 or"),
        (line("2026-10-24T02:30", "cpu=1"), "its Start is not like 1798908345 or"),
        (line("1", "cpu=secret"), "its AllocTRES is not like cpu=4"),
        ("c|1|secret".to_owned(), "has 10 fields, but this line has 3"),
        (line("1", "cpu=1") + &"|".repeat(5000), "this line has 5010"),
        ("secret".repeat(1 << 18), "over 1 MiB"),
    ];
    let lines = Vec::from_iter(bad.iter().map(|(line, _)| line.as_str())).join("\n");
    let text = format!("{HEADER}\n{lines}\n{}", line("1", "cpu=1"));
    let Outcome(events, skipped, _) = read(&text, Some("Europe/Berlin")).unwrap();
    assert_eq!((events.len(), skipped.len()), (1, bad.len()));
    assert!(events[0].contains("runtime_seconds: Some(86400.0)"));
    for ((number, why), (wanted, (_, cause))) in skipped.iter().zip((2..).zip(bad)) {
        assert!(
            *number == wanted && why.contains(cause) && !why.contains("secret"),
            "{number}: {why}"
        );
    }
}

#[test]
fn a_bar_that_could_belong_to_either_of_two_columns_is_not_guessed_at() {
    let text = format!("{HEADER}|Comment\nc|1|a|FAILED|1|2|3|1|cpu=1|x|y|z");
    assert!(read(&text, None).unwrap().1[0].1.contains("makes its JobName ambiguous"));
}

#[test]
fn commas_between_columns_are_not_confused_with_those_between_resources() {
    let text = format!("{HEADER}\nc|1|a|FAILED|1|2|3|1|cpu=1,mem=1G|x").replace('|', ",");
    assert!(read(&text, None).unwrap().1[0].1.contains("this line has 11"));
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    for (text, cause) in [
        ("", "it is empty"),
        (&EPOCH.replace('\n', "\r"), "end in CR alone"),
        (
            "JobID JobName Partition\n----- ------- ---------",
            "not separated by |; make the file with",
        ),
        (EPOCH.split_once('\n').unwrap().1, "does not name the columns"),
        (&EPOCH.replace("AllocTRES", "ReqTRES"), "lacks the column AllocTRES"),
        (&EPOCH.replace("Cluster", "Group"), "--scheduler"),
        (LOCAL, "line 2 has local times with no zone"),
    ] {
        let error = read(text, None).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn runs_that_go_on_and_a_file_that_may_lack_requeued_runs_are_noted() {
    let text =
        format!("{HEADER}\nc|1|a|RUNNING|1|2|Unknown|1|cpu=1|x\nc|2|a|PREEMPTED|1|2|3|1|cpu=1|x");
    let Outcome(events, _, notes) = read(&text, None).unwrap();
    assert_eq!(events.len(), 1);
    assert!(notes[0].contains("had not ended are left out (1)") && notes[1].contains("without -D"));
}
