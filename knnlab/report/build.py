"""From a manifest to a published report."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import joblib
import nbformat
from nbformat import NotebookNode

from knnlab.checking import FAILED
from knnlab.datasets.remote import REMOTE, load_remote
from knnlab.export.exporters import EXPORTERS
from knnlab.export.outline import KEY
from knnlab.export.pandoc import find_pandoc
from knnlab.report import appendices
from knnlab.report.chapters import PATHS, Chapter, our_notebooks
from knnlab.report.execute import Cache, execute
from knnlab.report.joining import Joined, carried_files
from knnlab.report.manifest import Manifest
from knnlab.system.errors import BuildError, InputError, MissingData
from knnlab.system.files import OutputFolder, check_writable

PROMPT = "待写"
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# These change from run to run, or from version to version, and no prose quotes them.
_UNQUOTED = re.compile(r"(?m)0x[0-9a-fA-F]+|<Figure size.*|^(CPU times|Wall time).*|.* per loop .*")


def _text(output: NotebookNode) -> str:
    if output.get("name") == "stdout":
        return output.text
    return output.get("data", {}).get("text/plain", "")


def _numbers(cell: NotebookNode) -> list[str]:
    text = "".join(map(_text, cell.get("outputs", [])))
    return _NUMBER.findall(_UNQUOTED.sub("", text))


def changed_numbers(chapter: Chapter, executed: NotebookNode) -> Iterator[str]:
    """Name each cell that now prints other numbers than it had saved, with the first of them."""
    saved, run = (
        [
            cell
            for cell in notebook.cells
            if "injected-parameters" not in cell.metadata.get("tags", [])
        ]
        for notebook in (chapter.notebook, executed)
    )
    for number, (before, now) in enumerate(zip(saved, run, strict=False), 1):
        pairs = itertools.zip_longest(_numbers(before), _numbers(now), fillvalue="nothing")
        changes = [(old, new) for old, new in pairs if old != new]
        if changes and _numbers(before):
            yield (
                f"{chapter.source.name}, cell {number}: it now prints {changes[0][1]} where "
                f"{changes[0][0]} was saved; check that your text quotes the new numbers"
            )


def unfinished(chapter: Chapter, notebook: NotebookNode) -> Iterator[str]:
    """Name the starter's prompts that are still there, and a check that failed."""
    printed = [c for c in notebook.cells if "notebook-only" not in c.metadata.get("tags", [])]
    if count := sum(cell.source.count(PROMPT) for cell in printed if cell.cell_type == "markdown"):
        yield f"{chapter.source.name} still holds 待写 ({count}); write your own text there"
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            lines = [*output.get("traceback", []), *_text(output).splitlines()]
            if found := [i for i, line in enumerate(lines) if line.startswith(FAILED)]:
                diagnosis = "".join(lines[found[0] : found[0] + 2])
                yield f"{chapter.source.name}: your kNN fails its check: {diagnosis}"


AT_ONCE = 2  # chapters; more would pass the 2 GB that a build is allowed


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _takes_saved_outputs(chapter: Chapter) -> bool:
    return chapter.has_code and not chapter.run


def _with_data(chapters: Sequence[Chapter]) -> list[Chapter]:
    """Fetch the sets that the chapters need, and tell each chapter which cannot be had."""
    missing = []
    for name in REMOTE:
        try:
            if any(name in chapter.data for chapter in chapters if chapter.run):
                load_remote(name)
        except MissingData as error:
            _warn([str(error)])
            missing.append(name)
    return [
        replace(chapter, missing=tuple(n for n in missing if n in chapter.data and chapter.run))
        for chapter in chapters
    ]


def _run_all(chapters: dict[int, Chapter], cache: Cache, fresh: bool) -> dict[int, NotebookNode]:
    """Run the user's notebooks in order, as one may write what another reads; then ours."""
    done = {i: c.notebook for i, c in chapters.items() if not (c.has_code and c.run)}
    for chapter in filter(_takes_saved_outputs, chapters.values()):
        print(f"not running {chapter.source.name}; its saved outputs are printed", file=sys.stderr)
        if not chapter.has_outputs:
            _warn([f"{chapter.source.name} has no saved outputs"])
        if chapter.parameters:
            _warn([f"{chapter.source.name} is not run, so its parameters have no effect"])

    def run(numbers: list[int], at_once: int) -> None:
        for position, notebook in execute([chapters[i] for i in numbers], at_once):
            done[i := numbers[position]] = notebook
            if chapters[i].is_ours:
                cache.save(chapters[i], notebook)
            _warn(changed_numbers(chapters[i], notebook))

    with ThreadPoolExecutor(1) as pool:  # the writers load meanwhile, when nothing else does
        pool.map(lambda kind: kind.load_writer(), EXPORTERS.values())
        run([i for i, chapter in chapters.items() if i not in done and not chapter.is_ours], 1)
    for i in set(chapters) - set(done):
        if (earlier := cache.load(chapters[i])) and not fresh:
            print(f"reusing {chapters[i].source.name}, as nothing in it changed", file=sys.stderr)
            done[i] = earlier
    left = [i for i in chapters if i not in done]
    left.sort(key=lambda i: not set(chapters[i].data) & set(REMOTE))  # the long ones first
    run([i for i in left if not chapters[i].runs_alone], min(AT_ONCE, joblib.cpu_count()))
    run([i for i in left if chapters[i].runs_alone], 1)
    return done


def _notebook_names(chapters: Sequence[Chapter]) -> list[str]:
    """Name each executed notebook. A report of one chapter keeps it beside the documents."""
    folder, names = "notebooks/" if len(chapters) > 1 else "", []
    for i, chapter in enumerate(chapters, 1):
        name = f"{folder}{chapter.source.stem}.ipynb"
        names.append(f"{folder}{chapter.source.stem}-{i}.ipynb" if name in names else name)
    return names


def _add_appendices(joined: Joined, manifest: Manifest) -> None:
    if joined.datasets:
        rows = "".join(f"{name},{d['sha256']}\n" for name, d in joined.datasets.items())
        joined.files["results/checksums.csv"] = f"dataset,sha256\n{rows}".encode()
    for name in manifest.appendices:
        if name == "setup":
            joined.add_text(name, _setup(joined, manifest))
        elif name == "source":
            joined.add_text(name, appendices.source())
        else:
            listing = Chapter(
                manifest.folder / Path(name).expanduser(), title=f"附录：{Path(name).name}"
            )
            joined.add(listing, listing.notebook)


def _setup(joined: Joined, manifest: Manifest) -> str:
    values = (
        {**chapter.defaults, **chapter.parameters} for chapter in manifest.chapters if chapter.run
    )
    seeds = [some["seed"] for some in values if "seed" in some]
    not_run = [c.source.name for c in manifest.chapters if _takes_saved_outputs(c)]
    return appendices.setup(joined.datasets, seeds, not_run)


def export(joined: Joined, manifest: Manifest) -> dict[str, bytes]:
    """Return the report in each format. The notebook is read once, and written by each exporter."""
    outline = replace(manifest, parts=joined.parts)
    exporters = {name: kind(exercises=manifest.exercises) for name, kind in EXPORTERS.items()}
    try:
        document, _ = exporters["report.pdf"].read(joined.notebook, {KEY: outline})
    except nbformat.ValidationError as error:
        raise BuildError(
            f"a notebook is damaged; save it again in Jupyter ({error.message})"
        ) from None
    if document.dead_references:
        raise BuildError("\n".join(document.dead_references))
    with ThreadPoolExecutor() as pool:
        written = pool.map(lambda exporter: exporter.write(document), exporters.values())
        files = dict(zip(exporters, written, strict=True))
    _warn(document.warnings)
    return files


def build(manifest: Manifest, out: Path, figures: Path | None = None, fresh: bool = False) -> None:
    """Build a report in `out`, and copy the complete chapters' figures to `figures`."""
    folder, cache = OutputFolder(out), Cache(out)
    find_pandoc()  # if there is none, that shows before the long run
    chapters, names = manifest.chapters, _notebook_names(manifest.chapters)
    folder.check([*EXPORTERS, *(n for n, c in zip(names, chapters, strict=True) if c.has_code)])
    if any((out / name).resolve() == c.source.resolve() for name in names for c in chapters):
        raise InputError(f"{out} holds one of the chapters; choose another --out")
    if figures:
        check_writable(figures / "figure.svg")
    chapters = _with_data(chapters)
    executed = _run_all(dict(enumerate(chapters)), cache, fresh)

    present = {chapter.source.name for chapter in chapters}
    absent = [path.name for path in our_notebooks().values() if path.name not in present]
    joined = Joined(manifest.exercises, absent)
    notebooks: dict[str, bytes] = {}
    copies: dict[Path, bytes] = {}
    for i, chapter in enumerate(chapters):
        _warn(unfinished(chapter, executed[i]))
        own = joined.add(chapter, executed[i])
        if chapter.has_code:
            notebooks[names[i]] = nbformat.writes(executed[i]).encode()
        if figures and not chapter.missing:
            copies |= {figures / Path(n).name: own[n] for n in own if n.startswith("figures/")}
    if missing := [name for name in REMOTE if any(name in c.missing for c in chapters)]:
        joined.add_text("notice", f"# 摘要\n\n{appendices.notice(missing)}")
    _add_appendices(joined, manifest)
    print("rendering PDF, HTML and Word", file=sys.stderr)
    rendered = export(joined, manifest)
    # An earlier result may be the very table that was read, and is then not to be removed.
    inputs = [Path(str(c.parameters[n])) for c in chapters for n in PATHS if c.parameters.get(n)]
    whole = not any(path.resolve().is_relative_to(out.resolve()) for path in inputs)
    folder.publish(joined.files | notebooks | rendered, copies, whole=whole)
    cache.prune()
    if missing:
        _warn([f"digits stand in for {' and '.join(missing)}; see above for how to get the data"])


def run_notebook(chapter: Chapter, out: Path) -> None:
    """Execute one notebook, and write it to `out` with its figures and results."""
    folder, name = OutputFolder(out), f"{chapter.source.stem}.ipynb"
    folder.check([name])
    if (out / name).exists() and (out / name).samefile(chapter.source):
        raise InputError(f"{chapter.source} is the input; choose another --out")
    ((_, notebook),) = execute(_with_data([chapter]))
    _warn(unfinished(chapter, notebook))
    files = {n: content for cell in notebook.cells for n, content in carried_files(cell).items()}
    folder.publish(files | {name: nbformat.writes(notebook).encode()}, {}, whole=False)
