"""The web pages: drawn on the server, with no script and nothing fetched from elsewhere."""

from fastapi import APIRouter

from gatekeeper.server.pages import acting, reading

router = APIRouter(include_in_schema=False)
router.include_router(reading.router)
router.include_router(acting.router)
