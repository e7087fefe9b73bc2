"""The findings on a table, in English, for a terminal."""

from __future__ import annotations

from knnlab.data.reader import Table, listing
from knnlab.evaluation.stats import ALPHA
from knnlab.evaluation.tables import Evaluation, lookalikes, rare_classes

REASONS = {
    "identifier": "a row number, identifier or free text",
    "date": "a date or time",
    "constant": "the same in every row",
    "empty": "empty",
    "group": "the groups",
    "ignored": "not asked for",
}
METHODS = {"knn": "kNN", "svm": "SVM", "forest": "random forest", "majority": "majority class"}


def account(table: Table) -> list[str]:
    """Say in English what was read, and what was not."""
    gaps = table.data.isna().sum()
    lines = [
        f"{len(table.data)} rows; features ({len(table.features)}): {listing(table.features)}",
        f"label {table.label!r}, {len(table.classes)} classes: "
        + listing(f"{name} ({count})" for name, count in table.classes.items()),
    ]
    for reason, words in REASONS.items():
        if names := [name for name, why in table.left_out.items() if why == reason]:
            lines.append(f"left out as {words}: {listing(names)}")
    notes = {
        "the last column was taken for the label; --label can pick": table.rivals,
        "read from the sheet (--sheet picks another)": [table.sheet] if table.sheet else [],
        "encoded as categories": table.features_read_as("category"),
        "read as ticked or blank": table.features_read_as("tick"),
        f"{gaps.sum()} missing values, filled from the training rows, in": gaps.index[gaps > 0],
        f"rows set aside for having no label ({len(table.unlabelled)})": table.unlabelled,
        "rows taken for titles, notes or repeated headers": table.skipped,
        "classes with under 3 rows, too few to be learnt and tested": rare_classes(table.classes),
        "classes that differ only in case or spaces, kept apart": lookalikes(table.classes),
    }
    return lines + [f"{note}: {listing(items)}" for note, items in notes.items() if len(items)]


def describe(evaluation: Evaluation) -> str:
    """Return the findings as lines for a terminal."""
    found, lines = evaluation.findings(), account(evaluation.table)
    if found["duplicates"]:
        lines.append(
            f"rows that repeat an earlier one: {found['duplicates']}; "
            f"kept in its fold as possible copies: {found['copies']}"
        )
    lines += [
        "",
        f"chosen: k = {found['k']}, {found['metric']}, scaling {found['scale']}",
        f"nested {found['folds']}-fold accuracy, with 95% interval:",
    ]
    for row in evaluation.comparison.itertuples():
        ahead = "kNN is better" if row.accuracy < found["accuracy"] else "better than kNN"
        p = "p < 0.001" if row.p < 0.001 else f"p = {row.p:.3f}"
        verdict = f"  {ahead if row.p < ALPHA else 'no clear difference'} ({p})"
        if row.method == "knn":
            verdict = ""
        lines.append(
            f"  {METHODS[row.method]:15}{row.accuracy:.4f}  [{row.low:.4f}, {row.high:.4f}]"
            + verdict
        )
    if found["baseline_sample"]:
        lines.append(f"  (SVM and forest train on a sample of {found['baseline_sample']} rows)")
    lowest = sorted(found["recall"].items(), key=lambda item: item[1])
    recalls = listing(f"{name} {share:.2f}" for name, share in lowest)
    return "\n".join(
        [*lines, f"balanced accuracy {found['balanced_accuracy']:.4f}; recall: {recalls}"]
    )
