fn main() {
    // The session's threads outlive every call, so `dlclose` must not unmap their code.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete,-soname,libnvptx.so");
    println!("cargo::rerun-if-changed=build.rs");
}
