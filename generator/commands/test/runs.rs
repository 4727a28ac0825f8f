//! Shortens the long, regular runs in a snapshot's text, such as the loads and stores of 128 registers. Nothing is lost.
//!
//! A run's items differ only in their numbers, each of which grows by a fixed step. Its first two items and its last are
//! kept: `%r1, %r2, /* 125 more */, %r128`.

use itertools::Itertools;

/// A shorter run is as easy to read in full.
const SHORTEST_RUN: usize = 12;
/// This bounds the text that a damaged file can expand to.
const LONGEST_RUN: usize = 1024;

const LINES: &str = "\n";
const OPERANDS: &str = ", ";

/// An item as its decimal numbers, and the texts before, between and after them.
#[derive(PartialEq)]
struct Item<'a> {
    texts: Vec<&'a str>,
    numbers: Vec<i64>,
}

impl<'a> Item<'a> {
    fn new(text: &'a str) -> Self {
        let (mut item, mut taken, mut start) = (Self { texts: Vec::new(), numbers: Vec::new() }, 0, 0);
        for piece in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let end = start + piece.len();
            // Leading zeros would not come back.
            if let [b'0'] | [b'1'..=b'9', ..] = piece
                && let Ok(number) = text[start..end].parse::<u32>()
            {
                item.texts.push(&text[taken..start]);
                item.numbers.push(number.into());
                taken = end;
            }
            start = end;
        }
        item.texts.push(&text[taken..]);
        item
    }

    /// The item at `index` in the run that starts with this one and `second`.
    fn in_run(&self, second: &Self, index: usize) -> Self {
        let numbers = self.numbers.iter().zip(&second.numbers).map(|(a, b)| a + (b - a) * index as i64);
        Self { texts: self.texts.clone(), numbers: numbers.collect() }
    }

    fn text(&self) -> String {
        self.texts.iter().map(|text| (*text).to_owned()).interleave(self.numbers.iter().map(i64::to_string)).collect()
    }
}

pub fn fold(text: &str) -> String {
    fold_items(&text.split(LINES).map(|line| fold_items(line, OPERANDS)).join(LINES), LINES)
}

pub fn unfold(text: &str) -> String {
    unfold_items(text, LINES).split(LINES).map(|line| unfold_items(line, OPERANDS)).join(LINES)
}

fn fold_items(text: &str, separator: &str) -> String {
    let texts = Vec::from_iter(text.split(separator));
    if texts.len() < SHORTEST_RUN {
        return text.to_owned();
    }
    let items = Vec::from_iter(texts.iter().map(|text| Item::new(text)));
    let (mut kept, mut start) = (Vec::new(), 0);
    while start < items.len() {
        let rest = &items[start..items.len().min(start + LONGEST_RUN)];
        let continues = |(index, item): &(usize, &Item)| *index == 0 || **item == rest[0].in_run(&rest[1], *index);
        let length = rest.iter().enumerate().take_while(continues).count();
        if length < SHORTEST_RUN {
            kept.push(texts[start].to_owned());
            start += 1;
            continue;
        }
        let indent = texts[start].strip_suffix(texts[start].trim_start()).unwrap_or_default();
        let gap = format!("{indent}/* {} more */", length - 3);
        kept.extend([texts[start], texts[start + 1], &gap, texts[start + length - 1]].map(str::to_owned));
        start += length;
    }
    kept.join(separator)
}

fn unfold_items(text: &str, separator: &str) -> String {
    let mut texts: Vec<String> = Vec::new();
    for text in text.split(separator) {
        let count = text.trim_start().strip_prefix("/* ").and_then(|rest| rest.strip_suffix(" more */")?.parse().ok());
        match (count, &texts[..]) {
            (Some(count @ ..LONGEST_RUN), [.., first, second]) => {
                let (first, second) = (Item::new(first), Item::new(second));
                let omitted = Vec::from_iter((2..2 + count).map(|index| first.in_run(&second, index).text()));
                texts.extend(omitted);
            }
            _ => texts.push(text.to_owned()),
        }
    }
    texts.join(separator)
}

#[cfg(test)]
mod tests {
    use super::{fold, unfold};
    use itertools::Itertools;

    #[test]
    fn a_regular_run_keeps_its_ends() {
        let stores = (0..64).map(|index| format!("    st.b32 [%rd1+{}], %r{};\n", 8 * index, 70 - index)).join("");
        let text = format!("    op {{{}}};\n{stores}", (1..=64).map(|index| format!("%r{index}")).join(", "));
        let folded = "    op {%r1, %r2, %r3, /* 59 more */, %r63, %r64};\n    st.b32 [%rd1+0], %r70;\n    \
                      st.b32 [%rd1+8], %r69;\n    /* 61 more */\n    st.b32 [%rd1+504], %r7;\n";
        assert_eq!(fold(&text), folded);
        assert_eq!(unfold(folded), text);
    }

    #[test]
    fn every_irregularity_comes_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let separator = ["\n", ", "][rng.usize(..2)];
            let item = |index: usize| match rng.usize(..120) {
                0 => format!("%r{}", index + 1),
                1 => format!("%r0{index}"),
                2 => format!("%rd{index}"),
                3 => format!("é{index}9999999999\n%r{index}"),
                _ => format!("%r{index}"),
            };
            let text = (0..60).map(item).join(separator).repeat(13);
            assert_eq!(unfold(&fold(&text)), text);
        }
    }
}
