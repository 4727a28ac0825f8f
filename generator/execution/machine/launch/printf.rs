//! Formats text as CUDA's `printf` does, which follows C's.

use crate::execution::machine::thread::Stop;

/// The limit on a field's width and precision.
const WIDEST: usize = 4096;

/// The arguments that follow the format.
pub trait Arguments {
    /// Reads the next argument, which has this many bytes and is aligned to them.
    fn next(&mut self, size: usize) -> Result<u64, Stop>;

    /// Reads the string at an address, up to its zero or to the limit.
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Stop>;
}

/// What stands between a `%` and its conversion.
struct Field<'a> {
    flags: &'a [u8],
    /// A negative width comes from `*`, and pads on the right.
    width: i32,
    precision: Option<usize>,
    /// The width of an integer, in bits.
    bits: u32,
}

fn take<'a>(text: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| among.contains(byte)).count());
    taken
}

/// Reads a width or a precision, which `*` takes from the arguments.
fn size(text: &mut &[u8], arguments: &mut dyn Arguments) -> Result<i32, Stop> {
    let size = match take(text, b"*") {
        [] => {
            take(text, b"0123456789").iter().fold(0, |size, digit| (10 * size + i32::from(digit - b'0')).min(1 << 20))
        }
        _ => arguments.next(4)? as i32,
    };
    Ok(size.clamp(-(WIDEST as i32), WIDEST as i32))
}

/// Returns the text, and the number of values that it converted.
pub fn format(mut format: &[u8], arguments: &mut dyn Arguments) -> Result<(Vec<u8>, u64), Stop> {
    let (mut text, mut converted) = (Vec::new(), 0);
    while let Some(start) = format.iter().position(|byte| *byte == b'%') {
        text.extend(&format[..start]);
        let whole = &format[start..];
        format = &whole[1..];
        let (flags, width) = (take(&mut format, b"-+ #0"), size(&mut format, arguments)?);
        let precision = if take(&mut format, b".").is_empty() { -1 } else { size(&mut format, arguments)? };
        let bits = match take(&mut format, b"hlzjt") {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        let field = Field { flags, width, precision: precision.try_into().ok(), bits };
        match format.split_off_first().copied() {
            Some(b'%') => text.push(b'%'),
            Some(conversion) if b"csdiuoxXpfFeEgGaA".contains(&conversion) => {
                text.extend(field.convert(conversion, arguments)?);
                converted += 1;
            }
            _ => text.extend(&whole[..whole.len() - format.len()]),
        }
    }
    text.extend(format);
    Ok((text, converted))
}

impl Field<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.has(b'+'), self.has(b' ')) {
            (true, _, _) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }

    /// Zeros go between the prefix and the body, and spaces go around both.
    fn padded(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (prefix, missing) =
            (prefix.as_bytes(), (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len()));
        if self.has(b'-') || self.width < 0 {
            [prefix, body, &vec![b' '; missing]].concat()
        } else if self.has(b'0') && takes_zeros {
            [prefix, &vec![b'0'; missing], body].concat()
        } else {
            [&vec![b' '; missing], prefix, body].concat()
        }
    }

    fn convert(&self, conversion: u8, arguments: &mut dyn Arguments) -> Result<Vec<u8>, Stop> {
        let mut text = match conversion.to_ascii_lowercase() {
            b'c' => self.padded("", &[arguments.next(4)? as u8], false),
            b's' => match arguments.next(8)? {
                0 => self.padded("", b"(null)", false),
                address => self.padded("", &arguments.string(address, self.precision.unwrap_or(usize::MAX))?, false),
            },
            b'p' => match arguments.next(8)? {
                0 => self.padded("", b"(nil)", false),
                address => self.padded("0x", format!("{address:x}").as_bytes(), true),
            },
            style @ (b'f' | b'e' | b'g' | b'a') => self.float(style, f64::from_bits(arguments.next(8)?)),
            style => self.integer(style, arguments.next(self.bits.max(32) as usize / 8)?),
        };
        if conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Ok(text)
    }

    fn integer(&self, style: u8, bits: u64) -> Vec<u8> {
        let unused = 64 - self.bits;
        let (unsigned, signed) = (bits << unused >> unused, (bits << unused) as i64 >> unused);
        let (prefix, digits) = match style {
            b'u' => ("", unsigned.to_string()),
            b'o' if self.has(b'#') && unsigned != 0 => ("", format!("0{unsigned:o}")),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (if self.has(b'#') && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let digits = if unsigned == 0 { "" } else { &digits };
        self.padded(prefix, format!("{digits:0>0$}", self.precision.unwrap_or(1)).as_bytes(), self.precision.is_none())
    }

    fn float(&self, style: u8, value: f64) -> Vec<u8> {
        let (sign, value, precision) = (self.sign(value.is_sign_negative()), value.abs(), self.precision.unwrap_or(6));
        if !value.is_finite() {
            return self.padded(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let fixed = |precision: usize| (format!("{value:.precision$}"), String::new());
        let parts = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
            (digits.to_owned(), exponent.parse::<i32>().expect("an exponent is an integer"))
        };
        let scientific = |(digits, exponent): (String, i32)| (digits, format!("e{exponent:+03}"));
        let (mut digits, exponent) = match style {
            b'f' => fixed(precision),
            b'e' => scientific(parts(precision)),
            b'a' => hexadecimal(value, self.precision),
            _ => match (precision.max(1) - 1, parts(precision.max(1) - 1)) {
                (last, (_, exponent)) if (-4..=last as i32).contains(&exponent) => {
                    fixed((last as i32 - exponent) as usize)
                }
                (_, parts) => scientific(parts),
            },
        };
        let drops_zeros = style == b'g' && !self.has(b'#') || style == b'a' && self.precision.is_none();
        if drops_zeros && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        self.padded(&[sign, if style == b'a' { "0x" } else { "" }].concat(), (digits + &exponent).as_bytes(), true)
    }
}

/// The digits and the exponent of `%a`, for a finite value that is not negative.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let wanted = precision.unwrap_or(FRACTION_DIGITS);
    let kept = wanted.min(FRACTION_DIGITS);
    let significand = (u64::from(biased != 0) << 52 | fraction) as f64;
    let rounded = (significand / (1u64 << (4 * (FRACTION_DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:00$x}", kept + 1) + &"0".repeat(wanted - kept);
    if wanted > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the same argument each time.
    struct Repeated(u64);

    impl Arguments for Repeated {
        fn next(&mut self, _: usize) -> Result<u64, Stop> {
            Ok(self.0)
        }

        fn string(&mut self, _: u64, _: usize) -> Result<Vec<u8>, Stop> {
            unreachable!("no format here has a string")
        }
    }

    fn printed(text: &str, bits: u64) -> String {
        String::from_utf8(format(text.as_bytes(), &mut Repeated(bits)).unwrap().0).unwrap()
    }

    // The expected texts are glibc's.
    #[test]
    fn integers_are_written_as_in_c() {
        let format = "%d|%u|%hhx|%#lX|%05d|%-4d|%.3d|%#o|%%|%q";
        assert_eq!(
            printed(format, -2i64 as u64),
            "-2|4294967294|fe|0XFFFFFFFFFFFFFFFE|-0002|-2  |-002|037777777776|%|%q"
        );
        assert_eq!(printed("%+d|%.0d|%#x|%p|%3u", 0), "+0||0|(nil)|  0");
        assert_eq!(printed("%*d|%", 3), "  3|%");
    }

    #[test]
    fn floats_are_written_as_in_c() {
        let format = "%f|%.0f|%e|%g|%#.2G|%+08.2f|%a|%.1a";
        for (value, text) in [
            (2.5, "2.500000|2|2.500000e+00|2.5|2.5|+0002.50|0x1.4p+1|0x1.4p+1"),
            (0.0, "0.000000|0|0.000000e+00|0|0.0|+0000.00|0x0p+0|0x0.0p+0"),
            (
                -1234567.0,
                "-1234567.000000|-1234567|-1.234567e+06|-1.23457e+06|-1.2E+06|-1234567.00|-0x1.2d687p+20|-0x1.3p+20",
            ),
            (f64::INFINITY, "inf|inf|inf|inf|INF|    +inf|inf|inf"),
        ] {
            assert_eq!(printed(format, value.to_bits()), text);
        }
    }
}
