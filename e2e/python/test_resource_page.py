from tools import resource_page


def test_the_page_is_what_the_crd_gives():
    is_current = resource_page.PAGE.read_text() == resource_page.render()
    assert is_current, "docs/resource.md is stale. Run scripts/generate."
