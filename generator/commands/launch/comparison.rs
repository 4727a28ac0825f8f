//! Compares a buffer with what it should hold.

use crate::api::{Buffer, Number};
use crate::base::error::{Error, Result};
use itertools::Itertools;

/// The number of differing elements that a message shows.
const SHOWN: usize = 3;

/// A float may be `absolute + relative * |wanted|` away from the wanted one, as for NumPy's `allclose`.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    /// Returns `None` if neither part is given.
    pub fn new(relative: Option<f64>, absolute: Option<f64>) -> Result<Option<Self>> {
        if let Some(wrong) = relative.iter().chain(&absolute).find(|part| !(0.0..f64::INFINITY).contains(*part)) {
            return Err(Error::new(format!("a tolerance is a finite number that is not negative, unlike {wrong}")));
        }
        let tolerance = Self { relative: relative.unwrap_or(0.0), absolute: absolute.unwrap_or(0.0) };
        Ok(relative.or(absolute).is_some().then_some(tolerance))
    }

    /// Integers must be equal. A NaN matches any NaN, and an infinity only itself.
    fn admits(self, found: Number, wanted: Number) -> bool {
        match (found, wanted) {
            (Number::Float(found), Number::Float(wanted)) if found.is_finite() && wanted.is_finite() => {
                (found - wanted).abs() <= self.absolute + self.relative * wanted.abs()
            }
            _ => found == wanted || found.to_float().is_nan() && wanted.to_float().is_nan(),
        }
    }
}

/// Writes an element's place as an index for each dimension, such as `[2,5]`.
pub fn place(buffer: &Buffer, mut index: usize) -> String {
    let mut indices = Vec::new();
    for length in buffer.shape().iter().rev() {
        indices.push(index % length);
        index /= length;
    }
    format!("[{}]", indices.iter().rev().join(","))
}

/// Describes the elements that differ, among those for which `is_compared` holds. Returns `None` if none does.
pub fn differences(
    name: &str,
    found: &Buffer,
    wanted: &Buffer,
    tolerance: Option<Tolerance>,
    is_compared: impl Fn(usize) -> bool,
) -> Option<String> {
    let pairs = found.numbers().zip(wanted.numbers()).enumerate();
    let mut differing =
        pairs.filter(|(index, (a, b))| !tolerance.unwrap_or_default().admits(*a, *b) && is_compared(*index));
    let first = differing.by_ref().take(SHOWN).collect_vec();
    let distances = first.iter().copied().chain(differing).map(|(_, (a, b))| (a.to_float() - b.to_float()).abs());
    let (count, largest) = distances.fold((0, 0f64), |(count, largest), distance| (count + 1, largest.max(distance)));
    let lines = first.iter().map(|(index, (a, b))| format!("\n  {name}{} is {a}, not {b}", place(found, *index)));
    let extent =
        if found.element().is_float() && largest > 0.0 { format!(", by up to {largest:.2e}") } else { String::new() };
    (count > 0).then(|| format!("in {count} of {} elements{extent}{}", found.numbers().len(), String::from_iter(lines)))
}

#[test]
fn a_tolerance_covers_only_finite_floats() {
    let tolerance = Tolerance::new(Some(0.1), Some(1.0)).unwrap().unwrap();
    let admits = |found, wanted| tolerance.admits(Number::Float(found), Number::Float(wanted));
    assert!(admits(111.0, 100.0) && admits(f64::NAN, -f64::NAN) && admits(f64::INFINITY, f64::INFINITY));
    assert!(!admits(111.5, 100.0) && !admits(f64::NAN, 1.0) && !admits(1.0, f64::NAN) && !admits(1.0, f64::INFINITY));
    assert!(!tolerance.admits(Number::Integer(100), Number::Integer(101)));
    assert!(Tolerance::new(Some(f64::NAN), None).is_err());
}
