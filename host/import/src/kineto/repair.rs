//! Repairs the faults that Kineto's own writer is known for: a bare `inf` or `nan`, and names that
//! were written with no escaping.

pub(super) enum Repair {
    Done {
        /// The value, repaired as far as it can be.
        text: Vec<u8>,
        /// The bytes that it took in the input.
        length: usize,
        /// Whether the faults could also be damage to the file.
        is_guess: bool,
    },
    /// The value goes on past the end of the input.
    Incomplete,
    Unrepairable,
}

/// Repairs the value at the start of `input`.
pub(super) fn repair(input: &[u8]) -> Repair {
    let mut repairer = Repairer {
        rest: input,
        text: Vec::new(),
        is_guess: false,
    };
    if let Err(outcome) = repairer.value() {
        return outcome;
    }
    Repair::Done {
        length: input.len() - repairer.rest.len(),
        is_guess: repairer.is_guess || str::from_utf8(&repairer.text).is_err(),
        text: String::from_utf8_lossy(&repairer.text).into_owned().into(),
    }
}

struct Repairer<'a> {
    rest: &'a [u8],
    text: Vec<u8>,
    is_guess: bool,
}

impl Repairer<'_> {
    fn next(&mut self) -> Result<u8, Repair> {
        self.rest
            .split_off_first()
            .copied()
            .ok_or(Repair::Incomplete)
    }

    fn value(&mut self) -> Result<(), Repair> {
        let mut open = Vec::new();
        loop {
            let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            let word_length = self
                .rest
                .iter()
                .position(|byte| !is_word(byte))
                .ok_or(Repair::Incomplete)?;
            if word_length > 0 {
                let word;
                (word, self.rest) = self.rest.split_at(word_length);
                let unsigned = word.strip_prefix(b"-").unwrap_or(word).to_ascii_lowercase();
                let is_not_finite = matches!(&unsigned[..], b"inf" | b"infinity" | b"nan");
                self.text.extend(if is_not_finite { b"null" } else { word });
            } else {
                let byte = self.next()?;
                self.text.push(byte);
                match byte {
                    b'"' => self.string(open.last() == Some(&b'['))?,
                    b'[' | b'{' => open.push(byte),
                    b']' | b'}' => _ = open.pop(),
                    _ => {}
                }
            }
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    /// Copies the rest of a string, and its closing quote.
    fn string(&mut self, in_array: bool) -> Result<(), Repair> {
        loop {
            match self.next()? {
                b'\n' => return Err(Repair::Unrepairable),
                b'"' if self.ends_string(in_array)? => {
                    self.text.push(b'"');
                    return Ok(());
                }
                b'\\' if self.starts_escape()? => {
                    let escaped = self.next()?;
                    self.text.extend([b'\\', escaped]);
                }
                // A Windows path. Doubling its backslash moves no boundary, so it is no guess.
                b'\\' => self.text.extend(br"\\"),
                byte @ (b'"' | ..b' ') => {
                    self.text.extend(format!("\\u{byte:04x}").bytes());
                    self.is_guess = true;
                }
                byte => self.text.push(byte),
            }
        }
    }

    /// Whether what follows a quote is what follows a string.
    fn ends_string(&self, in_array: bool) -> Result<bool, Repair> {
        let mut ahead = self.rest.iter().filter(|byte| !byte.is_ascii_whitespace());
        let mut next = || ahead.next().ok_or(Repair::Incomplete);
        Ok(match next()? {
            b':' | b'}' => !in_array,
            b']' => in_array,
            b',' => in_array || *next()? == b'"',
            _ => false,
        })
    }

    fn starts_escape(&self) -> Result<bool, Repair> {
        Ok(match self.rest.first().ok_or(Repair::Incomplete)? {
            b'u' => self.rest[1..].iter().take(4).all(u8::is_ascii_hexdigit),
            letter => br#""\/bfnrt"#.contains(letter),
        })
    }
}
