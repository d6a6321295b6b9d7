//! Gives the program the name of its unit.
fn main() {
    println!("cargo:rustc-env=UNIT=words");
}
