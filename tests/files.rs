//! Model files, whole and damaged.

use std::path::PathBuf;

use kpca::{Error, KernelPCA, NystromKernelPCA, PCoA};
use ndarray::{Array2, s};

mod exercise;

fn fixtures(version: &str) -> Vec<PathBuf> {
    let folder =
        std::fs::read_dir(format!("{}/tests/fixtures/{version}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let mut paths: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "bin"));
    paths.sort();
    assert!(paths.len() >= 8);
    paths
}

fn read_table(path: PathBuf) -> Array2<f64> {
    let text = std::fs::read_to_string(path).unwrap();
    let values: Vec<f64> = text.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let n_rows = text.lines().count();
    Array2::from_shape_vec((n_rows, values.len() / n_rows), values).unwrap()
}

fn small_model() -> (KernelPCA, Array2<f64>) {
    let x = Array2::from_shape_fn((8, 2), |(i, j)| ((3 * i + j) as f64).sin());
    (KernelPCA::default().fit(&x).unwrap().clone(), x)
}

#[test]
fn released_files_from_python_give_their_recorded_scores() {
    for path in ["v1", "v2"].map(fixtures).concat() {
        let (x, name) = (
            read_table(path.with_extension("input.txt")),
            path.file_stem().unwrap().to_string_lossy(),
        );
        let scores = if name.starts_with("nystrom") {
            NystromKernelPCA::load_from_path(&path).unwrap().transform(&x)
        } else if name.starts_with("pcoa") {
            PCoA::load_from_path(&path).unwrap().transform(&x)
        } else {
            KernelPCA::load_from_path(&path).unwrap().transform(&x)
        };
        if name == "pcoa-called" {
            assert!(
                matches!(scores, Err(Error::InvalidInput(why)) if why.contains("Python function"))
            );
            continue;
        }
        let gap =
            scores.unwrap() - read_table(path.with_extension("output.txt")).slice(s![.., ..2]);
        let bound = if name.contains("float32") { 1e-4 } else { 1e-9 };
        assert!(gap.iter().all(|gap| gap.abs() < bound), "{name}");
    }
}

#[test]
fn version_1_serde_output_is_still_read() {
    for path in fixtures("v1").iter().filter(|path| !path.to_string_lossy().contains("nystrom")) {
        // That output is a file's payload, after the estimator's name.
        let file = std::fs::read(path).unwrap();
        let (_, state) = postcard::take_from_bytes::<&str>(&file[exercise::HEADER_LEN..]).unwrap();
        let model: KernelPCA = postcard::from_bytes(state).unwrap();
        assert_eq!(
            model.to_bytes().unwrap(),
            KernelPCA::from_bytes(&file).unwrap().to_bytes().unwrap()
        );
    }
}

#[test]
fn a_saved_model_gives_the_same_bits() {
    let ((model, x), folder) = (small_model(), tempfile::tempdir().unwrap());
    let path = folder.path().join("model.bin");
    model.save_to_path(&path).unwrap();
    let through_serde: KernelPCA =
        postcard::from_bytes(&postcard::to_stdvec(&model).unwrap()).unwrap();
    for copy in [KernelPCA::load_from_path(&path).unwrap(), through_serde] {
        assert_eq!(copy.transform(&x).unwrap(), model.transform(&x).unwrap());
    }
    assert!(
        matches!(NystromKernelPCA::load_from_path(&path), Err(Error::ModelFile(why)) if why.contains("holds a KernelPCA"))
    );
    assert!(matches!(KernelPCA::load_from_path(folder.path().join("missing")), Err(Error::Io(_))));
}

#[test]
fn any_cut_and_any_changed_byte_is_refused() {
    let whole = small_model().0.to_bytes().unwrap();
    let is_refused =
        |bytes: &[u8]| matches!(KernelPCA::from_bytes(bytes), Err(Error::ModelFile(_)));
    for at in 0..whole.len() {
        assert!(is_refused(&whole[..at]));
        for change in 1..=255 {
            let mut changed = whole.clone();
            changed[at] ^= change;
            assert!(is_refused(&changed));
        }
    }
}

#[test]
fn damage_behind_a_valid_checksum_never_panics() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut loaded = 0;
    for path in ["v1", "v2"].map(fixtures).concat() {
        let file = std::fs::read(path).unwrap();
        for _ in 0..300 {
            let mut damaged = file.clone();
            damaged[rng.usize(exercise::HEADER_LEN..file.len())] = rng.u8(..);
            loaded += usize::from(exercise::load_and_use(&damaged));
        }
    }
    assert!(loaded > 100, "the damage must reach the methods");
}
