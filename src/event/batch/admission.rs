//! What a route or a token asks of events, beyond their being valid.

use std::time::Duration;

use super::{Batch, LISTED};
use crate::event::fault::{Excerpt, Fault};
use crate::event::{Event, Field, Type};
use crate::time::Time;

/// A sender's clock may be this far ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_mins(5);
/// An import lists an error for each event of a batch as large as the `import` command makes.
const LISTED_FOR_IMPORT: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Admission {
    /// The only scheduler that events may name. Those that name none are given this one.
    pub scheduler: Option<String>,
    /// For an import, the oldest time that the history keeps, and the present. Every event of a
    /// type that it keeps must have a time between the two.
    pub period: Option<(Time, Time)>,
}

impl Admission {
    pub(super) fn is_open(&self) -> bool {
        self.scheduler.is_none() && self.period.is_none()
    }

    pub(super) fn errors_listed(&self) -> usize {
        if self.period.is_some() { LISTED_FOR_IMPORT } else { LISTED }
    }

    fn check(&self, event: &Event<'_>) -> Result<(), Fault> {
        if let Some(only) = &self.scheduler
            && event.scheduler != *only
        {
            let fault =
                Fault::new(Field::Scheduler, format_args!("\"{}\"", Excerpt(&event.scheduler)));
            return Err(
                fault.must_be(format_args!("{only:?}, the only one that this token is for"))
            );
        }
        let is_filed = event.r#type.is_some_and(Type::is_in_history);
        let Some((oldest, now)) = self.period.filter(|_| is_filed) else { return Ok(()) };
        match event.time {
            None => Err(Fault::missing(Field::Time)),
            Some(time) if time < oldest => {
                let found = format_args!(
                    "{}, which is older than the history's retention",
                    time.timestamp()
                );
                Err(Fault::new(Field::Time, found)
                    .must_be(format_args!("{:.0} or later", oldest.timestamp())))
            }
            Some(time) if time > now.plus(CLOCK_SKEW) => {
                Err(Fault::new(Field::Time, time.timestamp()).must_be("in the past"))
            }
            Some(_) => Ok(()),
        }
    }
}

impl Type {
    pub fn is_in_history(self) -> bool {
        matches!(self, Type::Preemption | Type::TaskFinished)
    }
}

impl Batch {
    pub fn admitting(self, admission: Admission) -> Batch {
        Batch { admission, ..self }
    }

    pub fn is_import(&self) -> bool {
        self.admission.period.is_some()
    }

    #[inline(never)]
    pub(super) fn pack_if_admitted(&mut self, event: &Event<'_>) -> Result<(), Fault> {
        if let Some(only) = self.admission.scheduler.as_ref().filter(|_| event.scheduler.is_empty())
        {
            return self
                .pack_if_admitted(&Event { scheduler: only.clone().into(), ..event.clone() });
        }
        self.pack(event)?;
        self.admission.check(event)
    }
}
