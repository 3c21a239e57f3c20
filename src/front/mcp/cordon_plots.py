"""A matplotlib backend for a job with no screen: show() saves each open figure."""
import importlib
import itertools

FigureCanvas = importlib.import_module("matplotlib.backends.backend_agg").FigureCanvasAgg
numbers = itertools.count(1)


def show(*, block: object = None) -> None:
    pyplot = importlib.import_module("matplotlib.pyplot")
    for figure in pyplot.get_fignums():
        pyplot.figure(figure).savefig(f"/workspace/figure-{next(numbers)}.png")
    pyplot.close("all")
