from app import __version__


def test_the_version_is_printed(digits):
    assert digits("--version").stdout == f"digit-server {__version__}\n"
