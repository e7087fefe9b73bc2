"""The findings on a table, in English, for a terminal."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from knnlab.evaluation.evaluate import Evaluation, rows_in_training
from knnlab.evaluation.folds import FOLDS
from knnlab.evaluation.protocol import LOPSIDED, Prediction
from knnlab.evaluation.scores import ALPHA, Scores
from knnlab.evaluation.selection import Selection
from knnlab.options import Protocol
from knnlab.tables.layout import Layout
from knnlab.tables.newrows import NewRows, row_notes
from knnlab.tables.stated import listing
from knnlab.tables.table import Table

REASONS = {
    "identifier": "a row number or identifier",
    "free text": "free text (docs/tables.md#free-text shows how to use it)",
    "date": "a date or time",
    "constant": "the same in every row",
    "empty": "empty",
    "recodes label": "a recoding of the label, which gives the answer away",
    "row order": "following the order of the rows, which are sorted by class",
    "group": "the groups, each of which stays in one fold (--no-group stops that)",
    "ignored": "not asked for",
}
METHODS = {
    "knn": "kNN",
    "image": "image classifier",
    "svm": "SVM",
    "forest": "random forest",
    "majority": "majority class",
}
MOST_SETTINGS = 60  # that are listed; --json has all
MOST_LISTED = 12  # classes, or columns


def _notes(notes: Mapping[str, Collection[object]]) -> list[str]:
    return [f"{note}: {listing(items)}" for note, items in notes.items() if len(items)]


def _storage(layout: Layout, prefix: str) -> list[str]:
    """Say how a file was opened. `prefix` starts the names of the options that change it."""
    lines = _notes(
        {
            f"read from the sheet ({prefix}sheet picks another)": [layout.origin.sheet]
            if layout.origin.sheet
            else [],
            "rows taken for titles, notes, totals or repeated headers": layout.other_rows.skipped,
            "files that are not images, and were not read": layout.images.other_files,
        }
    )
    if encoding := layout.origin.other_encoding:
        lines.append(f"read as {encoding} ({prefix}encoding picks another)")
    if layout.images.resized:
        lines.append(f"images resized to {layout.images.shape}: {layout.images.resized}")
    return lines


def account(table: Table) -> list[str]:
    """Say what was read, and what was not."""
    missing = table.data.isna().sum()
    features = f"features ({len(table.features)}): {listing(table.features)}"
    if table.image_shape:
        features = "images of {} × {} pixels".format(*table.image_shape)
    lines = [
        f"{len(table.data)} rows; {features}",
        f"label {table.label!r}, {len(table.classes)} classes: "
        + listing(f"{name} ({count})" for name, count in table.classes.items()),
    ]
    for reason, words in REASONS.items():
        if names := [name for name, why in table.left_out.items() if why == reason]:
            lines.append(f"left out as {words}: {listing(names, 40)}")
    if trial := table.trial:
        lines.append(
            f"a quick cross-validation scores {trial.score_with:.2f} with "
            f"{listing(trial.suspects)}, and {trial.score_without:.2f} without (--keep overrules)"
        )
    if table.is_label_assumed:
        which = "the last column, " if table.label == table.columns[-1] else ""
        others = listing(table.rivals) or "another"
        lines.append(
            f"the label was assumed to be {which}{table.label!r}; --label can pick {others}"
        )
    merged = [f"{text} → {name}" for text, name in table.merged_spellings().items()]
    notes = {
        "dates and times, read as a number of days": table.features_read_as("date"),
        "encoded as categories": table.features_read_as("category"),
        "read as ticked or blank": table.features_read_as("tick"),
        f"{missing.sum()} missing values, in": missing.index[missing > 0],
        f"rows set aside for having no label ({len(table.unlabelled)})": table.unlabelled,
        "classes with under 3 rows, too few to be learnt and tested": table.rare_classes(),
        "spellings taken for one class": merged,
        "classes that differ only in case or spaces, kept apart": table.lookalikes(),
    }
    return lines + _notes(notes) + _storage(table.layout, "--")


def account_of_new(new: NewRows, table: Table) -> list[str]:
    """Say what is worth knowing of a second file."""
    rows = new.data.index
    notes: dict[str, Collection[object]] = {
        "empty rows, not written": [
            n for n in new.layout.other_rows.blank if rows[0] < n < rows[-1]
        ],
        "rows with missing values": rows[new.data.isna().any(axis=1)].tolist(),
    }
    if new.target is not None:
        notes["classes not seen in training"] = sorted(
            set(new.target.dropna()) - set(table.classes), key=str
        )
    lines = _storage(new.layout, "--new-") + _notes(notes)
    unusual = [f"row {row}: {note}" for row, note in row_notes(new.data, table).items()]
    lines += unusual[:MOST_LISTED]
    if len(unusual) > MOST_LISTED:
        lines.append(f"and {len(unusual) - MOST_LISTED} more unusual rows")
    if new.target is not None and (seen := rows_in_training(table, new)):
        lines.append(f"rows that equal a training row or share its group, which flatters: {seen}")
    return [f"{new.name}: {line}" for line in lines]


def _choice(chosen: Selection, protocol: Protocol) -> list[str]:
    lines, parts = [], [f"k = {chosen.k}", chosen.metric, f"scaling {chosen.scale}"]
    if chosen.copies:
        lines.append(
            f"copies of other rows, exact or nearly, kept in their fold: {chosen.copies} "
            "(--no-copies looks for none)"
        )
    if chosen.balanced:
        lines.append("choosing by balanced accuracy, with votes corrected for the classes' sizes")
        if protocol.scoring is None:
            lines[-1] += f", as one class has over {LOPSIDED:.0%} of the rows (--scoring overrules)"
    if chosen.reduce != "none":
        parts.append(f"reduce {chosen.reduce}")
    if chosen.weights != "uniform":
        parts.append(f"weights {chosen.weights}")
    return [*lines, f"chosen: {', '.join(parts)}"]


def _validation(chosen: Selection) -> str:
    count = len(chosen.splits)
    folds = "leave-one-out" if count == chosen.groups.max() + 1 > FOLDS else f"{count}-fold"
    return f"nested {folds}" if len(chosen.table) > 1 else folds


def _estimate(scores: Scores | Selection) -> str:
    return "accuracy {:.4f} [{:.4f}, {:.4f}]".format(scores.accuracy, *scores.interval)


def _recalls(scores: Scores) -> str:
    lowest = scores.by_class().recall.sort_values(kind="stable")
    recalls = listing(f"{name} {share:.2f}" for name, share in lowest.items())
    return f"balanced accuracy {scores.balanced_accuracy:.4f}; recall: {recalls}"


def _comparison(evaluation: Evaluation) -> list[str]:
    lines, knn_score = [], evaluation.comparison.accuracy[0]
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
