//! Arrow's columns, which is how data frames, Parquet and Feather all come in.

mod column;
mod feather;
mod frame;

pub use column::{convert, declared_levels};
pub use feather::Feather;
pub use frame::Frame;

use arrow_schema::{DataType, Field};

use super::{Kind, Wanted, tidy};
use crate::error::shown;

/// A key in a field's metadata: its dictionary is only a way to store text, and declares no order.
pub const UNORDERED: &str = "olsgpu.unordered";
/// Another: the column could not be made into Arrow, and the value names its type.
pub const UNUSABLE: &str = "olsgpu.unusable";

/// The index that pandas stores has no name.
pub fn name_of(field: &Field) -> String {
    if field.name().starts_with("__index_level_") { String::new() } else { tidy(field.name().into()).into_owned() }
}

/// The type of the values, however they are encoded.
fn plain(of: &DataType) -> &DataType {
    match of {
        DataType::Dictionary(_, values) => plain(values),
        DataType::RunEndEncoded(_, values) => plain(values.data_type()),
        _ => of,
    }
}

/// None if it holds only nulls.
pub fn kind_of(field: &Field) -> Result<Option<Kind>, String> {
    use DataType::*;
    let refusal = |what: &str| Err(format!("the column {} is {what}, which a model cannot use", shown(field.name())));
    if let Some(what) = field.metadata().get(UNUSABLE) {
        return refusal(&format!("of the type {what}"));
    }
    Ok(Some(match plain(field.data_type()) {
        Null => return Ok(None),
        Boolean => Kind::Boolean,
        Timestamp(..) | Date32 | Date64 => Kind::Date,
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Kind::Text,
        of if of.is_numeric() && matches!(field.data_type(), Dictionary(..)) => Kind::Category,
        of if of.is_numeric() || matches!(of, Duration(_)) => Kind::Number,
        of if of.is_nested() => return refusal("nested"),
        of => return refusal(&format!("of the type {of}")),
    }))
}

/// Whether the column can be read as it is wanted.
pub fn check(field: &Field, wanted: Wanted) -> Result<(), String> {
    let is_number = |kind| matches!(kind, Kind::Number | Kind::Category | Kind::Boolean);
    let suits = |found| {
        found == wanted.kind
            || if wanted.as_labels { found != Kind::Date } else { is_number(found) && is_number(wanted.kind) }
    };
    let Some(found) = kind_of(field)?.filter(|&found| !suits(found)) else { return Ok(()) };
    let [found, needed] = [found, wanted.kind].map(|kind| format!("{kind:?}").to_lowercase());
    Err(format!("the column {} is of the type {found}, where a {needed} is needed", shown(field.name())))
}

pub fn has_times(field: &Field) -> bool {
    matches!(plain(field.data_type()), DataType::Timestamp(..) | DataType::Date64)
}

pub fn is_single(field: &Field) -> bool {
    *plain(field.data_type()) == DataType::Float32
}

pub fn rounds(field: &Field) -> bool {
    !plain(field.data_type()).is_floating()
}

/// Whether the order of its dictionary is one that someone chose. Polars sorts a `Categorical` as it does text.
pub fn declares_order(field: &Field) -> bool {
    let is_incidental = field.metadata().keys().any(|key| key == UNORDERED || key.starts_with("_PL_CATEGORICAL"));
    matches!(field.data_type(), DataType::Dictionary(..)) && !is_incidental
}

/// The unit of each wanted column of durations.
pub fn notes<'f>(fields: impl Iterator<Item = &'f Field>) -> Vec<String> {
    let note = |field: &Field| match plain(field.data_type()) {
        DataType::Duration(unit) => Some(format!("{} is in {}s", field.name(), format!("{unit:?}").to_lowercase())),
        _ => None,
    };
    fields.filter_map(note).collect()
}
