//! Bits, with what is known about how far they can be relied on.

/// Up to 64 bits. `bits` always holds a possible value, so execution can go on whatever the masks say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word {
    pub bits: u64,
    /// The bits that are garbage: never written, or left unspecified by the ISA. In IR, `undef`.
    pub undefined: u64,
    /// The bits that differ among several right results: of an approximation, a NaN's payload, a zero's sign.
    pub uncertain: u64,
}

/// One byte of memory, with the same masks as a [`Word`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Byte {
    pub bits: u8,
    pub undefined: u8,
    pub uncertain: u8,
}

/// The lowest `width` bits, for a width of 1 to 64.
#[inline]
pub const fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// SplitMix64's finaliser, over two values. Seeded runs must repeat on every platform and Rust version.
#[inline]
pub const fn mix(a: u64, b: u64) -> u64 {
    let x = (a ^ b.wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_add(0x632b_e59b_d9b4_e019);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl Word {
    #[inline]
    pub const fn exact(bits: u64) -> Self {
        Self { bits, undefined: 0, uncertain: 0 }
    }

    /// Garbage that depends on `salt`, and is unlikely to be the right answer by chance.
    pub const fn garbage(salt: u64) -> Self {
        Self { bits: mix(0x6a72_6261, salt), undefined: u64::MAX, uncertain: 0 }
    }

    #[inline]
    pub const fn is_exact(self) -> bool {
        self.undefined | self.uncertain == 0
    }

    /// Moves the bits and both masks alike, as a shift or a truncation does.
    #[inline]
    pub fn map(self, f: impl Fn(u64) -> u64) -> Self {
        Self { bits: f(self.bits), undefined: f(self.undefined), uncertain: f(self.uncertain) }
    }

    pub fn truncated(self, width: u32) -> Self {
        self.map(|bits| bits & mask(width))
    }

    /// Adds the lowest `width` bits of `part` at a place where this word has zeros.
    pub fn with(self, part: Self, place: u32, width: u32) -> Self {
        let Self { bits, undefined, uncertain } = part.map(|bits| (bits & mask(width)) << place);
        Self { bits: self.bits | bits, undefined: self.undefined | undefined, uncertain: self.uncertain | uncertain }
    }

    /// The bits that are undefined or uncertain.
    #[inline]
    pub const fn unknown(self) -> u64 {
        self.undefined | self.uncertain
    }

    /// Marks every bit as undefined or uncertain if any bit of an input is.
    pub fn depending_on(self, inputs: &[Self]) -> Self {
        let spread = |bits: u64| if bits == 0 { 0 } else { u64::MAX };
        inputs.iter().fold(self, |word, input| Self {
            bits: word.bits,
            undefined: word.undefined | spread(input.undefined),
            uncertain: word.uncertain | spread(input.uncertain),
        })
    }

    /// Builds a word from at most eight little-endian bytes.
    #[inline]
    pub fn from_bytes(bytes: &[Byte]) -> Self {
        bytes.iter().rev().fold(Self::default(), |word, byte| Self {
            bits: word.bits << 8 | u64::from(byte.bits),
            undefined: word.undefined << 8 | u64::from(byte.undefined),
            uncertain: word.uncertain << 8 | u64::from(byte.uncertain),
        })
    }

    /// Fills at most eight bytes, little-endian.
    #[inline]
    pub fn to_bytes(self, bytes: &mut [Byte]) {
        bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte = self.byte(index));
    }

    #[inline]
    pub fn byte(self, index: usize) -> Byte {
        let Self { bits, undefined, uncertain } = self.map(|bits| bits >> (8 * index));
        Byte { bits: bits as u8, undefined: undefined as u8, uncertain: uncertain as u8 }
    }
}

impl Byte {
    #[inline]
    pub const fn exact(bits: u8) -> Self {
        Self { bits, undefined: 0, uncertain: 0 }
    }

    pub fn garbage(salt: u64) -> Self {
        Word::garbage(salt).byte(0)
    }
}
