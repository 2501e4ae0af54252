//! V = B·M·B for a robust covariance. It is O(k³) and so on the host for both engines.

use rayon::prelude::*;

use super::multiply::{Multiply, square};
use crate::moments::Symmetric;
use crate::number::DoubleDouble;

type Entries<'a> = &'a dyn Fn(usize, usize) -> DoubleDouble;

pub fn sandwich(bread: Entries, meat: Entries, slots: usize, extended: bool) -> Symmetric {
    let mut matrix = Symmetric::zeros(slots, extended);
    (if extended { sandwich_in::<DoubleDouble> } else { sandwich_in::<f64> })(bread, meat, &mut matrix);
    matrix
}

fn sandwich_in<R: Multiply>(bread: Entries, meat: Entries, matrix: &mut Symmetric) {
    let slots = matrix.order;
    let (bread, meat) = (square::<R>(bread, slots), square::<R>(meat, slots));
    let times = |left: &[R], right: &[R]| {
        let mut product = vec![R::default(); slots * slots];
        let pieces = product.par_chunks_mut(128 * slots).zip(left.par_chunks(128 * slots));
        pieces.for_each(|(out, rows)| R::multiply(rows, right, out, slots));
        product
    };
    // With dummies, M is mostly zeros.
    let product = times(&bread, &times(&meat, &bread));
    // The mean of the two triangles has the product's own quadratic form. Either alone would scatter its errors.
    for i in 0..slots {
        (i..slots).for_each(|j| matrix.set(i, j, (product[i * slots + j] + product[j * slots + i]).into().scaled(0.5)));
    }
}
