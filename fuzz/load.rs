//! Fuzzes the model loader past its checksum. `docs/architecture.md` has the command.
#![no_main]

#[path = "../tests/exercise/mod.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = kpca::KernelPCA::from_bytes(file);
    exercise::load_and_use(file);
});
