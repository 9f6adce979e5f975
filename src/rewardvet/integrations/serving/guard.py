"""Checks a request's token and size before any of its body is parsed."""

import base64
import hmac
from collections.abc import Mapping

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = ("/health",)


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, max_bytes: int) -> None:
        self._app, self._token, self._max_bytes = app, token, max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        if scope["path"] not in _OPEN_PATHS and not self._is_authorised(headers):
            detail = {"detail": "Send the server's token, as Authorization: Bearer TOKEN."}
            challenge = {"WWW-Authenticate": 'Bearer, Basic realm="rewardvet"'}
            await JSONResponse(detail, 401, challenge)(scope, receive, send)
            return

        # A chunked body declares no length, so the bytes are counted too.
        size, body = int(headers.get(b"content-length", 0)), bytearray()
        more = True
        while more and size <= self._max_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            size, more = len(body), message.get("more_body", False)
        if size > self._max_bytes:
            detail = {"detail": f"The body is over {self._max_bytes} bytes. Send fewer items."}
            await JSONResponse(detail, 413)(scope, receive, send)
            return

        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)

    def _is_authorised(self, headers: Mapping[bytes, bytes]) -> bool:
        if self._token is None:
            return True
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"basic":  # OpenRLHF sets no header, but its URL may hold a password
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except ValueError:
                return False
        elif scheme.lower() != b"bearer":
            return False
        return hmac.compare_digest(given.strip(), self._token.encode())
