use crate::{Kind, Result};

/// Cuts `bytes` at `ends`. Many keys cross from another language far quicker as two arrays than one by one.
pub fn unpack<'a>(bytes: &'a [u8], ends: &[i32]) -> Result<Vec<&'a [u8]>> {
    let (mut pieces, mut start) = (Vec::with_capacity(ends.len()), 0);
    for &end in ends {
        pieces.push(bytes.get(start..end as usize).ok_or_else(|| Kind::Internal.because("the keys are badly packed"))?);
        start = end as usize;
    }
    Ok(pieces)
}
