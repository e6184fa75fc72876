//! Converts between records and the values that they mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{model, protocol};

/// The stored form of a value.
pub trait Record {
    type Model;

    fn from_model(value: &Self::Model) -> Self;

    fn into_model(self) -> Self::Model;
}

/// Declares structs and enums that have the same fields and variants as their models, and implements [`Record`].
///
/// `pub struct Work for model::Work { … }` names the record and then its model. A tuple variant gives its one value a
/// name, as in `Merge(commit: CommitId)`. The conversions list every field, so the compiler finds any that is missing.
macro_rules! record {
    () => {};
    (
        $(#[$attribute:meta])*
        pub struct $name:ident for $module:ident::$model:ident {
            $($(#[$field_attribute:meta])* $field:ident: $field_type:ty),* $(,)?
        }
        $($rest:tt)*
    ) => {
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $name {
            $($(#[$field_attribute])* $field: $field_type),*
        }

        impl Record for $name {
            type Model = $module::$model;

            fn from_model(value: &$module::$model) -> Self {
                let $module::$model { $($field),* } = value;
                Self { $($field: <$field_type as Record>::from_model($field)),* }
            }

            fn into_model(self) -> $module::$model {
                let Self { $($field),* } = self;
                $module::$model { $($field: Record::into_model($field)),* }
            }
        }

        record! { $($rest)* }
    };
    (
        $(#[$attribute:meta])*
        pub enum $name:ident for $module:ident::$model:ident {
            $(
                $(#[$variant_attribute:meta])*
                $variant:ident
                $(($inner:ident: $inner_type:ty))?
                $({ $($(#[$field_attribute:meta])* $field:ident: $field_type:ty),* $(,)? })?
            ),* $(,)?
        }
        $($rest:tt)*
    ) => {
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name {
            $(
                $(#[$variant_attribute])*
                $variant $(($inner_type))? $({ $($(#[$field_attribute])* $field: $field_type),* })?
            ),*
        }

        impl Record for $name {
            type Model = $module::$model;

            fn from_model(value: &$module::$model) -> Self {
                match value {
                    $($module::$model::$variant $(($inner))? $({ $($field),* })? => {
                        Self::$variant
                            $((<$inner_type as Record>::from_model($inner)))?
                            $({ $($field: <$field_type as Record>::from_model($field)),* })?
                    })*
                }
            }

            fn into_model(self) -> $module::$model {
                match self {
                    $(Self::$variant $(($inner))? $({ $($field),* })? => {
                        $module::$model::$variant
                            $((Record::into_model($inner)))?
                            $({ $($field: Record::into_model($field)),* })?
                    })*
                }
            }
        }

        record! { $($rest)* }
    };
}
pub(super) use record;

/// Gives records the defaults of their models, which `#[serde(default)]` then uses for missing members.
macro_rules! default_from_model {
    ($($name:ty),* $(,)?) => {$(
        impl Default for $name {
            fn default() -> Self {
                <Self as Record>::from_model(&Default::default())
            }
        }
    )*};
}
pub(super) use default_from_model;

/// Makes each of these types its own record.
macro_rules! stored_as_is {
    ($($name:ty),* $(,)?) => {$(
        impl Record for $name {
            type Model = Self;

            fn from_model(value: &Self) -> Self {
                Clone::clone(value)
            }

            fn into_model(self) -> Self {
                self
            }
        }
    )*};
}

stored_as_is!(bool, u8, u32, u64, usize, f64, String, PathBuf, BTreeSet<String>, jiff::Timestamp);

// The protocol has fixed the spelling of these types.
stored_as_is!(
    model::Arrival,
    model::CheckOutcome,
    model::Enforcement,
    model::Finding,
    model::InlineTask,
    model::Priority,
    model::Problem,
    model::RunState,
    model::Size,
    model::Unit,
    model::Usage,
    protocol::TimeSpent,
);

/// A duration, spelled as in "1h 30m".
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HumanDuration(#[serde(with = "humantime_serde")] Duration);

impl Record for HumanDuration {
    type Model = Duration;

    fn from_model(value: &Duration) -> Self {
        Self(*value)
    }

    fn into_model(self) -> Duration {
        self.0
    }
}

impl<R: Record> Record for Option<R> {
    type Model = Option<R::Model>;

    fn from_model(value: &Self::Model) -> Self {
        value.as_ref().map(R::from_model)
    }

    fn into_model(self) -> Self::Model {
        self.map(R::into_model)
    }
}

impl<R: Record> Record for Vec<R> {
    type Model = Vec<R::Model>;

    fn from_model(value: &Self::Model) -> Self {
        value.iter().map(R::from_model).collect()
    }

    fn into_model(self) -> Self::Model {
        self.into_iter().map(R::into_model).collect()
    }
}

impl<R: Record> Record for BTreeMap<String, R> {
    type Model = BTreeMap<String, R::Model>;

    fn from_model(value: &Self::Model) -> Self {
        value.iter().map(|(key, entry)| (key.clone(), R::from_model(entry))).collect()
    }

    fn into_model(self) -> Self::Model {
        self.into_iter().map(|(key, entry)| (key, R::into_model(entry))).collect()
    }
}

impl<R: Record> Record for Box<R> {
    type Model = Box<R::Model>;

    fn from_model(value: &Self::Model) -> Self {
        Box::new(R::from_model(value.as_ref()))
    }

    fn into_model(self) -> Self::Model {
        Box::new(R::into_model(*self))
    }
}

impl<R: Record + Clone> Record for Arc<R> {
    type Model = Arc<R::Model>;

    fn from_model(value: &Self::Model) -> Self {
        Arc::new(R::from_model(value.as_ref()))
    }

    fn into_model(self) -> Self::Model {
        Arc::new(R::into_model(Arc::unwrap_or_clone(self)))
    }
}
