//! What the constructors take and refuse, and the moves to and from the device.

use wgpu::BufferUsages as Usage;

use crate::tests::engines::{CPU, GPU, buffer};
use crate::{Error, Indices, Matrix, Options, Parts, Values};

const VALUES: [f64; 4] = [1.0, 2.0, 3.0, 4.0];
/// Three rows, the second of them empty.
const ELEMENTS: [f64; 9] = [1.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 4.0];

fn refusal(pointers: &[i32], indices: &[i64], by_rows: bool) -> String {
    let (shape, values) = ((3, 3), &VALUES[..]);
    if by_rows { Matrix::csr(shape, pointers, indices, values) } else { Matrix::csc(shape, pointers, indices, values) }
        .unwrap_err()
        .to_string()
}

#[test]
fn every_type_of_index_and_value() {
    let kinds = |words: [u32; 4]| -> [Indices<'static>; 4] {
        let signed = words.map(|word| word as i32);
        [
            signed.to_vec().into(),
            words.to_vec().into(),
            words.map(i64::from).to_vec().into(),
            words.map(|word| word as usize).to_vec().into(),
        ]
    };
    for pointers in kinds([0, 2, 2, 4]) {
        for indices in kinds([0, 2, 1, 2]) {
            for values in [Values::from(&VALUES), VALUES.map(|value| value as f32).to_vec().into()] {
                let rows = Matrix::csr((3, 3), pointers.clone(), indices.clone(), values.clone()).unwrap();
                let columns = Matrix::csc((3, 3), pointers.clone(), indices.clone(), values).unwrap();
                assert_eq!(rows.to_vec().unwrap(), ELEMENTS);
                assert_eq!(columns.transposed().to_vec().unwrap(), ELEMENTS);
                assert_eq!(columns.to_vec().unwrap(), [1.0, 0.0, 0.0, 0.0, 0.0, 3.0, 2.0, 0.0, 4.0]);
            }
        }
    }
}

#[test]
fn a_bad_pointer_or_index_is_named() {
    let good = [0, 2, 1, 2];
    for (message, cause) in [
        (refusal(&[0, 2, 4], &good, true), "it has 3 pointers, and needs one more than its 3 rows"),
        (refusal(&[], &good, false), "it has 0 pointers, and needs one more than its 3 columns"),
        (refusal(&[1, 2, 2, 4], &good, true), "pointer 0 is 1, and must be 0"),
        (refusal(&[0, 2, 2, 3], &good, true), "pointer 3 is 3, and must be 4, the number of entries"),
        (refusal(&[0, 3, 2, 4], &good, true), "pointer 2, the end of row 1, is 2, and must be from 3 to 4"),
        (refusal(&[0, -1, 2, 4], &good, false), "pointer 1, the end of column 0, is -1"),
        (refusal(&[0, 9, 9, 4], &good, true), "pointer 1, the end of row 0, is 9"),
        (refusal(&[0, 2, 2, 4], &[0, 2, 1, 3], true), "entry 3, in row 2, is for column 3, and there are 3 columns"),
        (refusal(&[0, 2, 2, 4], &[0, -2, 1, 2], false), "entry 1, in column 0, is for row -2"),
        (refusal(&[0, 2, 2, 4], &[0, 1 << 32, 1, 2], true), "is for column 4294967296"),
        (refusal(&[0, 2, 2, 3], &[0, 1, 2], true), "the number of values is 4, but must be 3"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
    let wide = |columns| Matrix::csr((1, columns), &[0, 0], &[0; 0], &[0.0f32; 0]);
    assert!(wide(u32::MAX as usize).is_ok() && matches!(wide(1 << 32), Err(Error::Sparse { .. })));
}

#[test]
fn a_dense_result_beyond_any_memory_is_an_error() {
    let pointers = vec![0u32; 1 << 20];
    let empty = Matrix::csr((pointers.len() - 1, u32::MAX as usize), &pointers, &[0; 0], &[0.0f32; 0]).unwrap();
    assert!(matches!(empty.to_vec(), Err(Error::HostMemory { .. })));
}

#[test]
fn to_the_device_and_back() {
    let untidy = Matrix::csr((3, 3), &[0, 3, 3, 5], &[2, 0, 2, 2, 1], &[0.5, 1.0, 1.5, 4.0, 3.0]).unwrap();
    let dense = Matrix::row_major(&ELEMENTS, 3, 3).unwrap();
    for matrix in [&untidy, &untidy.transposed(), &dense, &dense.transposed()] {
        let resident = GPU.upload(matrix).unwrap();
        assert!(matches!(resident.to_vec(), Err(Error::Buffer { .. })));
        assert_eq!(GPU.download(&resident).unwrap().to_vec(), matrix.to_vec());
    }
    let back = GPU.download(&GPU.upload(&untidy).unwrap()).unwrap();
    let Parts::Csr { pointers, indices, values } = back.parts() else { panic!("{back:?}") };
    assert_eq!((pointers.to_vec().unwrap(), indices.to_vec().unwrap()), (vec![0, 2, 2, 4], vec![0, 2, 1, 2]));
    assert_eq!(values.as_f64().unwrap(), VALUES);
    assert_eq!(CPU.upload(&untidy).unwrap_err(), Error::NoAdapter);
}

#[test]
fn the_callers_buffers_are_checked_and_then_used_in_place() {
    let make = |bytes: &[u8]| buffer(&GPU, bytes, Usage::STORAGE | Usage::COPY_SRC);
    let values = Values::f64_buffer(&make(bytemuck::cast_slice(&VALUES)));
    let adopt = |pointers: [u32; 4], indices: &wgpu::Buffer| {
        GPU.csr_from_buffers((3, 3), &make(bytemuck::cast_slice(&pointers)), indices, values.clone())
    };
    let indices = |words: [u32; 4]| make(bytemuck::cast_slice(&words));
    let sorted = indices([0, 2, 1, 2]);
    let a = adopt([0, 2, 2, 4], &sorted).unwrap();
    assert!(matches!(a.parts(), Parts::Csr { indices, .. } if indices.buffer() == Some(&sorted)));
    let unsorted = adopt([0, 2, 2, 4], &indices([2, 0, 1, 1])).unwrap();
    let product = GPU.download(&GPU.multiply(&a, &unsorted, &Options::default()).unwrap().matrix).unwrap();
    assert_eq!(product.to_vec().unwrap(), [2.0, 14.0, 1.0, 0.0, 0.0, 0.0, 0.0, 28.0, 0.0]);

    assert!(adopt([0, 2, 2, 4], &indices([0, 7, 1, 2])).unwrap_err().to_string().contains("entry 1, in row 0"));
    assert!(adopt([0, 2, 2, 5], &sorted).unwrap_err().to_string().contains("too short"));
    let unreadable = buffer(&GPU, &[0; 16], Usage::STORAGE);
    assert!(adopt([0, 2, 2, 4], &unreadable).unwrap_err().to_string().contains("COPY_SRC"));
    assert!(matches!(Matrix::csr((3, 3), &[0, 2, 2, 4], &[0, 2, 1, 2], values.clone()), Err(Error::Buffer { .. })));
}
