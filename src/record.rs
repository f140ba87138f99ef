//! Writing the records that the journal and the history hold, in postcard's format.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

pub fn append(bytes: &mut Vec<u8>, record: &impl Serialize) {
    postcard::serialize_with_flavor(record, Appender(bytes))
        .expect("only a sequence of unknown length can fail, and no record has one");
}

struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    /// Most lengths and numbers take a byte or two, for which a call to `memcpy` is slow.
    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            [low, high] => self.0.extend_from_slice(&[low, high]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
