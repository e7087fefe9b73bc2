import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.model_selection import GridSearchCV

from knn_core import KNNClassifier
from knnlab import ImageKNNClassifier
from knnlab.images.classifier import IMAGE_METRICS
from knnlab.images.features import (
    gradient_features,
    pooling_weights,
    shifted,
    smooth,
    tangent_vectors,
    warp_field,
)
from knnlab.images.hyperplanes import by_class, hyperplane_squares
from knnlab.images.search import MOVES


def measured(shape, seed, **options):
    """Return five stored images and the first one's distance to each, in order."""
    images = np.random.default_rng(seed).random((5, shape[0] * shape[1]))
    model = ImageKNNClassifier(shape, **options).fit(images, [0, 1, 0, 1, 0])
    distances, found = model.kneighbors(images[:1], 5)
    return model.search_.images.astype(float), distances[0, found[0].argsort()]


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
    assert all(len({i, *row}) == 21 for i, row in enumerate(found))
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


def test_usps_with_default_settings(dataset):
    usps = dataset("usps")
    (X, X_test), (y, y_test) = (np.split(a, [usps.n_train]) for a in (usps.data, usps.target))
    assert np.sum(KNNClassifier(1).fit(X, y).predict(X_test) != y_test) == 113
    assert np.sum(ImageKNNClassifier().fit(X, y).predict(X_test) != y_test) <= 45
    assert np.sum(ImageKNNClassifier(metric="idm").fit(X, y).predict(X_test) != y_test) <= 54


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_shape": (16, 16)}, ".16, 16. does not fit the 64 features"),
        ({"image_shape": (-1, 7)}, "does not fit"),
        ({"image_shape": (-1, -1)}, "does not fit"),
        ({"image_shape": (-2, 8)}, "each side of image_shape"),
        ({"image_shape": 8}, "must be .height, width."),
        ({"metric": "euclidean"}, "unknown metric"),
        ({"sigma": 0}, "sigma must be"),
        ({"warp": -1}, "warp must be"),
        ({"n_neighbors": 301, "metric": "idm"}, "k = 301 is more"),
    ],
)
def test_bad_settings(digits, options, message):
    with pytest.raises(ValueError, match=message):
        ImageKNNClassifier(**{"image_shape": (8, 8)} | options).fit(*digits).predict(digits[0])


@given(st.tuples(st.integers(1, 40), st.integers(2, 40)), st.integers(0, 99))
@settings(max_examples=15)
def test_gradient_features_follow_their_definition(shape, seed):
    image = np.random.default_rng(seed).random(shape)
    dy, dx = (ndimage.sobel(image, axis, mode="constant") for axis in (0, 1))
    angle, step = np.arctan2(dy, dx), np.pi / 4
    off = np.abs((angle - step * np.arange(8)[:, None, None] + np.pi) % (2 * np.pi) - np.pi)
    planes = np.hypot(dx, dy) * np.sin(np.maximum(step - off, 0)) / np.sin(step)  # the law of sines
    pooled = pooling_weights(shape[0]) @ planes @ pooling_weights(shape[1]).T
    np.testing.assert_allclose(
        gradient_features(image[None])[0] ** 2, pooled / pooled.sum(), atol=1e-6
    )


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_hyperplane_distance_is_ridge_regression(count, seed):
    query, *members = np.random.default_rng(seed).normal(size=(7, 9))
    centre = np.mean(members[:count], axis=0)
    system = np.vstack([(members[:count] - centre).T, np.sqrt(0.1) * np.eye(count)])
    expected = np.linalg.lstsq(system, np.r_[query - centre, np.zeros(count)])[1]
    ours = hyperplane_squares(query[None], np.array([members]), np.arange(6)[None] < count, 0.1)
    np.testing.assert_allclose(ours, expected)


def test_neighbours_are_sorted_into_the_first_classes():
    classes, rows, real = by_class(np.array([[3, 0, 2, 1]]), np.array([5, 7, 7, 7]), 3, 2)
    assert (classes[0, :2].tolist(), rows[0, :2].tolist()) == ([7, 5], [[3, 2], [0, 0]])
    assert real[0].tolist() == [[True, True], [True, False], [False, False]]


@pytest.mark.parametrize("shape", [(12, 9), (56, 46)])
def test_many_classes_of_two_images_that_are_no_digits(shape):
    rng = np.random.default_rng(0)
    faces = smooth(rng.normal(size=(60, *shape)), shape[0] / 12)
    views = [
        shifted(faces, *move) + rng.normal(0, faces.std() / 5, faces.shape) for move in MOVES[:3]
    ]
    X, y = np.concatenate(views).reshape(180, -1), np.tile(np.arange(60), 3)
    model = ImageKNNClassifier(shape).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) > 0.95
    assert (y[model.deciding_rows(X[120:])] == model.predict(X[120:])[:, None]).all()


def test_classes_that_differ_only_in_contrast():
    X = np.random.default_rng(0).random(64) * np.array([1, 1.1, 3, 3.1])[:, None]
    model = ImageKNNClassifier().fit(X, list("aabb"))
    assert model.predict(X * 1.02).tolist() == list("aabb")


@pytest.mark.parametrize("metric", IMAGE_METRICS)
def test_numpy_gives_what_the_compiled_code_gives(digits, metric, request):
    X, y = np.vstack([digits[0][:90], np.zeros(64)])[:, :56], digits[1][:91]

    def answers():
        model = ImageKNNClassifier((7, 8), metric, n_neighbors=5, shortlist=30).fit(X, y)
        return *model.kneighbors(), model.predict_proba(None)

    compiled = answers()
    request.getfixturevalue("without_numba")
    for ours, theirs in zip(answers(), compiled, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("metric", ["hyperplane", "tangent", "idm"])
@pytest.mark.parametrize("options", [{}, {"shifts": True, "weights": "uniform"}])
def test_several_shortlists_at_once_predict_as_each_alone(dataset, metric, options):
    X, y = dataset("digits").data[:300], np.arange(300) % 7  # so that any change of rows shows
    model, lengths = ImageKNNClassifier(metric=metric, n_neighbors=3, **options), [40, 2, 9, 900]
    at_once = model.fit(X[:200], y[:200]).predict_by_shortlist(X[200:], lengths)
    alone = [model.set_params(shortlist=n).fit(X[:200], y[:200]).predict(X[200:]) for n in lengths]
    np.testing.assert_array_equal(at_once, alone)
