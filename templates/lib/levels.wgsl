// What a pass for absorbed effects takes for each row: a table's own row, or the sum of its levels' rows in two tables.
//
// A table has a row of whole quads for each level or each row of the data, with a lane for each column.

#import number::{PARTS, Quad, add, from_parts, mul_add, zeros}
#import prefix::NONE

struct Lookup {
    // Quads in a row of a table.
    quads: u32,
    // Entries in a row of `codes` and `values`, and how many of them are the main effect's.
    blocks: u32,
    main_blocks: u32,
    // The blocks to sum. With none, the term is the row of `other_table`.
    first: u32,
    end: u32,
    // Nonzero unless every value is 1.
    has_values: u32,
}

@group(0) @binding(1) var<uniform> lookup: Lookup;
@group(0) @binding(2) var<storage> codes: array<u32>;
// These two are in the arithmetic's own type, with a pair's floats side by side.
@group(0) @binding(3) var<storage> values: array<f#{REAL}>;
@group(0) @binding(4) var<storage> numbers: array<f#{REAL}>;
@group(0) @binding(5) var<storage> main_table: array<Quad>;
@group(0) @binding(6) var<storage> other_table: array<Quad>;

// In every lane.
fn value_at(row: u32, block: u32) -> Quad {
    let at = (row * lookup.blocks + block) * PARTS;
    return from_parts(vec4(values[at]), vec4(values[at + PARTS - 1u]));
}

// In every lane.
fn number_at(index: u32) -> Quad {
    return from_parts(vec4(numbers[index * PARTS]), vec4(numbers[index * PARTS + PARTS - 1u]));
}

// Whether the row is in no level, and so is not fitted.
fn is_unused(row: u32) -> bool {
    return lookup.first < lookup.end && codes[row * lookup.blocks] == NONE;
}

// The row must be used.
fn term(row: u32, quad: u32) -> Quad {
    if lookup.first == lookup.end {
        return other_table[row * lookup.quads + quad];
    }
    var total = zeros();
    for (var block = lookup.first; block < lookup.end; block++) {
        let at = codes[row * lookup.blocks + block] * lookup.quads + quad;
        var found: Quad;
        if block < lookup.main_blocks {
            found = main_table[at];
        } else {
            found = other_table[at];
        }
        if lookup.has_values != 0u {
            total = mul_add(total, found, value_at(row, block));
        } else {
            total = add(total, found);
        }
    }
    return total;
}
