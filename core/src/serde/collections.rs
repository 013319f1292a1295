//! Reads and writes lists and maps with no allocator.

use core::fmt;
use core::marker::PhantomData;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::ser::{SerializeMap, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) fn required<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(
    fields: &mut A,
) -> Result<T, A::Error> {
    fields
        .next_element()?
        .ok_or_else(|| Error::custom("a field is missing"))
}

// Binary formats need a length first, so the two writers go over the items twice.

pub(super) fn write_list<S: Serializer, I: Iterator<Item: Serialize>>(
    serializer: S,
    items: impl Fn() -> I,
) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(Some(items().count()))?;
    items().try_for_each(|item| list.serialize_element(&item))?;
    list.end()
}

pub(super) fn write_map<S: Serializer, K: Serialize, V: Serialize, I: Iterator<Item = (K, V)>>(
    serializer: S,
    entries: impl Fn() -> I,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(entries().count()))?;
    entries().try_for_each(|(key, value)| map.serialize_entry(&key, &value))?;
    map.end()
}

pub(super) fn read_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
    expected: &'static str,
    take: impl FnMut(T),
) -> Result<(), D::Error> {
    struct Items<T, F>(&'static str, F, PhantomData<T>);

    impl<'de, T: Deserialize<'de>, F: FnMut(T)> Visitor<'de> for Items<T, F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
            while let Some(item) = list.next_element()? {
                self.1(item);
            }
            Ok(())
        }
    }

    deserializer.deserialize_seq(Items(expected, take, PhantomData))
}

pub(super) fn read_map<'de, D: Deserializer<'de>, K: Deserialize<'de>, V: Deserialize<'de>>(
    deserializer: D,
    expected: &'static str,
    take: impl FnMut(K, V),
) -> Result<(), D::Error> {
    struct Entries<K, V, F>(&'static str, F, PhantomData<(K, V)>);

    impl<'de, K: Deserialize<'de>, V: Deserialize<'de>, F: FnMut(K, V)> Visitor<'de>
        for Entries<K, V, F>
    {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((key, value)) = map.next_entry()? {
                self.1(key, value);
            }
            Ok(())
        }
    }

    deserializer.deserialize_map(Entries(expected, take, PhantomData))
}
