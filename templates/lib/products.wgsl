// The products of a row of A·B, numbered across A's entries. src/backend/gpu/sparse/spgemm.rs describes the buffers.

@group(0) @binding(1) var<storage> plan: array<u32>;
@group(0) @binding(2) var<storage> offsets: array<u32>;
@group(0) @binding(3) var<storage> sources: array<u32>;
@group(0) @binding(5) var<storage> b_indices: array<u32>;

// The entries of A and of B that make the row's product number `index`. `base` is the offset of the row's first.
fn factors_of(entries: vec2<u32>, base: u32, index: u32) -> vec2<u32> {
    var within = entries;
    while within.y - within.x > 1u {
        let middle = (within.x + within.y) / 2u;
        within = select(vec2(within.x, middle), vec2(middle, within.y), offsets[middle] - base <= index);
    }
    return vec2(within.x, sources[within.x] + (index - (offsets[within.x] - base)));
}
