// Counting within and across workgroups, for the sparse products and the groups.

// No index has this value.
const NONE = 0xffffffffu;

// For up to this many invocations.
var<workgroup> running: array<u32, 256>;

// The workgroup's number in a dispatch that is folded into two dimensions. The last few may be past the work.
fn task_of(group: vec3<u32>, grid: vec3<u32>) -> u32 {
    return group.y * grid.x + group.x;
}

// a + b, which wraps round or else stops at NONE.
fn plus(a: u32, b: u32, saturates: bool) -> u32 {
    return select(a + b, NONE, saturates && a + b < a);
}

// The sum of `count` over the invocations before this one, and over all `size` of them. All must call it, once.
fn prefix(id: u32, size: u32, count: u32, saturates: bool) -> vec2<u32> {
    var sum = count;
    for (var gap = 1u; gap < size; gap *= 2u) {
        running[id] = sum;
        workgroupBarrier();
        if id >= gap {
            sum = plus(sum, running[id - gap], saturates);
        }
        workgroupBarrier();
    }
    running[id] = sum;
    workgroupBarrier();
    return vec2(select(0u, running[max(id, 1u) - 1u], id > 0u), running[size - 1u]);
}
