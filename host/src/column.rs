//! The types of a [`CudaBuffer`](crate::CudaBuffer)'s columns, on the device and on the host.

use cust::memory::DeviceCopy;
use cust::memory::bytemuck::{self, Pod};

macro_rules! column_types {
    ($($(#[$doc:meta])+ $variant:ident($value:ty),)+) => {
        /// What a column holds.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ColumnType {
            $($(#[$doc])+ $variant,)+
        }

        /// A column's values on the host.
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[non_exhaustive]
        pub enum Column<'a> {
            $($(#[$doc])+ $variant(&'a [$value]),)+
        }

        impl ColumnType {
            /// The bytes in one value.
            pub const fn width(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$value>(),)+
                }
            }
        }

        impl<'a> Column<'a> {
            pub(crate) fn parts(self) -> (ColumnType, &'a [u8]) {
                match self {
                    $(Self::$variant(values) => (ColumnType::$variant, bytemuck::cast_slice(values)),)+
                }
            }
        }
    };
}

column_types! {
    /// `bool`, one byte each.
    Bool(bool),
    /// `u32`.
    U32(u32),
    /// `i32`.
    I32(i32),
    /// `f32`.
    F32(f32),
    /// The `u32` id of an interned string.
    Symbol(u32),
    /// `u64`.
    U64(u64),
    /// `i64`.
    I64(i64),
    /// `f64`.
    F64(f64),
}

/// A Rust type that a column can be downloaded as.
pub trait ColumnValue: DeviceCopy + sealed::Value {}

pub(crate) mod sealed {
    use super::{ColumnType, Pod};

    pub trait Value: Sized {
        /// A type for which any bytes from the device are a valid value.
        type Stored: Pod;
        const TYPES: &[ColumnType];
        fn from_stored(stored: Self::Stored) -> Self;
    }
}

macro_rules! column_values {
    ($($value:ty: $stored:ty, $convert:expr, $($column:ident)|+;)+) => {$(
        impl ColumnValue for $value {}
        impl sealed::Value for $value {
            type Stored = $stored;
            const TYPES: &[ColumnType] = &[$(ColumnType::$column),+];
            fn from_stored(stored: $stored) -> Self {
                $convert(stored)
            }
        }
    )+};
}

column_values! {
    bool: u8, |byte| byte != 0, Bool;
    u32: u32, From::from, U32 | Symbol;
    i32: i32, From::from, I32;
    f32: f32, From::from, F32;
    u64: u64, From::from, U64;
    i64: i64, From::from, I64;
    f64: f64, From::from, F64;
}
