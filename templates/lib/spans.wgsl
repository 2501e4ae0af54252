// Groups of consecutive rows, each summed in runs. src/backend/gpu/groups/limits.rs has the same counts.

const RUN = 1024u;
// Invocations that take a run's rows in turn.
const TURNS = 4u;

// Run g is the first of group g. All the further runs come after those.
struct Span {
    first: u32,
    rows: u32,
    // The number of its second run.
    further: u32,
    // Its number among all of the caller's groups.
    place: u32,
}

@group(0) @binding(10) var<storage> spans: array<Span>;

// The longest chain of additions in one of the group's partial sums.
fn chain(span: Span) -> f32 {
    return f32((min(span.rows, RUN) + TURNS - 1u) / TURNS + 2u);
}

// Where one of the group's runs starts and ends.
fn rows_of_run(span: Span, run: u32, groups: u32) -> vec2<u32> {
    let start = span.first + select(0u, (run - span.further + 1u) * RUN, run >= groups);
    return vec2(start, min(start + RUN, span.first + span.rows));
}
