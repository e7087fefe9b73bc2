"""From a manifest to a published report."""

from __future__ import annotations

import itertools
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from knnlab.checking import FAILED
from knnlab.export.exporters import EXPORTERS
from knnlab.export.outline import is_injected, tags_of
from knnlab.export.pandoc import find_pandoc
from knnlab.present import KEY
from knnlab.report import appendices
from knnlab.report.chapters import Chapter, our_notebooks
from knnlab.report.execute import cache_name, execute
from knnlab.report.joining import Joined, carried_files
from knnlab.report.manifest import Manifest
from knnlab.system.errors import BuildError, InputError, MissingData
from knnlab.system.files import OutputFolder, check_writable, write_together

AT_ONCE = 2  # chapters; more would pass the 2 GB that a build is allowed
CACHE = ".knnlab-cache"  # the folder that keeps the runs of our chapters
PROMPT = "待写"
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# These change from run to run, or from version to version, and no prose quotes them.
_UNQUOTED = re.compile(r"(?m)0x[0-9a-fA-F]+|<Figure size.*|^(CPU times|Wall time).*|.* per loop .*")


def _warn(warning: object) -> None:
    print(f"warning: {warning}", file=sys.stderr)


def _text(output: NotebookNode) -> str:
    if output.get("name") == "stdout":
        return output.text
    return output.get("data", {}).get("text/plain", "")


def _numbers(cell: NotebookNode) -> list[str]:
    text = "".join(map(_text, cell.get("outputs", [])))
    return _NUMBER.findall(_UNQUOTED.sub("", text))


def _warn_of_changed_numbers(chapter: Chapter, executed: NotebookNode) -> None:
    """Name each cell that now prints other numbers than it had saved, with the first of them."""
    saved = itertools.filterfalse(is_injected, chapter.notebook.cells)
    run = itertools.filterfalse(is_injected, executed.cells)
    for number, (before, now) in enumerate(zip(saved, run, strict=False), 1):
        if not _numbers(before):
            continue
        for old, new in itertools.zip_longest(_numbers(before), _numbers(now), fillvalue="nothing"):
            if old != new:
                _warn(
                    f"{chapter.source.name}, cell {number}: it now prints {new} where "
                    f"{old} was saved; check that your text quotes the new numbers"
                )
                break


def _warn_if_unfinished(chapter: Chapter, executed: NotebookNode) -> None:
    """Name the starter's prompts that are still there, and a check that failed."""
    count = 0
    for cell in executed.cells:
        if cell.cell_type == "markdown" and "notebook-only" not in tags_of(cell):
            count += cell.source.count(PROMPT)
        for output in cell.get("outputs", []):
            shown = "\n".join([*output.get("traceback", []), _text(output)])
            if found := re.search(rf"(?m)^({re.escape(FAILED)}.*)\n?(.*)", shown):
                _warn(f"{chapter.source.name}: your kNN fails its check: {found[1]}{found[2]}")
    if count:
        _warn(f"{chapter.source.name} still holds 待写 ({count}); write your own text there")


def _fetch_data(chapters: list[Chapter]) -> list[str]:
    """Fetch the sets that the chapters need. Return those that cannot be had, and tell them."""
    if not any(chapter.data for chapter in chapters):
        return []
    from knnlab.datasets.remote import REMOTE, load_remote  # a mere export is spared NumPy

    missing = []
    for name in REMOTE:
        try:
            if any(name in chapter.data for chapter in chapters):
                load_remote(name)
        except MissingData as error:
            _warn(error)
            missing.append(name)
    for chapter in chapters:
        chapter.missing = [name for name in missing if name in chapter.data]
    return missing


def _run_users(chapters: list[Chapter]) -> dict[Chapter, NotebookNode]:
    """Run the user's notebooks in order, as one may write what another reads."""
    to_run = []
    for chapter in chapters:
        name = chapter.source.name
        if chapter.is_ours or not chapter.has_code:
            continue
        if chapter.run:
            to_run.append(chapter)
            continue
        print(f"not running {name}; its saved outputs are printed", file=sys.stderr)
        if not chapter.has_outputs:
            _warn(f"{name} has no saved outputs")
        if chapter.parameters:
            _warn(f"{name} is not run, so its parameters have no effect")
    with ThreadPoolExecutor(1) as pool:  # the writers load meanwhile, when nothing else does
        pool.map(lambda kind: kind.load_writer(), EXPORTERS.values())
        return dict(execute(to_run))


def _run_ours(kept: dict[Chapter, Path], fresh: bool) -> dict[Chapter, NotebookNode]:
    """Reuse each chapter's run from the file that keeps it, or else run it and write that file."""
    if not kept:
        return {}
    import joblib

    from knnlab.datasets.remote import REMOTE

    done, alone, together = {}, [], []
    for chapter, path in kept.items():
        if path.is_file() and not fresh:
            print(f"reusing {chapter.source.name}, as nothing in it changed", file=sys.stderr)
            done[chapter] = nbformat.read(path, 4)
        elif chapter.runs_alone:
            alone.append(chapter)
        else:
            together.append(chapter)
    together.sort(key=lambda chapter: REMOTE.keys().isdisjoint(chapter.data))  # long ones first
    at_once = min(AT_ONCE, joblib.cpu_count())
    for chapter, notebook in itertools.chain(execute(together, at_once), execute(alone)):
        done[chapter] = notebook
        if cache_name(chapter) == kept[chapter].name:  # or else its files changed while it ran
            write_together({kept[chapter]: nbformat.writes(notebook).encode()})
    return done


def _notebook_names(chapters: list[Chapter]) -> dict[str, Chapter]:
    """Name each executed notebook. A report of one chapter keeps it beside the documents."""
    folder = "notebooks/" if len(chapters) > 1 else ""
    names: dict[str, Chapter] = {}
    for number, chapter in enumerate(chapters, 1):
        name = f"{folder}{chapter.source.stem}.ipynb"
        if name in names:
            name = f"{folder}{chapter.source.stem}-{number}.ipynb"
        if chapter.has_code:
            names[name] = chapter
    return names


def _add_appendices(joined: Joined, manifest: Manifest) -> None:
    for name in manifest.appendices:
        if name == "setup":
            joined.add_text(name, appendices.setup(joined.datasets, manifest.chapters))
        elif name == "source":
            joined.add_text(name, appendices.source())
        else:
            path = manifest.folder / Path(name).expanduser()
            chapter = Chapter(path, title=f"附录：{path.name}")
            joined.add(chapter, chapter.notebook)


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
    for warning in document.warnings:
        _warn(warning)
    return files


def build(manifest: Manifest, out: Path, figures: Path | None = None, fresh: bool = False) -> None:
    """Build a report in `out`, and copy the complete chapters' figures to `figures`."""
    folder = OutputFolder(out)
    find_pandoc()  # if there is none, that shows before the long run
    chapters = manifest.chapters
    names = _notebook_names(chapters)
    folder.check([*EXPORTERS, *names])
    if any((out / name).resolve() == c.source.resolve() for name in names for c in chapters):
        raise InputError(f"{out} holds one of the chapters; choose another --out")
    if figures:
        check_writable(figures / "figure.svg")

    missing = _fetch_data(chapters)
    executed = _run_users(chapters)
    kept = {chapter: out / CACHE / cache_name(chapter) for chapter in chapters if chapter.is_ours}
    executed |= _run_ours(kept, fresh)

    present = {chapter.source.name for chapter in chapters}
    absent = [path.name for path in our_notebooks().values() if path.name not in present]
    joined = Joined(manifest.exercises, absent)
    copies: dict[Path, bytes] = {}
    for chapter in chapters:
        notebook = executed.setdefault(chapter, chapter.notebook)
        _warn_of_changed_numbers(chapter, notebook)
        _warn_if_unfinished(chapter, notebook)
        own = joined.add(chapter, notebook)
        if figures and not chapter.missing:
            copies |= {figures / Path(n).name: own[n] for n in own if n.startswith("figures/")}
    if missing:
        joined.add_text("notice", appendices.notice(missing))
    _add_appendices(joined, manifest)

    print("rendering PDF, HTML and Word", file=sys.stderr)
    files = joined.files | export(joined, manifest)
    for name, chapter in names.items():
        files[name] = nbformat.writes(executed[chapter]).encode()
    if joined.datasets:
        rows = "".join(f"{name},{d['sha256']}\n" for name, d in joined.datasets.items())
        files["results/checksums.csv"] = f"dataset,sha256\n{rows}".encode("utf-8-sig")
    # An earlier result may be the very table that was read, and is then not to be removed.
    inputs = (path.resolve() for chapter in chapters for path in chapter.inputs)
    folder.publish(files, copies, whole=not any(p.is_relative_to(out.resolve()) for p in inputs))
    for path in set((out / CACHE).glob("?" * 64 + ".json")) - set(kept.values()):
        path.unlink(missing_ok=True)  # another build may have removed it
    if missing:
        _warn(f"digits stand in for {' and '.join(missing)}; see above for how to get the data")


def run_notebook(chapter: Chapter, out: Path) -> None:
    """Execute one notebook, and write it to `out` with its figures and results."""
    folder, name = OutputFolder(out), f"{chapter.source.stem}.ipynb"
    folder.check([name])
    if (out / name).exists() and (out / name).samefile(chapter.source):
        raise InputError(f"{chapter.source} is the input; choose another --out")
    _fetch_data([chapter])
    ((_, notebook),) = execute([chapter])
    _warn_if_unfinished(chapter, notebook)
    files = dict(carried_files(notebook.cells))
    folder.publish(files | {name: nbformat.writes(notebook).encode()}, {}, whole=False)
