"""Turns what a Python cell displays into result events. It imports no library by itself: a value of
pandas, matplotlib or PIL exists only once the user's code has."""
from __future__ import annotations

import base64
import contextlib
import functools
import importlib
import importlib.util
import io
import json
import math
import os
import sys
import warnings
from typing import Any, Callable, Iterator

import cordon_charts

TEXTS = {
    "text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex",
    "image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpeg", "application/pdf": "pdf",
    "application/javascript": "javascript",
}
STRUCTURES = {"application/json": "json", "cordon/data": "data", "cordon/chart": "chart"}
# These keep an event within what its reader takes.
MOST_BYTES, MOST_VALUES, MOST_DEPTH = 15 << 20, 200_000, 100
MOST_SAVED_SHOWN = 20
FONTS = "matplotlib.font_manager"


class TooLarge(Exception):
    pass


def plain(whole: object) -> Any:
    """The value in JSON's own types. NaN and the infinities become null."""
    left = MOST_VALUES

    def convert(value: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if left < 0 or depth > MOST_DEPTH:
            raise TooLarge
        if value is None or isinstance(value, (str, bool)):
            return value
        if isinstance(value, int):
            return value if value.bit_length() < 64 else str(value)
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, dict):
            return {name(key): convert(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [convert(item, depth + 1) for item in value]
        if type(value).__name__ in ("NAType", "NaTType"):
            return None
        if type(value).__name__ == "datetime64":
            return convert(value.astype("datetime64[us]").item(), depth)
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            if value.size > left:
                raise TooLarge
            simple = value.tolist()
            return str(value) if type(simple) is type(value) else convert(simple, depth)
        return as_text(value)

    def name(key: object) -> str:
        return as_text(key).replace("\0", "\ufffd")

    return convert(whole, 0)


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value.isoformat() if hasattr(type(value), "isoformat") else value)


def encode(event: dict[str, Any]) -> bytes:
    def dump(value: object) -> bytes:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")

    while len(data := dump(event)) > MOST_BYTES:
        largest = max(event, key=lambda field: len(dump(event[field])))
        print(f"cordon: left out a result's {largest}, which is too large; write it to a file",
              file=sys.stderr)
        del event[largest]
    return data


def result_event(bundle: dict[str, Any], is_main: bool) -> dict[str, Any]:
    event = {"type": "result", "is_main_result": is_main}
    event.update({field: as_text(bundle[kind]) for kind, field in TEXTS.items() if kind in bundle})
    text = str(event.get("text", ""))
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        event["text"] = text[1:-1]
    structures = {field: bundle.get(kind) for kind, field in STRUCTURES.items()}
    structures["extra"] = {kind: value for kind, value in bundle.items()
                           if kind not in TEXTS and kind not in STRUCTURES} or None
    for field, value in structures.items():
        # The text is still there if a value is too large, holds itself, or fails to convert.
        with contextlib.suppress(Exception):
            if isinstance(value, (dict, list) if field == "json" else dict):
                event[field] = plain(value)
    return event


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def own_formats(value: Any) -> dict[str, Any]:
    """What IPython does not make of a value by itself."""
    if isinstance(value, (dict, list)):
        return {"application/json": value}
    if is_instance(value, "pandas", "DataFrame") and value.size < MOST_VALUES:
        return {"cordon/data": {name: column.tolist() for name, column in value.items()}}
    if not is_instance(value, "matplotlib.figure", "Figure"):
        return {}
    image = io.BytesIO()
    value.savefig(image, format="png", bbox_inches="tight")
    formats: dict[str, Any] = {"image/png": image.getvalue()}
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        formats["cordon/chart"] = cordon_charts.describe(value)
    return formats


@contextlib.contextmanager
def environment(variables: dict[bytes, bytes]) -> Iterator[None]:
    earlier = {name: os.environb.get(name) for name in variables}
    os.environb.update(variables)
    try:
        yield
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value


class AfterImport:
    """A finder that calls a function on a module once that is first imported."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.hooks = hooks
        self.finding: set[str] = set()

    def find_spec(self, name: str, *_: object) -> Any:
        if name not in self.hooks or name in self.finding:
            return None
        self.finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.finding.remove(name)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                # matplotlib runs fc-list, whose cache would go into the home folder.
                with environment({b"XDG_CACHE_HOME": b"/tmp/.cordon-cache"}
                                 if name == FONTS else {}):
                    load(module)
                if module.__name__ == name:
                    self.hooks[name](module)

            spec.loader.exec_module = load_and_hook
        return spec


class Results:
    def __init__(self, shell: Any, emit: Callable[[dict[str, Any]], None]) -> None:
        self.shell, self.emit = shell, emit
        self.saved_shown = 0
        self.ipython_format = shell.display_formatter.format
        shell.display_formatter.format = self.format
        shell.displayhook.write_output_prompt = lambda: None
        shell.displayhook.write_format_data = lambda data, *_: emit(result_event(data, True))
        shell.display_pub.publish = lambda data, *_, **__: emit(result_event(data, False))
        shell.display_pub.clear_output = lambda *_, **__: None
        # Figures are always shown inline, so `%matplotlib` has nothing to do.
        shell.enable_matplotlib = lambda *_: ("inline", "agg")
        shell.events.register("post_run_cell", self.end_cell)
        finder: Any = AfterImport({"matplotlib.pyplot": self.hook_pyplot,
                                   "PIL.Image": self.hook_pil, FONTS: lambda _: None})
        sys.meta_path.insert(0, finder)

    def format(self, value: object, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        bundle, metadata = self.ipython_format(value, *arguments, **options)
        return bundle and {**own_formats(value), **bundle}, metadata

    def display(self, value: object) -> None:
        importlib.import_module("IPython.display").display(value)

    def show_figures(self, shown: object = None) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if not pyplot:
            return
        try:
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                if figure is not shown and (figure.axes or len(figure.get_children()) > 1):
                    self.display(figure)
        finally:
            pyplot.close("all")

    def end_cell(self, outcome: Any) -> None:
        self.saved_shown = 0
        try:
            self.show_figures(getattr(outcome, "result", None))
        except Exception:
            self.shell.showtraceback()

    def hook_pyplot(self, pyplot: Any) -> None:
        pyplot.show = functools.wraps(pyplot.show)(lambda *_, **__: self.show_figures())
        # It is shown at the cell's end.
        pyplot.Figure.show = lambda *_, **__: None

    def hook_pil(self, module: Any) -> None:
        save = module.Image.save

        @functools.wraps(save)
        def save_and_show(image: Any, fp: object, *arguments: Any, **options: Any) -> None:
            save(image, fp, *arguments, **options)
            is_by_cell = sys._getframe(1).f_globals is self.shell.user_global_ns
            if is_by_cell and not hasattr(fp, "write") and self.saved_shown < MOST_SAVED_SHOWN:
                self.saved_shown += 1
                if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
                    self.display(image)

        module.Image.save = save_and_show
        module.Image.show = lambda image, *_, **__: self.display(image)
