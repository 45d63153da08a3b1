"""A client of graphql-transport-ws."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

PROGRESS = "subscription($b: ID!) { indexProgress(bookToken: $b) { state paragraphsDone } }"


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, **message):
        self.connection.send(json.dumps(message))

    def receive(self):
        return json.loads(self.connection.recv(timeout=30))

    def subscribe(self, query=PROGRESS, id="1", **variables):
        self.send(type="subscribe", id=id, payload={"query": query, "variables": variables})
        return self.next()

    def next(self):
        """An event's data, the code of an error, or "complete"."""
        message = self.receive()
        if message["type"] == "complete":
            return "complete"
        errors = (
            message["payload"] if message["type"] == "error" else message["payload"].get("errors")
        )
        return (
            errors[0]["extensions"]["code"]
            if errors
            else message["payload"]["data"]["indexProgress"]
        )


@contextmanager
def socket_of(user, **options):
    url = f"{user.url.replace('http', 'ws')}/graphql"
    with connect(url, subprotocols=["graphql-transport-ws"], proxy=None, **options) as connection:
        socket = Socket(connection)
        socket.send(
            type="connection_init",
            payload={"Authorization": f"Bearer {user.secret}"} if user.secret else {},
        )
        assert socket.receive()["type"] == "connection_ack"
        yield socket
