//! End-to-end tests of the binary on real toolchains, one file for each behaviour.

mod support;

mod shim_cases;
