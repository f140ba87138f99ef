//! Where the value of each field goes.

use super::json::Step;
use super::layout::Object;
use super::reader::Reader;
use super::scalar::Scalar;
use crate::event::{Event, Field, Resources, Veto, Victim};

/// An event, a victim or a veto. It is given only the fields that its [`Object`] may have.
pub(super) trait Fill<'a> {
    fn object(&self) -> Object;

    /// Gives the value back if the field cannot take it.
    fn set(&mut self, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>>;

    fn set_resources(&mut self, _amounts: Resources<'a>) {}

    fn read_list(&mut self, _reader: &mut Reader<'_, 'a>, _field: Field) -> Step<()> {
        Ok(())
    }
}

impl<'a> Fill<'a> for Event<'a> {
    #[inline(always)]
    fn object(&self) -> Object {
        Object::Event(self.r#type)
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>> {
        match field {
            Field::Type => self.r#type = Some(value.keyword()?),
            Field::Scheduler => self.scheduler = value.name()?,
            Field::Tenant => self.tenant = value.name()?,
            Field::Job => self.job = value.name()?,
            Field::Id => self.id = value.name()?,
            Field::Count => self.count = Some(value.number()?),
            Field::Time => self.time = Some(value.time()?),
            Field::Outcome => self.outcome = Some(value.keyword()?),
            Field::Phase => self.phase = value.keyword()?,
            Field::Tier => self.tier = value.name()?,
            Field::Cause => self.cause = value.name()?,
            Field::OffersEvaluated => self.offers_evaluated = Some(value.number()?),
            Field::DurationSeconds => self.duration_seconds = Some(value.number()?),
            Field::WaitSeconds => self.wait_seconds = Some(value.number()?),
            Field::RuntimeSeconds => self.runtime_seconds = Some(value.number()?),
            Field::Sorter => self.sorter = value.name()?,
            Field::Dirty => self.dirty = Some(value.boolean()?),
            Field::Tasks => self.tasks = Some(value.number()?),
            Field::Since => self.since = Some(value.time()?),
            Field::Reason => self.reason = value.name()?,
            Field::Victims | Field::Vetoes | Field::Resources => return Err(value),
            // Only in a victim or a veto.
            Field::Task | Field::Node | Field::LostSeconds | Field::Kind | Field::Dynamic => {}
        }
        Ok(())
    }

    fn set_resources(&mut self, amounts: Resources<'a>) {
        self.resources = Some(amounts);
    }

    #[inline(always)]
    fn read_list(&mut self, reader: &mut Reader<'_, 'a>, field: Field) -> Step<()> {
        match field {
            Field::Victims => reader.list(field, &mut self.victims),
            _ => reader.vetoes(self),
        }
    }
}

impl<'a> Fill<'a> for Victim<'a> {
    fn object(&self) -> Object {
        Object::Victim
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>> {
        match field {
            Field::Tenant => self.tenant = value.name()?,
            Field::Job => self.job = value.name()?,
            Field::Tier => self.tier = value.name()?,
            Field::Task => self.task = value.name()?,
            Field::Node => self.node = value.name()?,
            Field::RuntimeSeconds => self.runtime_seconds = Some(value.number()?),
            Field::LostSeconds => self.lost_seconds = Some(value.number()?),
            Field::Resources => return Err(value),
            _ => {}
        }
        Ok(())
    }

    fn set_resources(&mut self, amounts: Resources<'a>) {
        self.resources = amounts;
    }
}

impl<'a> Fill<'a> for Veto<'a> {
    fn object(&self) -> Object {
        Object::Veto
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: Scalar<'a>) -> Result<(), Scalar<'a>> {
        match field {
            Field::Kind => self.kind = value.name()?,
            Field::Reason => self.reason = value.name()?,
            Field::Dynamic => self.dynamic = Some(value.boolean()?),
            _ => {}
        }
        Ok(())
    }
}
