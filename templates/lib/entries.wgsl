// The entries of a chunk of sparse rows, standardised and weighted by the host. Each row ends with the ones and y.

#import number::{PARTS, Quad, from_parts}

// The column in the low half, and in the high half how many entries follow in the row.
@group(0) @binding(1) var<storage> words: array<u32>;
// In the arithmetic's own type, with a pair's floats side by side.
@group(0) @binding(2) var<storage, read_write> values: array<f#{REAL}>;

fn column_at(entry: u32) -> u32 {
    return words[entry] & 0xffffu;
}

fn last_in_row(entry: u32) -> u32 {
    return entry + (words[entry] >> 16u);
}

// In every lane. The compiler drops the lanes that nothing reads.
fn value_at(entry: u32) -> Quad {
    return from_parts(vec4(values[entry * PARTS]), vec4(values[entry * PARTS + PARTS - 1u]));
}

// Where the number for two columns is in a triangle.
fn pair_index(a: u32, b: u32) -> u32 {
    return max(a, b) * (max(a, b) + 1u) / 2u + min(a, b);
}
