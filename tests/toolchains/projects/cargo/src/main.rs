//! Counts its arguments, in a second thread.
fn main() {
    let text = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    let count = std::thread::spawn(move || words::count(&text));
    println!("{} {}", count.join().unwrap(), env!("UNIT"));
}

#[test]
fn spaces_are_not_words() {
    assert_eq!(words::count(" a  b "), 2);
}
