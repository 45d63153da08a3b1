"""A model server for tests, which records its calls and misbehaves on request."""

import functools
import hashlib
import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from services.answers.prompts import READING, REWORDING


@functools.lru_cache(10_000)
def word_vector(word, dimensions, flavour):
    seed = hashlib.sha256(f"{flavour} {word}".encode()).digest()
    return np.random.default_rng(list(seed)).standard_normal(dimensions)


def completion(content, finish="stop", **more):
    choice = {"message": {"content": content}, "finish_reason": finish}
    return 200, {"choices": [choice], **more}, {}


def reading_of(prompt):
    """A question is covered by the paragraphs that have its last word."""
    word = re.findall(r"\w+", re.findall(r"(?m)^Question: (.*)", prompt)[-1])[-1].lower()
    paragraphs = re.findall(r"(?m)^\[(\d+)\] (?:\(introduced by: .*?\) )?(.*)", prompt)
    sources = [f"SOURCE {n}: {text[:200]}\n" for n, text in paragraphs if word in text.lower()]
    if not sources:
        return "VERDICT: NOT_FOUND\nANSWER: The passages do not say."
    return f"{''.join(sources)}VERDICT: COVERED\nANSWER: The passages say so."


class StubModel(ThreadingHTTPServer):
    """A text's vector is the sum of one random vector for each word, so shared words are close."""

    request_queue_size = 256

    def __init__(self, dimensions=256, flavour=""):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.dimensions, self.flavour = dimensions, flavour
        self.calls, self.last_request = [], None
        self.prompts, self.synopsis = [], "Somebody waits for a boat."
        self.rephrasings = ["A guess."]
        self._rule, self.relevance = None, {True: 1, False: 0}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up in these tests."""

    def texts_with(self, word):
        return [text for call in self.calls for text in call if word in text]

    def reply(self, texts):
        self.calls.append(texts)
        if override := self._rule and self._rule(texts):
            return override
        data = [{"index": n, "embedding": self._vector(text)} for n, text in enumerate(texts)]
        return 200, {"data": data[1:] + data[:1]}, {}

    def rerank(self, documents):
        """It likes the word "favourite", whatever the question."""
        self.calls.append(documents)
        results = [
            {"index": n, "relevance_score": self.relevance["favourite" in text]}
            for n, text in enumerate(documents)
        ]
        return (self._rule and self._rule(documents)) or (200, {"results": results[::-1]}, {})

    def chat(self, request):
        prompt = "\n".join(message["content"] for message in request["messages"])
        self.prompts.append(prompt)
        if override := self._rule and self._rule([prompt]):
            return override
        if prompt.startswith(REWORDING):
            return completion("\n".join(f"{n}. {one}" for n, one in enumerate(self.rephrasings, 1)))
        return completion(reading_of(prompt) if prompt.startswith(READING) else self.synopsis)

    def reading(self, reply):
        """While the block lasts, that is its reply when it is asked to read."""
        return self.ruled_by(lambda texts: texts[0].startswith(READING) and completion(reply))

    def _vector(self, text):
        words = re.findall(r"\w+", text.lower()) or [text]
        return sum(word_vector(word, self.dimensions, self.flavour) for word in words).tolist()

    @contextmanager
    def ruled_by(self, rule):
        """`rule(texts)` gives (status, body, headers), or nothing to let the call through."""
        outer, self._rule = self._rule, lambda texts: rule(texts) or (outer and outer(texts))
        try:
            yield
        finally:
            self._rule = outer

    def refusing(self, status, when=lambda texts: True, headers=None):
        return self.ruled_by(
            lambda texts: when(texts) and (status, {"input": texts}, headers or {})
        )

    @contextmanager
    def holding(self, word, after=0):
        """Calls with the word, but the first `after`, wait until the block ends.

        Yields an event that is set once one is waiting.
        """
        arrived, released, calls = threading.Event(), threading.Event(), itertools.count()

        def hold(texts):
            if any(word in text for text in texts) and next(calls) >= after:
                arrived.set()
                released.wait(60)

        with self.ruled_by(hold):
            try:
                yield arrived
            finally:
                released.set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.last_request = self.path, self.headers, request
        if self.path.endswith("/rerank"):
            status, body, headers = self.server.rerank(request["documents"])
        elif self.path.endswith("/chat/completions"):
            status, body, headers = self.server.chat(request)
        else:
            status, body, headers = self.server.reply(request["input"])
        encoded = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(encoded)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(encoded)

    def log_message(self, *_):
        pass
