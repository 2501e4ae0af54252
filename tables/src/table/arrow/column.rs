//! Turns an Arrow array into numbers or labels.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, downcast_integer_array, downcast_run_array};
use arrow_schema::{DataType, TimeUnit};

use crate::table::{Column, Labels, Wanted};

const DAY: i64 = 86_400;

fn each<T>(values: impl IntoIterator<Item = Option<T>>, column: &mut Column, push: impl Fn(&mut Column, T)) {
    for value in values {
        match value {
            Some(value) => push(column, value),
            None => column.push_missing(),
        }
    }
}

fn primitive<P: ArrowPrimitiveType>(array: &dyn Array, column: &mut Column, push: impl Fn(&mut Column, P::Native)) {
    each(array.as_primitive::<P>(), column, push);
}

/// digits / 10^scale: the nearest f64, or for a whole number a level with every digit.
fn push_decimal(column: &mut Column, (small, digits): (Option<i128>, impl std::fmt::Display), scale: i8) {
    match small {
        Some(whole) if scale == 0 => column.push_integer(whole),
        Some(value) if value.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) => {
            column.push_number(value as f64 / 10i64.pow(scale as u32) as f64)
        }
        _ => match (column, scale) {
            (column @ Column::Labels(_), 0) => column.push_text(digits.to_string().as_bytes()),
            (column, _) => {
                column.push_number(format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::INFINITY))
            }
        },
    }
}

/// The rows of `values` at these positions. Each that occurs is converted once.
fn gathered(values: &dyn Array, positions: impl Iterator<Item = Option<usize>>, wanted: Wanted, rows: usize) -> Column {
    let mut column = Column::new(wanted, rows);
    if values.len() <= 4 * rows || !wanted.as_labels {
        match (convert(values, wanted), &mut column) {
            (Column::Labels(all), Column::Labels(labels)) => {
                labels.codes.extend(
                    positions.map(|at| at.and_then(|at| all.codes.get(at)).map_or(Labels::MISSING, |&code| code)),
                );
                labels.names = all.names;
            }
            (mut all, column) => {
                let all = all.numbers_mut();
                column
                    .numbers_mut()
                    .extend(positions.map(|at| at.and_then(|at| all.get(at)).map_or(f64::NAN, |&value| value)));
            }
        }
    } else {
        each(positions.map(|at| at.filter(|&at| at < values.len())), &mut column, |column, at| {
            push(&values.slice(at, 1), column, wanted.origin)
        });
    }
    column
}

/// The array's type has passed [`check`](super::check).
pub fn convert(array: &dyn Array, wanted: Wanted) -> Column {
    let rows = array.len();
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        let (keys, values) = (dictionary.keys(), dictionary.values());
        return downcast_integer_array!(
            keys => gathered(values, keys.iter().map(|key| key.map(|key| i128::from(key) as usize)), wanted, rows),
            _ => unreachable!("a dictionary's keys are integers"),
        );
    }
    downcast_run_array!(
        array => gathered(array.values(), (0..rows).map(|row| Some(array.get_physical_index(row))), wanted, rows),
        DataType::Float64 if array.null_count() == 0 && !wanted.as_labels => {
            Column::Numbers(array.as_primitive::<Float64Type>().values().to_vec())
        }
        _ => {
            let mut column = Column::new(wanted, rows);
            push(array, &mut column, wanted.origin);
            column
        }
    )
}

fn push(array: &dyn Array, column: &mut Column, origin: i64) {
    use DataType::*;
    let ticks = |per_day: i64| move |column: &mut Column, ticks: i64| column.push_ticks(ticks, per_day, origin);
    let decimal = |scale: i8| move |column: &mut Column, value: i128| push_decimal(column, (Some(value), value), scale);
    let whole = |column: &mut Column, value: i64| column.push_integer(value.into());
    let text = |column: &mut Column, text: &str| column.push_text(text.as_bytes());
    match *array.data_type() {
        Float64 => primitive::<Float64Type>(array, column, Column::push_number),
        Float32 => primitive::<Float32Type>(array, column, Column::push_single),
        Float16 => primitive::<Float16Type>(array, column, |column, value| column.push_single(value.to_f32())),
        Boolean => each(array.as_boolean(), column, Column::push_boolean),
        Utf8 => each(array.as_string::<i32>(), column, text),
        LargeUtf8 => each(array.as_string::<i64>(), column, text),
        Utf8View => each(array.as_string_view(), column, text),
        Binary => each(array.as_binary::<i32>(), column, Column::push_text),
        LargeBinary => each(array.as_binary::<i64>(), column, Column::push_text),
        BinaryView => each(array.as_binary_view(), column, Column::push_text),
        FixedSizeBinary(_) => each(array.as_fixed_size_binary(), column, Column::push_text),
        Date32 => primitive::<Date32Type>(array, column, |column, days| ticks(1)(column, days.into())),
        Date64 => primitive::<Date64Type>(array, column, ticks(DAY * 1_000)),
        Timestamp(TimeUnit::Second, _) => primitive::<TimestampSecondType>(array, column, ticks(DAY)),
        Timestamp(TimeUnit::Millisecond, _) => primitive::<TimestampMillisecondType>(array, column, ticks(DAY * 1_000)),
        Timestamp(TimeUnit::Microsecond, _) => {
            primitive::<TimestampMicrosecondType>(array, column, ticks(DAY * 1_000_000))
        }
        Timestamp(TimeUnit::Nanosecond, _) => {
            primitive::<TimestampNanosecondType>(array, column, ticks(DAY * 1_000_000_000))
        }
        Duration(TimeUnit::Second) => primitive::<DurationSecondType>(array, column, whole),
        Duration(TimeUnit::Millisecond) => primitive::<DurationMillisecondType>(array, column, whole),
        Duration(TimeUnit::Microsecond) => primitive::<DurationMicrosecondType>(array, column, whole),
        Duration(TimeUnit::Nanosecond) => primitive::<DurationNanosecondType>(array, column, whole),
        Decimal32(_, scale) => {
            primitive::<Decimal32Type>(array, column, |column, value| decimal(scale)(column, value.into()))
        }
        Decimal64(_, scale) => {
            primitive::<Decimal64Type>(array, column, |column, value| decimal(scale)(column, value.into()))
        }
        Decimal128(_, scale) => primitive::<Decimal128Type>(array, column, decimal(scale)),
        Decimal256(_, scale) => primitive::<Decimal256Type>(array, column, |column, value| {
            push_decimal(column, (value.to_i128(), value), scale)
        }),
        Null => (0..array.len()).for_each(|_| column.push_missing()),
        _ => downcast_integer_array!(
            array => each(array, column, |column, value| column.push_integer(value.into())),
            _ => unreachable!("its type was checked"),
        ),
    }
}

/// The levels of these arrays' dictionaries, in the order in which they first stand there.
pub fn declared_levels<'a>(arrays: impl Iterator<Item = &'a dyn Array>) -> Vec<String> {
    let mut column = Column::Labels(Labels::default());
    let mut last = None::<&dyn Array>;
    for values in arrays.filter_map(|array| Some(&**array.as_any_dictionary_opt()?.values())) {
        let is_plain = !matches!(values.data_type(), DataType::Dictionary(..) | DataType::RunEndEncoded(..));
        if is_plain && last.replace(values).is_none_or(|last| !last.to_data().ptr_eq(&values.to_data())) {
            push(values, &mut column, 0);
        }
    }
    if let Column::Labels(labels) = column { labels.names } else { unreachable!("it was made as labels") }
}
