//! The crate as its users see it.

use std::ops::ControlFlow;

use kpca::{
    Components, CsrMatrix, EigenSolver, Error, Fit, FitTransform, Gamma, KernelPCA, KernelType,
    Metric, NystromKernelPCA, PCoA, Precision, Route, Transform, Warning,
};
use ndarray::{Array2, ArrayRef2, Axis, array, s};

const SOLVERS: [EigenSolver; 4] =
    [EigenSolver::Auto, EigenSolver::Dense, EigenSolver::Lanczos, EigenSolver::PowerIteration];

fn rbf(gamma: f64) -> KernelType {
    KernelType::RBF { gamma: Gamma::Value(gamma) }
}

fn rows(n: usize, d: usize) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(7);
    Array2::from_shape_fn((n, d), |(_, j)| (rng.f64() - 0.4) * (d - j) as f64)
}

fn assert_close(found: &ArrayRef2<f64>, expected: &ArrayRef2<f64>, bound: f64) {
    assert_eq!(found.dim(), expected.dim());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= bound), "{found}\n{expected}");
}

#[test]
fn two_exact_rings_have_their_known_spectrum() {
    let x = Array2::from_shape_fn((24, 2), |(i, j)| {
        let angle = i as f64 * std::f64::consts::PI / 6.0;
        (if i < 12 { 0.5 } else { 3.0 }) * if j == 0 { angle.cos() } else { angle.sin() }
    });
    for solver in SOLVERS {
        let mut model = KernelPCA::new(rbf(0.5), 5).unwrap().with_eigen_solver(solver);
        let scores = model.fit_transform(&x).unwrap();
        let expected = array![[5.363_070_85, 1.564_260_35, 1.564_260_35, 1.289_402_8, 1.289_402_8]];
        assert_close(
            &model.get_eigenvalues().unwrap().view().insert_axis(Axis(0)),
            &expected,
            5e-8,
        );
        assert!((scores.slice(s![..12, 0]).mean().unwrap() - 0.472_716_92).abs() < 5e-9);
    }
}

#[test]
fn getters_are_empty_until_a_fit() {
    let mut model = KernelPCA::default();
    assert_eq!((model.get_kernel(), model.get_n_components()), (rbf(0.1), 2));
    assert_eq!(model.get_eigen_solver(), EigenSolver::Auto);
    assert_eq!(
        (model.get_gamma(), model.get_n_samples(), model.get_eigenvectors()),
        (None, None, None)
    );
    model.fit(&rows(30, 4)).unwrap();
    assert_eq!(
        (model.get_gamma(), model.get_n_samples(), model.get_n_features()),
        (Some(0.1), Some(30), Some(4))
    );
    assert_eq!(model.get_eigenvectors().unwrap().dim(), (30, 2));
}

#[test]
fn both_estimators_work_through_the_traits() {
    fn scores<E: Fit + Transform + FitTransform + Default>(x: &Array2<f64>) -> Array2<f64> {
        let at_once = E::default().fit_transform(x).unwrap();
        assert_close(&E::default().fit(x).unwrap().transform(x).unwrap(), &at_once, 1e-10);
        at_once
    }
    let x = rows(400, 3);
    assert_close(&scores::<NystromKernelPCA>(&x), &scores::<KernelPCA>(&x), 1e-7);
}

#[test]
fn views_float32_and_sparse_rows_agree() {
    let x = rows(300, 5).mapv(|value| if value > 1.2 { value } else { 0.0 });
    let expected = KernelPCA::default().fit_transform(&x).unwrap();
    let reversed = x.slice(s![.., ..;-1]);
    assert_close(&KernelPCA::default().fit_transform(&reversed).unwrap(), &expected, 1e-9);
    let single: Array2<f32> =
        KernelPCA::default().fit_transform(&x.mapv(|value| value as f32)).unwrap();
    assert_close(&single.mapv(f64::from), &expected, 1e-4);
    let row_starts: Vec<usize> = (0..=300).map(|row| 5 * row).collect();
    let columns: Vec<usize> = (0..1500).map(|at| at % 5).collect();
    let sparse = CsrMatrix::new(5, &row_starts, &columns, x.as_slice().unwrap()).unwrap();
    assert_close(&KernelPCA::default().fit_transform(&sparse).unwrap(), &expected, 1e-9);
}

#[test]
fn a_full_linear_model_gives_its_rows_back() {
    let x = rows(50, 3);
    let mut model = KernelPCA::new(KernelType::Linear, 1).unwrap().with_components(Components::All);
    let scores = model.fit_transform(&x).unwrap();
    assert_close(&model.inverse_transform(&scores).unwrap(), &x, 1e-12);
    assert!((model.get_explained_variance_ratio().unwrap().sum() - 1.0).abs() < 1e-12);
    assert!(model.reconstruction_error(&x).unwrap().sum() < 1e-12);
    assert!((model.hotelling_t2(&x).unwrap().sum() - 3.0 * 49.0).abs() < 1e-9);
}

#[test]
fn batches_add_up_to_one_fit() {
    let x = rows(500, 3);
    let mut whole = NystromKernelPCA::default().with_landmarks(&x.slice(s![..40, ..])).unwrap();
    let mut streamed = whole.clone();
    for batch in x.axis_chunks_iter(Axis(0), 120) {
        streamed.partial_fit(&batch).unwrap();
    }
    assert_close(&streamed.transform(&x).unwrap(), &whole.fit_transform(&x).unwrap(), 1e-9);
}

#[test]
fn a_bad_parameter_is_named() {
    let poly = |degree, coef0| KernelType::Poly { degree, gamma: Gamma::Auto, coef0 };
    for (result, expected) in [
        (KernelPCA::new(rbf(1.0), 0), "n_components"),
        (KernelPCA::new(rbf(0.0), 2), "gamma"),
        (KernelPCA::new(rbf(f64::INFINITY), 2), "gamma"),
        (KernelPCA::new(poly(0, 1.0), 2), "degree"),
        (KernelPCA::new(poly(2, f64::NAN), 2), "coef0"),
        (KernelPCA::new(rbf(1.0), 9).unwrap().fit(&rows(8, 2)).cloned(), "n_components"),
        (KernelPCA::default().with_tol(-1.0).fit(&rows(8, 2)).cloned(), "tol"),
    ] {
        assert!(
            matches!(result, Err(Error::InvalidParameter { name, .. }) if name == expected),
            "{expected}"
        );
    }
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let (x, mut model) =
        (rows(20, 3), KernelPCA::new(KernelType::RBF { gamma: Gamma::Scale }, 1).unwrap());
    assert!(matches!(model.transform(&x), Err(Error::NotFitted)));
    let before = model.fit(&x).unwrap().to_bytes().unwrap();
    assert!(matches!(model.fit(&rows(0, 3)), Err(Error::EmptyInput)));
    assert!(matches!(model.fit(&rows(3, 0)), Err(Error::EmptyInput)));
    assert!(matches!(model.fit(&rows(1, 3)), Err(Error::InvalidInput(_))));
    assert!(matches!(model.fit(&Array2::from_elem((9, 3), 0.1)), Err(Error::InvalidInput(_))));
    assert!(matches!(
        model.fit(&array![[0.0, 1.0], [f64::NAN, 2.0]]),
        Err(Error::NonFinite { row: 1, column: 0 })
    ));
    assert!(matches!(model.fit(&(&x * 1e200)), Err(Error::Computation(_))));
    assert!(matches!(
        model.transform(&rows(2, 4)),
        Err(Error::DimensionMismatch { expected: 3, found: 4 })
    ));
    assert_eq!(model.to_bytes().unwrap(), before);
}

#[test]
fn an_unconverged_fit_is_an_error() {
    for solver in [EigenSolver::Lanczos, EigenSolver::PowerIteration] {
        let mut model = KernelPCA::default().with_eigen_solver(solver).with_max_iter(1);
        assert!(matches!(model.fit(&rows(500, 6)), Err(Error::Computation(_))));
    }
}

#[test]
fn a_job_too_large_for_memory_is_refused() {
    let mut model = KernelPCA::default().with_components(Components::All);
    assert!(
        matches!(model.fit(&rows(400_000, 1)), Err(Error::OutOfMemory { needed, .. }) if needed > 1 << 40)
    );
}

#[test]
fn a_monitor_can_cancel() {
    let mut model =
        KernelPCA::default().with_cache_size(0.0).with_monitor(|_| ControlFlow::Break(()));
    assert!(matches!(model.fit(&rows(100_000, 4)), Err(Error::Cancelled)));
    assert!(model.get_eigenvalues().is_none());
}

#[test]
fn the_report_names_the_route_and_a_tolerance_saves_passes() {
    let (x, model) = (
        rows(600, 150),
        KernelPCA::new(rbf(1e-6), 4).unwrap().with_eigen_solver(EigenSolver::Lanczos),
    );
    assert!(model.get_report().is_none());
    let [full, rough] =
        [0.0, 1e-2].map(|tol| model.clone().with_tol(tol).fit(&x).unwrap().get_report().unwrap());
    assert_eq!((full.route, full.precision), (Route::Lanczos, Precision::Double));
    assert_eq!((full.route.name(), full.precision.name()), ("lanczos", "float64"));
    assert!(full.residual < 2e-9 && rough.residual < 2e-2 && rough.passes < full.passes);
}

#[test]
fn a_linear_model_has_its_axes_and_fills_gaps_along_them() {
    let x = Array2::from_shape_fn((20, 2), |(i, j)| i as f64 * [3.0, 4.0][j]);
    let mut model = KernelPCA::new(KernelType::Linear, 2).unwrap().with_remove_zero_eig(true);
    model.fit(&x).unwrap();
    assert_close(&model.get_components().unwrap().abs(), &array![[0.6, 0.8]], 1e-12);
    assert_close(&model.impute(&array![[f64::NAN, 2.0]]).unwrap(), &array![[1.5, 2.0]], 1e-9);
    assert_close(&model.denoise(&array![[4.0, -3.0]]).unwrap(), &array![[0.0, 0.0]], 1e-9);
    assert!((model.get_explained_variance().unwrap()[0] - 25.0 * 35.0).abs() < 1e-9);
    let sensitivity = array![[0.36 * 9.0, 0.64 * 16.0]] * 33.25;
    assert_close(&model.feature_sensitivity(&x).unwrap(), &sensitivity, 1e-9);
    assert!(model.get_feature_names().is_none());
    assert!(KernelPCA::default().fit(&x).unwrap().get_components().is_none());
}

#[test]
fn a_learned_inverse_serves_a_kernel_with_none_of_its_own() {
    let (x, kernel) = (rows(60, 2), KernelType::Poly { degree: 2, gamma: Gamma::Auto, coef0: 1.0 });
    let mut model = KernelPCA::new(kernel, 5).unwrap();
    assert!(matches!(model.fit(&x).unwrap().denoise(&x), Err(Error::NoInverse)));
    assert_close(&model.with_learned_inverse(1e-6).fit(&x).unwrap().denoise(&x).unwrap(), &x, 1e-4);
}

#[test]
fn landmarks_follow_their_count_and_seed_but_not_the_threads() {
    let (x, model) = (rows(500, 3), NystromKernelPCA::default().with_n_landmarks(12));
    let landmarks = |mut model: NystromKernelPCA| model.fit(&x).unwrap().get_landmarks().unwrap();
    assert_eq!(landmarks(model.clone()).dim(), (12, 3));
    assert_close(&landmarks(model.clone().with_threads(1)), &landmarks(model.clone()), 1e-12);
    assert_ne!(landmarks(model.clone().with_seed(1)), landmarks(model.clone()));
    assert!(model.clone().fit(&x).unwrap().get_approximation_error().unwrap() < 0.05);
}

#[test]
fn a_kernel_that_is_too_narrow_leaves_a_warning() {
    let mut model = KernelPCA::new(rbf(1e6), 2).unwrap();
    assert_eq!(model.fit(&rows(30, 4)).unwrap().get_warnings(), [Warning::GammaTooLarge(1e6)]);
}

#[test]
fn principal_coordinates_agree_between_bytes_a_matrix_and_its_condensed_form() {
    let counts = rows(30, 6).mapv(|value| (10.0 * value.abs()) as u8);
    let x = counts.mapv(f64::from);
    let distances = Array2::from_shape_fn((30, 30), |(i, j)| (&x.row(i) - &x.row(j)).abs().sum());
    let condensed: Vec<f64> =
        distances.indexed_iter().filter(|((i, j), _)| i < j).map(|(_, &d)| d).collect();
    let mut model = PCoA::new(Metric::Manhattan, 3).unwrap().with_cache_size(0.0);
    let expected = model.fit_transform(&counts).unwrap();
    let mut given = PCoA::new(Metric::Precomputed, 3).unwrap();
    assert_close(
        &given.fit_transform(&ndarray::aview1(&condensed).insert_axis(Axis(0))).unwrap(),
        &expected,
        1e-9,
    );
    assert_close(&given.fit(&distances).unwrap().transform(&distances).unwrap(), &expected, 1e-9);
    assert_close(given.get_eigenvectors().unwrap(), model.get_eigenvectors().unwrap(), 1e-9);
    assert_eq!(
        PCoA::from_bytes(&model.to_bytes().unwrap()).unwrap().transform(&x).unwrap(),
        model.transform(&x).unwrap()
    );
}

#[test]
fn a_weight_of_two_is_two_copies() {
    let (x, weights) = (rows(40, 3), [[2.0; 20], [1.0; 20]].concat());
    let copies = ndarray::concatenate![Axis(0), x, x.slice(s![..20, ..])];
    let mut model =
        KernelPCA::new(KernelType::Matern { gamma: Gamma::Median, nu: 0.5 }, 2).unwrap();
    let expected = model.fit(&copies).unwrap().transform(&x).unwrap();
    assert_close(&model.fit_transform_weighted(&x, &weights).unwrap(), &expected, 1e-9);
    assert!(matches!(
        model.fit_weighted(&x, &[1.0]),
        Err(Error::InvalidParameter { name: "sample_weight", .. })
    ));
    let mut stream =
        NystromKernelPCA::new(model.get_kernel(), 2).unwrap().with_landmarks(&x).unwrap();
    assert_close(
        &stream.partial_fit_weighted(&x, &weights).unwrap().transform(&x).unwrap(),
        &expected,
        1e-7,
    );
}
