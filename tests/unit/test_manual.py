"""The manual's links lead somewhere, and the source files that it names exist."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# The changelog names files that have moved, so only its links are checked.
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
# The manual gives the service's files from its package, and all others from the checkout.
ROOTS = [CHECKOUT, CHECKOUT / "service/plumewatch"]
MODULE_ROOTS = [CHECKOUT / name for name in ("", "service", "models", "export")]
# These are in a site's data folder or in a bundle.
USERS_FILES = {"evidence/", "held-back/", "outlines/", "bundle/install.py"}


def broken_links(text, page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def missing_sources(text):
    text = re.sub(r"\[[^\]]*\]\([^)]*\)", "", text)
    paths = re.findall(r"(?<![\w/.-])[\w/-]+\.(?:py|m?js)\b", text)
    # What begins with plumewatch/ is an MQTT topic.
    paths += re.findall(r"(?<=`)(?!plumewatch/)\w[\w/-]*/(?=`)", text)
    paths += re.findall(r"(?<![\w/.-])(?:docker|models|tests)/[\w/.-]*\w", text)
    for path in sorted(set(paths) - USERS_FILES):
        if not any((root / path).exists() for root in ROOTS):
            yield path
    for module in re.findall(r"python -m ((?:plumewatch|benchmarks)[\w.]*\w)", text):
        stem = module.replace(".", "/")
        names = (f"{stem}.py", f"{stem}/__main__.py")
        if not any((root / name).exists() for root in MODULE_ROOTS for name in names):
            yield module


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    assert list(broken_links(page.read_text(), page)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_named_source_files_exist(page):
    assert list(missing_sources(page.read_text())) == []


def test_a_wrong_reference_is_found():
    text = (
        "[a](docs/none.md) [b](#none) [c](#limits) `hub/none.py` `hub/hub.py` `none/` `hub/` "
        "`docker/none.yml` python -m benchmarks.none"
    )
    assert list(broken_links(text, PAGES[0])) == ["docs/none.md#", "#none"]
    missing = ["docker/none.yml", "hub/none.py", "none/", "benchmarks.none"]
    assert list(missing_sources(text)) == missing
