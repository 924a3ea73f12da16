//! Arithmetic on numbers as their authors wrote them: 1.1 is eleven tenths, not the nearest double.

use num_bigint::BigUint;

/// Scales non-negative numbers by one power of ten, so that all become whole.
pub fn to_whole(numbers: impl IntoIterator<Item = f64>) -> Vec<BigUint> {
    let decimals: Vec<(u64, i32)> = numbers.into_iter().map(digits_and_exponent).collect();
    let lowest = decimals.iter().map(|&(_, exponent)| exponent).min().unwrap_or(0);
    let scale = |(digits, exponent): (u64, i32)| BigUint::from(10u8).pow(exponent.abs_diff(lowest)) * digits;
    decimals.into_iter().map(scale).collect()
}

/// The shortest decimal that reads back as `number`.
fn digits_and_exponent(number: f64) -> (u64, i32) {
    if number.fract() == 0.0 && number < 1e15 {
        return (number as u64, 0);
    }
    let text = format!("{number:e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat().parse().unwrap_or_default();
    (digits, exponent.parse::<i32>().unwrap_or_default() - fraction.len() as i32)
}

/// `count` × `weight`, with halves rounded up.
///
/// The product is first cut to 15 significant digits, as PHP 8.2's `round` does, so that
/// 100 × 0.145 is a half although its double lies just below one.
pub fn round_product(count: u32, weight: f64) -> u64 {
    let product = f64::from(count) * weight;
    if product.fract() == 0.0 {
        return product as u64;
    }
    format!("{product:.14e}").parse().unwrap_or(product).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_scale_exactly() {
        assert_eq!(to_whole([1.1, 1.0, 0.025, 0.0]), [1100u32, 1000, 25, 0].map(BigUint::from));
        assert_eq!(to_whole([1e20, 1.0])[0], BigUint::from(10u8).pow(20));
    }

    #[test]
    fn products_round_as_in_php() {
        let recorded = [(100, 0.145, 15), (3, 1.0 / 6.0, 1), (50, 0.29, 15), (5, 0.3, 2), (1, 2.4999999999999, 2)];
        for (count, weight, rounded) in recorded {
            assert_eq!(round_product(count, weight), rounded, "{count} x {weight}");
        }
    }
}
