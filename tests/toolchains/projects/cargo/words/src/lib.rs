/// Returns the number of words in `text`.
pub fn count(text: &str) -> usize {
    text.split_whitespace().count()
}
