"""Templates to objects. Every `{{ value }}` comes out as JSON, so no text can become YAML structure."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from fedctl.base.documents import parse_own_yaml
from fedctl.base.objects import Obj

# JSON allows these raw; YAML refuses them or reads them as line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def _as_json(value: Any) -> str:
    # `str` makes an undefined value raise its own error, which names it.
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    finalize=_as_json,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
    # A template is rendered too few times to repay the optimizer.
    optimized=False,
)


def labelled(obj: Obj, labels: Mapping[str, str]) -> Obj:
    metadata = obj["metadata"]
    return obj | {"metadata": metadata | {"labels": {**metadata.get("labels", {}), **labels}}}


def render(template: str, owner: Mapping[str, str], /, **values: Any) -> list[Obj]:
    """The template's objects, each with the `owner` labels."""
    text = _ENVIRONMENT.get_template(f"{template}.yaml.j2").render(values)
    return [labelled(obj, owner) for obj in parse_own_yaml(text) if obj]
