//! Converts between host values and the quads and blocks of templates/lib.

use crate::kernel::Number;
use crate::moments::{Symmetric, Wide, X};

/// Bytes in one quad.
pub fn quad_bytes(number: Number) -> usize {
    match number {
        Number::F32 => 16,
        Number::F32x2 | Number::F64 => 32,
        Number::F64x2 => 64,
    }
}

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
pub fn encode(number: Number, quads: usize, value: impl Fn(usize) -> Wide) -> Vec<u8> {
    let mut bytes = vec![0; quads * quad_bytes(number)];
    for index in 0..4 * quads {
        put(&mut bytes, number, index, value(index));
    }
    bytes
}

/// Where a value's leading float is, counted in floats. A pair's second is four further on.
fn leading(number: Number, index: usize) -> usize {
    if number.is_paired() { index / 4 * 8 + index % 4 } else { index }
}

fn put(bytes: &mut [u8], number: Number, index: usize, value: Wide) {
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
pub fn get(bytes: &[u8], number: Number, index: usize) -> Wide {
    let f32_at = |at: usize| f64::from(bytemuck::pod_read_unaligned::<f32>(&bytes[4 * at..][..4]));
    let f64_at = |at: usize| bytemuck::pod_read_unaligned::<f64>(&bytes[8 * at..][..8]);
    let at = leading(number, index);
    match number {
        Number::F32 => f32_at(at).into(),
        Number::F32x2 => (f32_at(at) + f32_at(at + 4)).into(),
        Number::F64 => f64_at(at).into(),
        Number::F64x2 => Wide { hi: f64_at(at), lo: f64_at(at + 4) },
    }
}

/// The position of entry (i, j) among the values of the packed blocks, in device slots.
fn position(blocks: usize, i: usize, j: usize) -> usize {
    4 * (i % 4 * blocks + triangle(j / 4) + i / 4) + j % 4
}

pub fn decode_symmetric(bytes: &[u8], number: Number, columns: usize) -> Symmetric {
    let (order, blocks) = (X + columns, triangle(side(columns)));
    let mut matrix = Symmetric::zeros(order, number == Number::F64x2);
    for i in 0..order {
        let row = matrix.row(i);
        let value = |j| get(bytes, number, position(blocks, device_slot(i), device_slot(j)));
        for (j, entry) in (i..).zip(&mut matrix.hi[row.clone()]) {
            *entry = value(j).hi;
        }
        for (j, entry) in (i..).zip(matrix.lo.get_mut(row).unwrap_or_default()) {
            *entry = value(j).lo;
        }
    }
    matrix
}

pub fn encode_symmetric(matrix: &Symmetric, number: Number) -> Vec<u8> {
    let blocks = triangle(side(matrix.order - X));
    let mut bytes = vec![0; 4 * blocks * quad_bytes(number)];
    for i in 0..matrix.order {
        // A diagonal block holds both of its triangles.
        for j in (i.saturating_sub(3)..matrix.order).filter(|&j| device_slot(j) / 4 >= device_slot(i) / 4) {
            put(&mut bytes, number, position(blocks, device_slot(i), device_slot(j)), matrix.get(i, j));
        }
    }
    bytes
}
