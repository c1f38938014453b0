"""`plumewatch sign-in`."""

from plumewatch.cli.client import Client, ServiceUrl
from plumewatch.cli.common import DataDir
from plumewatch.hub.settings import DEFAULTS


def sign_in(url: ServiceUrl = None, data_dir: DataDir = DEFAULTS.data_dir) -> None:
    """Print a link that signs a browser in to the console, once and within 15 minutes."""
    print(Client(url, data_dir).ask("POST", "session/link")["url"])
