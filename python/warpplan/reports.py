"""What the command prints with `--json`, as objects."""

import html
import json
from collections.abc import Iterator, KeysView
from typing import Any


class Record:
    """A JSON object, whose fields are both attributes and keys."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        return _wrapped(self._fields[name])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"the report has no field {name!r}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return repr(self._fields)

    def keys(self) -> KeysView[str]:
        return self._fields.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return _wrapped(self._fields.get(name, default))

    def to_dict(self) -> dict[str, Any]:
        return dict(self._fields)


def _wrapped(value: Any) -> Any:
    if isinstance(value, list):
        return [_wrapped(each) for each in value]
    return Record(value) if isinstance(value, dict) else value


class Report(Record):
    """An estimate, a plan or a run. It prints as the command does, and draws itself in a notebook."""

    def __init__(self, json_text: str, text: str, page: str | None) -> None:
        fields = json.loads(json_text)
        # An estimate on one device reads as that device's.
        if len(fields.get("estimates", [])) == 1:
            fields = fields["estimates"][0] | fields
        super().__init__(fields)
        self._json, self._text, self._page = json_text, text, page

    def __repr__(self) -> str:
        return self._text

    def to_json(self) -> str:
        return self._json

    def to_html(self) -> str:
        """A whole page, which needs no other file."""
        return self._page or f"<pre>{html.escape(self._text)}</pre>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
