//! Why an event is invalid, in words that let its sender mend it.

use std::fmt::{self, Display};

use super::{Field, Type};

/// Boxed, so that the result of checking a valid event stays small.
#[derive(Debug)]
pub(super) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    /// The list and the position in it, for a fault inside a victim or a veto.
    item: Option<(Field, usize)>,
    /// `None` if the event or the item is wrong as a whole.
    field: Option<Field>,
    resource: Option<String>,
    found: String,
    /// Replaces the field's usual description.
    must_be: Option<String>,
}

impl Fault {
    #[cold]
    pub fn new(field: impl Into<Option<Field>>, found: impl Display) -> Fault {
        let (field, found) = (field.into(), found.to_string());
        Fault(Box::new(Details { item: None, field, resource: None, found, must_be: None }))
    }

    #[cold]
    pub fn missing(field: Field) -> Fault {
        Fault::new(field, "missing or empty")
    }

    #[cold]
    pub fn repeated(field: Field) -> Fault {
        Fault::new(field, "given twice").must_be("given once")
    }

    pub fn must_be(mut self, wanted: impl Display) -> Fault {
        self.0.must_be = Some(wanted.to_string());
        self
    }

    pub fn in_item(mut self, list: Field, position: usize) -> Fault {
        self.0.item = Some((list, position));
        self
    }

    pub fn in_resource(mut self, name: &str) -> Fault {
        self.0.resource = Some(Excerpt(name).to_string());
        self
    }

    /// The key of the event itself under which the fault lies.
    pub fn top_field(&self) -> Option<Field> {
        self.0.item.map(|(list, _)| list).or(self.0.field)
    }

    pub fn describe(&self, on: Option<Type>) -> String {
        let Details { item, field, resource, found, must_be } = &*self.0;
        let item = item.map(|(list, position)| format!("{}[{position}]", list.name()));
        let parts = [item.as_deref(), field.map(Field::name), resource.as_deref()];
        let path = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
        let subject = if path.is_empty() { "the event" } else { &path };
        let wanted = must_be.clone().or_else(|| field.map(|field| field.may_be(on)));
        format!("{subject} is {found}; it must be {}", wanted.as_deref().unwrap_or("a JSON object"))
    }
}

/// The start of a sender's text, so that a reply stays short.
pub(super) struct Excerpt<'a>(pub &'a str);

impl Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = self.0.floor_char_boundary(64);
        write!(f, "{}{}", &self.0[..end], if end < self.0.len() { "…" } else { "" })
    }
}

/// Prints as people write numbers, without 300 digits for `1e300`.
pub(super) struct Number(pub f64);

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.abs() {
            f64::INFINITY => f.write_str("out of range"),
            0.0 | 1e-6..1e16 => write!(f, "{}", self.0),
            _ => write!(f, "{:e}", self.0),
        }
    }
}
