//! Loads any payload behind a valid header, and calls every method of what loads.

use kpca::{KernelPCA, NystromKernelPCA};
use ndarray::Array2;

pub const HEADER_LEN: usize = 24;

macro_rules! call_every_method {
    ($model:ident) => {{
        let width = $model.get_n_features().unwrap_or(1).min(100);
        let x = Array2::from_shape_fn((3, width), |(i, j)| ((i + 2 * j) as f64).cos());
        if let Ok(scores) = $model.transform(&x) {
            assert!(scores.iter().all(|score| score.is_finite()));
            _ = $model.inverse_transform(&scores);
        }
        _ = ($model.denoise(&x), $model.reconstruction_error(&x), $model.hotelling_t2(&x));
        _ = (
            $model.feature_sensitivity(&x),
            $model.get_explained_variance_ratio(),
            $model.to_bytes(),
        );
        _ = $model.clone().fit(&x);
        x
    }};
}

/// Whether the payload made a model.
pub fn load_and_use(payload: &[u8]) -> bool {
    let (len, checksum) = (payload.len() as u64, crc32fast::hash(payload));
    let file =
        [b"\x89KPCA\r\n\x1a\x01\0\0\0", &len.to_le_bytes()[..], &checksum.to_le_bytes(), payload]
            .concat();
    assert_eq!(file.len() - payload.len(), HEADER_LEN);
    if let Ok(model) = KernelPCA::from_bytes(&file) {
        call_every_method!(model);
    } else if let Ok(mut model) = NystromKernelPCA::from_bytes(&file) {
        let x = call_every_method!(model);
        _ = model.get_approximation_error();
        _ = model.partial_fit(&x);
    } else {
        return false;
    }
    true
}
