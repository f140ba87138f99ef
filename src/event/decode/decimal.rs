//! The numbers that events mostly have, which need none of a float parser's care.

/// So many digits make an integer that a float holds exactly, as it does these powers. One division
/// then gives the nearest float.
const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The JSON number that the text starts with and its length, if it is short and has no sign and no
/// exponent.
#[inline(always)]
pub(super) fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let mut digits = 0_i64;
    let mut read_digits = |mut position: usize| {
        while let Some(digit @ 0..=9) = text.get(position).map(|byte| byte.wrapping_sub(b'0')) {
            digits = digits.wrapping_mul(10).wrapping_add(digit.into());
            position += 1;
        }
        position
    };
    let point = read_digits(0);
    let (length, decimals) = match text.get(point) {
        Some(b'.') => Some(read_digits(point + 1) - point - 1)
            .filter(|decimals| *decimals > 0)
            .map(|decimals| (point + 1 + decimals, decimals))?,
        _ => (point, 0),
    };
    let is_valid = point == 1 || point > 1 && text[0] != b'0';
    let has_exponent = matches!(text.get(length), Some(b'e' | b'E'));
    (is_valid && !has_exponent && point + decimals < POWERS_OF_TEN.len())
        .then(|| (digits as f64 / POWERS_OF_TEN[decimals], length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_just_what_serde_reads() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let length = random.usize(1..20);
            let text: String = (0..length)
                .filter_map(|_| random.choice(*b"00001234567899999..e-").map(char::from))
                .collect();
            if let Some((number, length)) = short_decimal(text.as_bytes()) {
                assert_eq!(serde_json::from_str(&text[..length]).ok(), Some(number), "{text}");
                // Whatever it leaves cannot belong to the number.
                assert!(length == text.len() || serde_json::from_str::<f64>(&text).is_err());
                read += 1;
            }
        }
        assert!(read > 10_000, "{read}");
    }
}
