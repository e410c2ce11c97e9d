import pytest


# Not for the whole session: Playwright keeps an event loop running, which `asyncio.run` refuses.
@pytest.fixture(scope="module")
def browser():
    from tests.web.browsing import chromium  # skips if Playwright is missing

    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it logs an error, or asks for anything outside `base`."""
    from tests.web.browsing import DESKTOP

    contexts, faults = [], []

    def open_page(base, path="", *, refusals=(422,), **device):
        # Chromium logs every 4xx answer, even one that the page expects and handles.
        expected = tuple(f"the server responded with a status of {code}" for code in refusals)

        def check_message(message):
            if message.type == "error" and not any(text in message.text for text in expected):
                faults.append(message.text)

        def check_request(request):
            if not request.url.startswith((f"{base}/", "data:", "blob:")):
                faults.append(f"asked for {request.url}")

        contexts.append(browser.new_context(**(DESKTOP | device)))
        page = contexts[-1].new_page()
        page.on("console", check_message)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", check_request)
        page.goto(f"{base}/{path}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
