"""The application for an ASGI server of your own: `uvicorn handsell.main:app`."""

from handsell.api.app import create_app
from handsell.settings import load_settings

app = create_app(load_settings())
