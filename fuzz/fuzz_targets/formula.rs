#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| olsgpu_fuzz::formula(input));
