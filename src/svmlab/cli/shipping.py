"""`svmlab export`, `svmlab serve` and `svmlab ui`."""

from argparse import Namespace


def export(options: Namespace) -> None:
    from svmlab.loading import load

    for path in load(options.model, options.tracking_uri).save(options.out):
        print(f"wrote {path}")


def serve(options: Namespace) -> None:
    from svmlab.loading import load
    from svmlab.tracking import servers

    servers.serve(load(options.model, options.tracking_uri).model, options.port)


def ui(options: Namespace) -> None:
    from svmlab.tracking import servers

    servers.open_ui(options.tracking_uri, options.port)
