//! Converts between host values and the quads and blocks of templates/lib.

use crate::moments::{Symmetric, X};
use crate::number::{DoubleDouble, Number};

/// The device's slot for a host slot: X starts at a whole quad there.
pub fn device_slot(slot: usize) -> usize {
    if slot < X { slot } else { slot + 4 - X }
}

/// Blocks along one side of the moments of `columns` columns.
pub fn side(columns: usize) -> usize {
    columns.div_ceil(4) + 1
}

pub fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// Quads in the moments of `columns` columns.
pub fn moment_quads(columns: usize) -> usize {
    4 * triangle(side(columns))
}

/// `quads` quads, whose value at each position comes from `value`.
pub fn encode(number: Number, quads: usize, value: impl Fn(usize) -> DoubleDouble) -> Vec<u8> {
    let mut bytes = vec![0; quads * number.quad_bytes()];
    for index in 0..4 * quads {
        put(&mut bytes, number, index, value(index));
    }
    bytes
}

/// Where a value's leading float is, counted in floats. A pair's second is four further on.
fn leading(number: Number, index: usize) -> usize {
    if number.is_paired() { index / 4 * 8 + index % 4 } else { index }
}

pub fn put(bytes: &mut [u8], number: Number, index: usize, value: DoubleDouble) {
    let rest = if number.uses_f64() { value.lo } else { value.hi - f64::from(value.hi as f32) };
    let at = leading(number, index);
    for (at, part) in [(at, value.hi), (at + 4, rest)].into_iter().take(1 + usize::from(number.is_paired())) {
        if number.uses_f64() {
            bytes[8 * at..][..8].copy_from_slice(&part.to_le_bytes());
        } else {
            bytes[4 * at..][..4].copy_from_slice(&(part as f32).to_le_bytes());
        }
    }
}

/// Value `index` of an array of quads.
#[inline(always)]
pub fn get(bytes: &[u8], number: Number, index: usize) -> DoubleDouble {
    let f32_at = |at: usize| f64::from(bytemuck::pod_read_unaligned::<f32>(&bytes[4 * at..][..4]));
    let f64_at = |at: usize| bytemuck::pod_read_unaligned::<f64>(&bytes[8 * at..][..8]);
    let at = leading(number, index);
    match number {
        Number::F32 => f32_at(at).into(),
        Number::F32x2 => (f32_at(at) + f32_at(at + 4)).into(),
        Number::F64 => f64_at(at).into(),
        Number::F64x2 => DoubleDouble { hi: f64_at(at), lo: f64_at(at + 4) },
    }
}

pub fn two_f32(value: DoubleDouble) -> [f32; 2] {
    let hi = value.hi as f32;
    [hi, (value.hi - f64::from(hi) + value.lo) as f32]
}

pub fn two_f64(value: DoubleDouble) -> [f64; 2] {
    [value.hi, value.lo]
}

/// Appends one number that is not part of a quad, with a pair's floats side by side.
#[inline(always)]
pub fn push_alone(bytes: &mut Vec<u8>, number: Number, value: DoubleDouble) {
    match number {
        Number::F32 => bytes.extend_from_slice(&(value.hi as f32).to_le_bytes()),
        Number::F32x2 => bytes.extend_from_slice(bytemuck::bytes_of(&two_f32(value))),
        Number::F64 => bytes.extend_from_slice(&value.hi.to_le_bytes()),
        Number::F64x2 => bytes.extend_from_slice(bytemuck::bytes_of(&two_f64(value))),
    }
}

/// Value `index` of an array of such numbers.
pub fn get_alone(bytes: &[u8], number: Number, index: usize) -> DoubleDouble {
    let float = |at: usize| get(bytes, if number.uses_f64() { Number::F64 } else { Number::F32 }, at).hi;
    if number.is_paired() {
        DoubleDouble::from_sum(float(2 * index), float(2 * index + 1))
    } else {
        float(index).into()
    }
}

/// The position of entry (i, j) among the values of the packed blocks, in device slots.
pub fn position(blocks: usize, i: usize, j: usize) -> usize {
    4 * (i % 4 * blocks + triangle(j / 4) + i / 4) + j % 4
}

/// The entry of packed blocks for two host slots, i ≤ j.
pub fn entry(bytes: &[u8], number: Number, columns: usize, i: usize, j: usize) -> DoubleDouble {
    get(bytes, number, position(triangle(side(columns)), device_slot(i), device_slot(j)))
}

pub fn encode_symmetric(matrix: &Symmetric, number: Number) -> Vec<u8> {
    let blocks = triangle(side(matrix.order - X));
    let mut bytes = vec![0; 4 * blocks * number.quad_bytes()];
    for i in 0..matrix.order {
        // A diagonal block holds both of its triangles.
        for j in (i.saturating_sub(3)..matrix.order).filter(|&j| device_slot(j) / 4 >= device_slot(i) / 4) {
            put(&mut bytes, number, position(blocks, device_slot(i), device_slot(j)), matrix.get(i, j));
        }
    }
    bytes
}

pub fn decode_symmetric(bytes: &[u8], number: Number, columns: usize) -> Symmetric {
    let order = X + columns;
    let mut matrix = Symmetric::unspecified(order, number == Number::F64x2);
    if number == Number::F64 {
        let quads: &[[f64; 4]] = bytemuck::cast_slice(bytes);
        copy_whole_blocks(&mut matrix, |matrix, place, quad| matrix.hi[place..][..4].copy_from_slice(&quads[quad]));
    } else {
        copy_whole_blocks(&mut matrix, |matrix, place, quad| {
            (0..4).for_each(|lane| matrix.set_at(place + lane, get(bytes, number, 4 * quad + lane)));
        });
    }
    // What is left: the rows of 1 and y, the diagonal blocks, and a last block column that is not whole.
    for i in 0..order {
        let near = if i < X { order } else { order.min(i + 4) };
        for j in (i..near).chain(near.max(order - columns % 4)..order) {
            matrix.set(i, j, entry(bytes, number, columns, i, j));
        }
    }
    matrix
}

/// Calls `copy` with the host's and the device's place of each quad in X's whole blocks above
/// the diagonal. They come in the device's order, since a large matrix does not fit the cache.
fn copy_whole_blocks(matrix: &mut Symmetric, copy: impl Fn(&mut Symmetric, usize, usize)) {
    let columns = matrix.order - X;
    for plane in 0..4 {
        let starts: Vec<usize> = (X + plane..matrix.order).step_by(4).map(|i| matrix.row(i).start - i).collect();
        for across in 0..columns / 4 {
            let first = position(triangle(side(columns)), 4 + plane, 4 + 4 * across) / 4;
            for (down, start) in starts[..across].iter().enumerate() {
                copy(matrix, start + X + 4 * across, first + down);
            }
        }
    }
}
