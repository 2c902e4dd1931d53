//! Loads any payload, after mending its header, and calls every method of what loads.

use kpca::{KernelPCA, NystromKernelPCA, PCoA};
use ndarray::Array2;

pub const HEADER_LEN: usize = 24;

macro_rules! call_every_method {
    ($model:ident) => {{
        let width = $model.get_n_features().unwrap_or(1).min(100);
        let x = Array2::from_shape_fn((3, width), |(i, j)| ((i + 2 * j) as f64).cos().abs());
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
        let mut gappy = x.clone();
        gappy.first_mut().into_iter().for_each(|value| *value = f64::NAN);
        _ = ($model.impute(&gappy), $model.get_components());
        _ = $model.clone().fit(&x);
        x
    }};
}

/// Whether the payload made a model, under the file's own magic number and version.
pub fn load_and_use(file: &[u8]) -> bool {
    let Some((header, payload)) = file.split_at_checked(HEADER_LEN) else {
        return false;
    };
    let (len, checksum) = (payload.len() as u64, crc32fast::hash(payload));
    let file = [&header[..12], &len.to_le_bytes(), &checksum.to_le_bytes(), payload].concat();
    if let Ok(model) = KernelPCA::from_bytes(&file) {
        call_every_method!(model);
    } else if let Ok(model) = PCoA::from_bytes(&file) {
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
