"""Serves Prometheus's metrics, as a separate application that the public port cannot reach."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from models.database import Database
from models.engine import is_outage
from services import metrics
from services.indexing.jobs import read_backlog


def metrics_app(db: Database) -> Starlette:
    async def scrape(_: Request) -> Response:
        figures = [float("nan")] * 3
        try:
            jobs, oldest, failures = await read_backlog(db)
            figures = [jobs, oldest, len(failures)]
        except Exception as error:
            if not is_outage(error):
                raise
        gauges = (metrics.QUEUE_DEPTH, metrics.QUEUE_AGE, metrics.FAILING_BOOKS)
        for gauge, figure in zip(gauges, figures, strict=True):
            gauge.set(figure)
        return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return Starlette(routes=[Route("/metrics", scrape)])
