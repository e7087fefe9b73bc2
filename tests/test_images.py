import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

from knn_core import KNNClassifier
from knnlab import ImageKNNClassifier
from knnlab.evaluation.image_validation import SETTINGS, validate_images
from knnlab.neighbors.image_features import shifted, smooth, tangent_vectors, warp_field
from knnlab.neighbors.images import IMAGE_METRICS


def measured(shape, seed, **options):
    """Return five stored images and the first one's distance to each, in order."""
    images = np.random.default_rng(seed).random((5, shape[0] * shape[1]))
    model = ImageKNNClassifier(shape, **options).fit(images, [0, 1, 0, 1, 0])
    distances, found = model.kneighbors(images[:1], 5)
    return model.images_.astype(float), distances[0, found[0].argsort()]


@given(st.tuples(st.integers(6, 20), st.integers(6, 20)), st.integers(0, 99))
@settings(max_examples=15)
def test_tangent_distance_is_the_least_squares_solution(shape, seed):
    images, ours = measured(shape, seed, metric="tangent")
    points, tangents = (
        smooth(images, 0.75).reshape(5, -1),
        tangent_vectors(images, 0.75).reshape(5, 7, -1),
    )
    for i in range(1, 5):
        both, gap = np.vstack([tangents[0], tangents[i]]).T, points[i] - points[0]
        assert ours[i] == pytest.approx(
            np.linalg.norm(gap - both @ np.linalg.lstsq(both, gap)[0]), rel=0.02
        )
    assert ours[0] == 0


@given(st.tuples(st.integers(1, 20), st.integers(2, 20)), st.integers(0, 3), st.integers(0, 99))
@settings(max_examples=25)
def test_compiled_distortion_is_the_plain_one(shape, warp, seed):
    images, ours = measured(shape, seed, metric="idm", warp=warp)
    expected = [warp_field(images[0], other, warp)[1].sum() for other in images]
    np.testing.assert_allclose(ours**2, expected, rtol=1e-4)


def test_the_warp_field_follows_a_shift():
    image = np.pad(np.random.default_rng(0).random((6, 6)), 5)
    moves, costs = warp_field(image, shifted(image[None], 1, -2)[0], 2)
    assert (moves[5:11, 5:11] == [1, -2]).all()
    assert not costs.any()


@pytest.fixture
def digits(dataset):
    return dataset("digits").data[:300], dataset("digits").target[:300]


@pytest.mark.parametrize("metric", IMAGE_METRICS)
@pytest.mark.parametrize("shifts", [False, True])
def test_leaving_out_and_copies(digits, metric, shifts):
    model = ImageKNNClassifier((8, 8), metric, shifts=shifts, shortlist=20).fit(*digits)
    distances, found = model.kneighbors()
    assert np.isfinite(distances).all()
    assert (np.diff(distances) >= 0).all()
    assert all(len({i, *row}) == 16 for i, row in enumerate(found))
    assert model.score(None, digits[1]) > 0.9


def test_the_range_and_sign_of_grey_levels_change_nothing(digits):
    X, y = digits
    found = [ImageKNNClassifier((8, 8)).fit(rows, y).kneighbors()[1] for rows in (X, 255 - 8 * X)]
    np.testing.assert_array_equal(*found)


def test_blank_images_and_scikit_learn_tools(digits):
    X, y = np.vstack([digits[0], np.zeros((3, 64))]), np.r_[digits[1], [10] * 3]
    search = GridSearchCV(ImageKNNClassifier((8, 8), shortlist=30), {"metric": IMAGE_METRICS}, cv=3)
    model = pickle.loads(pickle.dumps(search.fit(X, y).best_estimator_))
    assert (search.cv_results_["mean_test_score"] > 0.85).all()
    assert model.predict_proba(np.zeros((1, 64)))[0, -1] == 1


def test_validation_counts_what_the_classifier_gets_wrong(digits):
    X, y = digits
    table = validate_images(X, y, [80, 100], 3, image_shape=(8, 8))
    for row in table.iloc[::7].to_dict("records"):
        model = ImageKNNClassifier((8, 8), **{name: row[name] for name in SETTINGS})
        assert row["errors"] == np.sum(cross_val_predict(model, X, y, cv=KFold(3)) != y)


def test_usps_with_default_settings(dataset):
    usps = dataset("usps")
    (X, X_test), (y, y_test) = (np.split(a, [usps.n_train]) for a in (usps.data, usps.target))
    assert np.sum(KNNClassifier(1).fit(X, y).predict(X_test) != y_test) == 113
    assert np.sum(ImageKNNClassifier().fit(X, y).predict(X_test) != y_test) <= 54


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_shape": (16, 16)}, "256 pixels, but X has 64"),
        ({"image_shape": 8}, "must be .height, width."),
        ({"metric": "euclidean"}, "unknown metric"),
        ({"sigma": 0}, "sigma must be"),
        ({"warp": -1}, "warp must be"),
        ({"n_neighbors": 301}, "k = 301 is more"),
    ],
)
def test_bad_settings(digits, options, message):
    with pytest.raises(ValueError, match=message):
        ImageKNNClassifier(**{"image_shape": (8, 8)} | options).fit(*digits).predict(digits[0])
