//! The dashboard and the migrations are embedded by macros, which cannot tell Cargo what they read.

fn main() {
    println!("cargo::rerun-if-changed=src/dashboard");
    println!("cargo::rerun-if-changed=migrations");
}
