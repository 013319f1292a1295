//! Text of bounded length.

/// Ends a text that was too long to keep whole.
pub const CUT_MARK: &str = "…";

/// A name of at most 47 bytes, in an error or a frame. A longer one ends in [`CUT_MARK`].
pub type Label = heapless::String<47, u8>;

/// Keeps as much of `text` as fits, and marks a cut.
pub(crate) fn bounded<const N: usize>(text: &str) -> heapless::String<N, u8> {
    let fits = text.len() <= N;
    let room = if fits {
        N
    } else {
        N.saturating_sub(CUT_MARK.len())
    };
    let mut kept = heapless::String::new();
    let start = text.get(..text.floor_char_boundary(room));
    let _ = kept.push_str(start.unwrap_or_default());
    if !fits {
        // Room for the mark was set aside above.
        let _ = kept.push_str(CUT_MARK);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::bounded;

    #[test]
    fn text_that_fits_is_kept_whole() {
        assert_eq!(bounded::<6>("abcdef"), "abcdef");
        assert_eq!(bounded::<6>(""), "");
    }

    #[test]
    fn a_cut_is_marked_and_falls_between_characters() {
        assert_eq!(bounded::<6>("abcdefg"), "abc…");
        assert_eq!(bounded::<6>("ééééé"), "é…");
    }
}
