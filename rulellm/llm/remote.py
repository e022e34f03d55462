"""Models that run elsewhere: behind an OpenAI-compatible URL, or behind LangChain."""

from __future__ import annotations

import os
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx

from rulellm.errors import InputError
from rulellm.llm import Messages, ModelError

_THINKING = 1024  # tokens allowed on top, for models that think before they answer


class Served:
    """``http://host:port/v1``, with ``#name`` to pick a model other than the server's first."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
            key = os.environ.get("RULELLM_API_KEY")
            self._client = httpx.Client(
                base_url=f"{parts.scheme}://{parts.netloc}{path}",
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=float(os.environ.get("RULELLM_TIMEOUT", 60)),
                # A local server is not to be reached through a proxy.
                trust_env=parts.hostname not in ("localhost", "127.0.0.1", "::1"),
            )
        except (ValueError, httpx.InvalidURL) as error:
            raise InputError(
                f"The model's URL or RULELLM_TIMEOUT cannot be used: {error}"
            ) from error
        self._model = unquote(parts.fragment)
        self.name = self._model or f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"

    def _first_model(self) -> str:
        response = self._client.get("models")
        try:
            return str(response.json()["data"][0]["id"])
        except (ValueError, LookupError, TypeError):
            return "default"  # a server without a list has one model, and ignores the name

    def reply(self, messages: Messages, max_tokens: int) -> str:
        try:
            self._model = self._model or self._first_model()
            request = {
                "model": self._model,
                "messages": messages,
                "temperature": 0,
                "max_tokens": max_tokens + _THINKING,
            }
            response = self._client.post("chat/completions", json=request)
            if response.is_error:
                raise ModelError(f"the server answered {response.status_code}")
            return str(response.json()["choices"][0]["message"]["content"] or "")
        except httpx.TimeoutException as error:
            raise ModelError("the server did not answer in time") from error
        except httpx.HTTPError as error:
            raise ModelError(f"the server cannot be reached ({type(error).__name__})") from error
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError("the server's reply is not a chat completion") from error


class Chained:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.name = str(getattr(model, "model_name", None) or type(model).__name__)

    def reply(self, messages: Messages, max_tokens: int) -> str:
        try:
            reply = self._model.invoke(messages)
        except Exception as error:  # each provider has errors of its own
            raise ModelError(f"{type(error).__name__}: {error}") from error
        return reply if isinstance(reply, str) else str(reply.text)
