"""The client for chat servers, in OpenAI's protocol. Synopses and answers both use it.

The client sends neither `temperature` nor `response_format`, since some models reject one or the
other.
"""

import re
from typing import Any

from services.model_client import InputRefused, ModelError, ModelServer
from services.text.characters import UNSTORABLE
from services.text.chunks import weight

REPLY_TOKENS = 8192  # The limit on a reply's length. A model's reasoning counts towards it.
# The ways to limit a reply's length, tried in order. OpenAI's reasoning models reject `max_tokens`,
# Ollama ignores `max_completion_tokens`, and a server with a small context window may reject so
# high a limit under either name.
REPLY_LIMITS: tuple[dict[str, int], ...] = (
    {"max_tokens": REPLY_TOKENS},
    {"max_completion_tokens": REPLY_TOKENS},
    {},
)
NAMES_THE_LIMIT = re.compile(rb"max_(new_|completion_)?tokens|in the completion")
NAMES_THE_WINDOW = re.compile(rb"context[ _](size|length|window)|prompt is too long")
NAMES_A_FILTER = b"content_filter"
# Matches a model's reasoning. A chat template may put the opening tag in the prompt, so that the
# reply has only the closing tag.
REASONING = re.compile(r"\A.*</(think|thought)>|\A\s*<(think|thought)>.*", re.DOTALL)
SMALLEST_WINDOW = 1000  # The smallest context window that is assumed, in tokens.
# The typical and the highest number of characters per token, averaged over a long text. A Han
# character counts as three characters.
USUAL_TOKEN, LONGEST_TOKEN = 4, 7


class WindowTooSmall(InputRefused):
    def __init__(self) -> None:
        super().__init__("its context window is too small for the request")


class ChatClient(ModelServer):
    _limit = 0  # The index of the entry in REPLY_LIMITS that the server last accepted.

    async def reply(self, instructions: str, request: str, seconds: float) -> str:
        """Return the model's whole reply, without its reasoning.

        Raises ModelError on failure, or its subclass InputRefused if this particular request is the
        cause.
        """
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": request},
        ]
        completion = await self._complete(messages, seconds)
        try:
            _check_read_whole(completion, weight(instructions) + weight(request))
            return _text_of(completion["choices"][0])
        except (LookupError, TypeError, AttributeError):
            raise ModelError("its reply is not a chat completion") from None

    async def _complete(self, messages: list[dict[str, str]], seconds: float) -> Any:
        limit = self._limit
        while True:
            try:
                request = {"messages": messages, **REPLY_LIMITS[limit]}
                completion = await self.post("chat/completions", request, seconds)
            except InputRefused as error:
                if REPLY_LIMITS[limit] and NAMES_THE_LIMIT.search(error.body):
                    limit += 1
                elif NAMES_THE_WINDOW.search(error.body):
                    raise WindowTooSmall from None
                elif NAMES_A_FILTER in error.body:
                    raise InputRefused("it declined") from None
                else:
                    raise
            else:
                self._limit = limit
                return completion


def _check_read_whole(completion: Any, sent: int) -> None:
    """Raise WindowTooSmall if the reported token count shows that the prompt was truncated.

    Ollama truncates prompts silently.
    """
    tokens = (completion.get("usage") or {}).get("prompt_tokens") or 0
    # A context window's size is usually a power of two, and a truncated prompt's token count is at
    # or just below that size.
    fills_a_window = any(count.bit_count() == 1 for count in range(tokens, tokens + 4))
    if SMALLEST_WINDOW <= tokens < sent / (USUAL_TOKEN if fills_a_window else LONGEST_TOKEN):
        raise WindowTooSmall


def _text_of(choice: Any) -> str:
    ending, message = choice.get("finish_reason") or "", choice.get("message") or {}
    if ending.startswith(("content_filter", "refusal")) or message.get("refusal"):
        raise InputRefused("it declined")
    if ending == "length":
        raise InputRefused("its reply is too long")
    text = REASONING.sub("", message.get("content") or "").strip()
    if not any(map(str.isalpha, text)) or UNSTORABLE.search(text):
        raise InputRefused("its reply has no text in it")
    return text
