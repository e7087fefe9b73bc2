"""A Jupyter Server extension, without which JupyterLab's menu cannot reach our exporters.

The server's own route takes no hyphen in an exporter's name. jupyter_route.json turns this on.
"""

from jupyter_server.base.handlers import path_regex
from jupyter_server.nbconvert.handlers import NbconvertFileHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    route = url_path_join(server.base_url, rf"nbconvert/(?P<format>knnlab-\w+){path_regex}")
    server.web_app.add_handlers(".*$", [(route, NbconvertFileHandler)])
