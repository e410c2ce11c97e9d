"""For `uvicorn app.main:app`, configured by DIGITS_* variables."""

from app.api.application import create_app
from app.settings import load_settings

app = create_app(load_settings())
