"""The Prometheus metrics. No label holds a team, a user or any text."""

from prometheus_client import Counter, Gauge, Histogram

LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

REQUESTS = Histogram(
    "pasaje_request_seconds", "HTTP requests.", ["route", "status"], buckets=LATENCY_BUCKETS
)
SEARCHES = Histogram(
    "pasaje_search_seconds", "Searches, through any interface.", ["kind"], buckets=LATENCY_BUCKETS
)
MODEL_CALLS = Histogram(
    "pasaje_model_call_seconds",
    "Calls to model servers.",
    ["route", "outcome"],
    buckets=LATENCY_BUCKETS,
)
CREDITS_CHARGED = Counter("pasaje_credits_charged", "Credits charged.")
QUEUE_DEPTH = Gauge("pasaje_queue_jobs", "Indexing jobs, waiting or under way.")
QUEUE_AGE = Gauge("pasaje_queue_oldest_seconds", "The age of the oldest of them.")
FAILING_BOOKS = Gauge("pasaje_failing_books", "Books whose indexing keeps failing.")
