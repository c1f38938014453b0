import pytest

# These take longest. If one started last, the other workers would sit idle until it ended.
LONGEST = ("test_the_demo_stack", "examples[training]", "examples[alarms]", "examples[satellite]")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not any(name in item.name for name in LONGEST))
