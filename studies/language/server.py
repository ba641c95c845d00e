"""An OpenAI-compatible server, whose every reply is saved before it is used."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

from choicegym.support.journal import append_to_journal, read_journal

FORMAT = "choicegym replies, 1"
# A shorter key is a placeholder, such as "none", which an ordinary reply may hold.
SHORTEST_SECRET = 8


class Reply(TypedDict):
    reply: str
    is_cut: bool
    prompt_tokens: int


class RefusedError(ValueError):
    """The server found fault with the request itself, as it does with one that is too long."""


class Server:
    """Asks `model` at `base_url`, unless the file `replies` holds the answer already."""

    def __init__(self, model: str, base_url: str, key: str, replies: Path, **client: Any) -> None:
        import openai

        parts = urlsplit(base_url) if isinstance(base_url, str) else None
        if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(
                "base_url must be the server's address, as in 'http://127.0.0.1:8000/v1'."
            )
        if parts.username or parts.password or parts.query:
            raise ValueError(
                "base_url is saved with the replies, so it may hold no password or query. Put the "
                "key in the environment variable CHOICEGYM_API_KEY."
            )
        if not (key.isascii() and key.isprintable()):
            raise ValueError("The API key holds a line break or another character that no key has.")
        self.model, self.address, self.path = model, base_url.rstrip("/"), replies
        # Left to itself, the client would send OpenAI's account details to any server.
        custom = re.findall(r"^\s*([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), openai.omit)
        key = key or "none"
        headers["Authorization"] = f"Bearer {key}"
        self._client = openai.OpenAI(
            base_url=base_url, api_key=key, default_headers=headers, **client
        )
        self._lock = threading.Lock()
        self._saved: dict[str, Reply] = {}
        self._save: Callable[[str], None]

    @property
    def how_to_resume(self) -> str:
        return f"The replies so far are in {self.path}, and running this again goes on from them."

    @contextmanager
    def opened(self) -> Iterator[None]:
        header = {"format": FORMAT, "model": self.model, "server": self.address}
        if self.path.is_dir():
            raise ValueError(f"The replies go in a file, and {self.path} is a folder.")
        theirs, records = read_journal(self.path) if self.path.exists() else (header, [])
        if theirs.get("format") != FORMAT:
            raise FileExistsError(
                f"{self.path} is already there, and holds no saved replies. Choose another file."
            )
        if records and theirs != header:
            moved = " If it has only moved, change the address in the file's first line."
            raise ValueError(
                f"{self.path} holds the replies of {theirs.get('model')} at {theirs.get('server')}."
                f" Another model needs another file.{moved * (theirs.get('model') == self.model)}"
            )
        self._saved = {record["key"]: record for record in records}
        with append_to_journal(self.path, None if records else header) as self._save:
            yield

    def saved(self, where: Mapping[str, Any], request: Mapping[str, Any]) -> Reply | None:
        return self._saved.get(_key(where, request))

    def ask(self, where: Mapping[str, Any], request: Mapping[str, Any]) -> Reply:
        """`where` tells this request from an equal one in another episode."""
        if (reply := self.saved(where, request)) is not None:
            return reply
        reply, key = self._send(request), _key(where, request)
        with self._lock:
            self._save(json.dumps({"key": key, **where, **reply}))
            self._saved[key] = reply
        return reply

    def _send(self, request: Mapping[str, Any]) -> Reply:
        import openai

        settings = {name: value for name, value in request.items() if name != "messages"}
        try:
            answer = self._client.chat.completions.create(
                model=self.model, messages=request["messages"], extra_body=settings
            )
            choices, usage = answer.choices, answer.usage
            if choices is None:  # Some servers report a failure with the status of a success.
                raise AttributeError(answer.to_json(indent=None))
            first = choices[0] if choices else None
            text = first and first.message and first.message.content
        except (openai.OpenAIError, AttributeError, TypeError, ValueError) as error:
            status = getattr(error, "status_code", None)
            cause = f"Status {status}: {getattr(error, 'body', '')}" if status else str(error)
            cause = self._without_key(cause)[:500].rstrip(".") + "."
            if status in (400, 413, 422):
                raise RefusedError(f"{self.address} refused a request. {cause}") from None
            if status in (401, 403):
                cause += " The key is read from the environment variable CHOICEGYM_API_KEY."
            elif status == 404:
                cause += " Check the model's name, and the address, which mostly ends in /v1."
            elif not isinstance(error, openai.OpenAIError):
                cause = f"Its reply is no chat completion: {cause}"
            kept = f" {self.how_to_resume}" * bool(self._saved)
            # Without its cause, whose text may quote the key.
            raise ValueError(f"{self.address} gave no answer. {cause}{kept}") from None
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text if isinstance(part, dict))
        return {
            "reply": self._without_key(str(text or "")),
            "is_cut": first is not None and first.finish_reason == "length",
            "prompt_tokens": getattr(usage, "prompt_tokens", None) or 0,
        }

    def _without_key(self, text: str) -> str:
        key = self._client.api_key
        return text.replace(key, "[key]") if len(key) >= SHORTEST_SECRET else text


def _key(where: Mapping[str, Any], request: Mapping[str, Any]) -> str:
    # A temperature of 1.0 is the same request as one of 1.
    alike = json.loads(json.dumps([where, request]), parse_int=float)
    return hashlib.sha256(json.dumps(alike, sort_keys=True).encode()).hexdigest()[:32]
