"""Where the project's own files are, in a checkout and in an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT = None if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent
NOTEBOOKS = (CHECKOUT or PACKAGE) / "notebooks"
SONAR = (CHECKOUT or PACKAGE) / "data" / "sonar.all-data"
KNN_CORE = PACKAGE.with_name("knn_core.py")
