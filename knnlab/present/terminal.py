"""The findings on a table, in English, for a terminal."""

from __future__ import annotations

from knnlab.evaluation.division import rows_in_training
from knnlab.evaluation.evaluate import Evaluation
from knnlab.evaluation.folds import FOLDS
from knnlab.evaluation.protocol import LOPSIDED, Prediction
from knnlab.evaluation.scores import ALPHA, Scores
from knnlab.evaluation.selection import Selection
from knnlab.options import Protocol
from knnlab.present.findings import about_content, about_origin, about_table
from knnlab.system.errors import first_few
from knnlab.tables.newrows import NewRows, row_notes
from knnlab.tables.table import Table

METHODS = {
    "knn": "kNN",
    "image": "image classifier",
    "svm": "SVM",
    "forest": "random forest",
    "majority": "majority class",
}
MOST_SETTINGS = 60  # that are listed; --json has all
MOST_LISTED = 12  # classes, or columns


def account(table: Table) -> str:
    """Say what was read, and what was not."""
    return "\n".join(line for line, _ in about_table(table) if line)


def account_of_new(new: NewRows, table: Table) -> list[str]:
    """Say what is worth knowing of a second file."""
    rows = new.data.index
    lines = [line for line, _ in (*about_origin(new.layout, "--new-"), *about_content(new.layout))]
    if blank := [row for row in new.layout.blank if rows[0] < row < rows[-1]]:
        lines.append(f"empty rows, not written: {first_few(blank)}")
    if incomplete := rows[new.data.isna().any(axis=1)].tolist():
        lines.append(f"rows with missing values: {first_few(incomplete)}")
    if new.target is not None:
        if unseen := set(new.target.dropna()) - set(table.classes):
            lines.append(f"classes not seen in training: {first_few(sorted(unseen, key=str))}")
        if seen := rows_in_training(table, new):
            lines.append(
                f"rows that equal a training row or share its group, which flatters: {seen}"
            )
    unusual = [f"row {row}: {note}" for row, note in row_notes(new.data, table).items()]
    lines += unusual[:MOST_LISTED]
    if len(unusual) > MOST_LISTED:
        lines.append(f"and {len(unusual) - MOST_LISTED} more unusual rows")
    return [f"{new.name}: {line}" for line in lines]


def _choice(chosen: Selection, protocol: Protocol) -> list[str]:
    lines = []
    if chosen.copies:
        lines.append(
            f"copies of other rows, exact or nearly, kept in their fold: {chosen.copies} "
            "(--no-copies looks for none)"
        )
    if chosen.balanced:
        lines.append("choosing by balanced accuracy, with votes corrected for the classes' sizes")
        if protocol.scoring is None:
            lines[-1] += f", as one class has over {LOPSIDED:.0%} of the rows (--scoring overrules)"
    setting = f"k = {chosen.k}, {chosen.metric}, scaling {chosen.scale}"
    if chosen.reduce != "none":
        setting += f", reduce {chosen.reduce}"
    if chosen.weights != "uniform":
        setting += f", weights {chosen.weights}"
    return [*lines, f"chosen: {setting}"]


def _validation(chosen: Selection) -> str:
    count = len(chosen.splits)
    folds = "leave-one-out" if count == chosen.groups.max() + 1 > FOLDS else f"{count}-fold"
    return f"nested {folds}" if len(chosen.table) > 1 else folds


def _estimate(scores: Scores | Selection) -> str:
    return "accuracy {:.4f} [{:.4f}, {:.4f}]".format(scores.accuracy, *scores.interval)


def _recalls(scores: Scores) -> str:
    lowest = scores.by_class().recall.sort_values(kind="stable")
    recalls = first_few(f"{name} {share:.2f}" for name, share in lowest.items())
    return f"balanced accuracy {scores.balanced_accuracy:.4f}; recall: {recalls}"


def _comparison(evaluation: Evaluation) -> list[str]:
    lines = []
    knn_score = evaluation.comparison.accuracy[0]
    for row in evaluation.comparison.itertuples():
        line = f"  {METHODS[row.method]:17}{row.accuracy:.4f}  [{row.low:.4f}, {row.high:.4f}]"
        if row.method != "knn":
            ahead = "kNN is better" if row.accuracy < knn_score else "better than kNN"
            p = "p < 0.001" if row.p < 0.001 else f"p = {row.p:.3f}"
            line += f"  {ahead if row.p < ALPHA else 'no clear difference'} ({p})"
        lines.append(line)
    if skipped := [METHODS[method] for method in evaluation.baselines_skipped]:
        lines.append(f"  (skipped as too costly for this table: {', '.join(skipped)})")
    elif evaluation.baseline_sample:
        lines.append(f"  (SVM and forest train on a sample of {evaluation.baseline_sample} rows)")
    return lines


def _by_class(scores: Scores) -> list[str]:
    rows = scores.by_class().sort_values("recall", kind="stable")
    lines = ["precision  recall      F1    rows  class"]
    for row in rows.head(MOST_LISTED).itertuples():
        lines.append(
            f"{row.precision:9.3f}{row.recall:8.3f}{row.f1:8.3f}{row.rows:8}  {row.Index!r}"
        )
    if len(rows) > MOST_LISTED:
        lines.append(f"and {len(rows) - MOST_LISTED} classes with higher recall; --json has all")
    return lines


def describe(evaluation: Evaluation) -> str:
    """Return the findings as lines for a terminal."""
    chosen, scores = evaluation.selection, evaluation.scores
    score = "balanced accuracy" if evaluation.balanced else "accuracy"
    lines = ["", *_choice(chosen, evaluation.protocol)]
    if evaluation.protocol.names_settings and 1 < len(chosen.table) <= MOST_SETTINGS:
        columns = [*chosen.table.columns.drop(["correct", "total"]), "test_accuracy"]
        shown = evaluation.settings.filter(columns)
        lines.insert(1, shown.to_string(index=False, float_format="{:.4f}".format))
    if evaluation.test:
        lines.append(f"on the training rows alone, {_validation(chosen)} {_estimate(chosen)}")
        lines.append(f"{score} on {len(scores.truth)} test rows, with 95% interval:")
    else:
        lines.append(f"{_validation(chosen)} {score}, with 95% interval:")
    summary = f"accuracy {scores.accuracy:.4f}; balanced accuracy {scores.balanced_accuracy:.4f}"
    if scores.positive is not None:
        summary += f"; AUC {scores.roc()[2]:.4f}"
    lines += [*_comparison(evaluation), "", summary, *_by_class(scores)]
    for name, accuracy in list(evaluation.decisive.items())[:MOST_LISTED]:
        lines.append(
            f"{name!r} alone gives the label of {accuracy:.1%} of the rows; if the label was made "
            "from it, give --ignore, and if it names subjects or batches, --group"
        )
    if len(importance := evaluation.importance):
        lines += ["", "columns that matter, by the share of the vote that is lost without them:"]
        lines += [f"{loss:9.3f}  {name!r}" for name, loss in importance.head(MOST_LISTED).items()]
    return "\n".join(lines)


def describe_prediction(prediction: Prediction, table: Table, protocol: Protocol) -> str:
    """Say which model was used, how good it is expected to be, and how good it was."""
    chosen = prediction.selection
    lines = [*_choice(chosen, protocol), f"on TRAIN, {_validation(chosen)} {_estimate(chosen)}"]
    lines.append(f"  {_recalls(Scores(table.target, chosen.predictions))}")
    if prediction.image_accuracy:
        lines.append(
            f"using the image classifier, which gets {prediction.image_accuracy:.4f} there"
        )
    if scores := prediction.scores:
        lines.append(f"on the {len(scores.truth)} labelled rows of NEW, {_estimate(scores)}")
        lines.append(f"  {_recalls(scores)}")
    return "\n".join(lines)
