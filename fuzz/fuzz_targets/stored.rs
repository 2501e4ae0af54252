#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| olsgpu_fuzz::stored(input));
