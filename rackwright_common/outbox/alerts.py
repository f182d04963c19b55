"""The events that need a person, posted to a webhook."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from rackwright_common import config_files, events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Unavailable
from rackwright_common.logs import printable
from rackwright_common.outbox import sinks
from rackwright_common.remote import innermost, is_loopback
from rackwright_common.runtime import Runtime

_MOST_LINES, _LONGEST_LINE = 20, 500
_BODY_REFUSED = 400, 413, 422
# In Slack and Mattermost these would make links and mentions of what a machine wrote.
_AS_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "[": "(", "]": ")"})


class Webhook:
    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.conf.alerts
        cafile = self._settings.cafile
        self._trusted: str | bool = str(config_files.located(runtime.conf, cafile)) if cafile else True

    def __call__(self, rows: Sequence[Row]) -> int:
        """In one post, so that a rack that loses power is one message."""
        if wanted := [event for event in rows if self._needs_a_person(event)]:
            lines = [_line(event) for event in wanted[:_MOST_LINES]]
            lines += [f"And {len(wanted) - _MOST_LINES} more."] * (len(wanted) > _MOST_LINES)
            self.post("\n".join(lines), wanted)
        return len(rows)

    def post(self, text: str, rows: Sequence[Row] = ()) -> None:
        """The URL is a secret, so no message holds more of it than the host."""
        import requests

        url, token = self._settings.webhook_url, self._settings.webhook_token
        host = urlsplit(url).hostname or ""
        listed = [
            {
                "event_type": sinks.event_type(each),
                "message_id": sinks.message_id(each),
                **sinks.payload(each),
            }
            for each in rows
        ]
        try:
            with requests.Session() as session:
                session.trust_env = not is_loopback(host)  # A chat service may be behind the site's proxy.
                reply = session.post(
                    url,
                    json={"text": text, "events": listed},
                    headers={"Authorization": f"Bearer {token}"} if token else {},
                    timeout=sinks.TIMEOUT / 2,
                    verify=self._trusted,
                    allow_redirects=False,
                    stream=True,
                )
                reply.close()
        except (OSError, ValueError) as error:
            raise Unavailable(f"Cannot reach the webhook at {host}: {_reason(error)}.") from None
        if rows and reply.status_code in _BODY_REFUSED:  # Or this batch would hold up all later ones.
            self.post(text[:_LONGEST_LINE])
        elif reply.status_code >= 300:
            raise Unavailable(f"The webhook at {host} answered {reply.status_code}.")

    def _needs_a_person(self, event: Row) -> bool:
        names = sinks.event_type(event), f"{sinks.event_type(event)}:{event.level}"
        return any(fnmatchcase(names[":" in pattern], pattern) for pattern in self._settings.events)


def _line(event: Row) -> str:
    said = f"{event.kind} {event.subject_name or event.subject_id}: {event.message}"
    return printable(said[:_LONGEST_LINE]).translate(_AS_TEXT)


def _reason(error: BaseException) -> str:
    """Never the error's own text, which may quote the URL."""
    error = innermost(error)
    return getattr(error, "strerror", None) or type(error).__name__


SINK = sinks.Sink("alerts", events.Unsent.ALERT, lambda conf: bool(conf.alerts.webhook_url), Webhook)
