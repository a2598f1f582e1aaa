"""`svmlab export`, `svmlab serve` and `svmlab ui`."""

from argparse import Namespace


def export(options: Namespace) -> None:
    from svmlab.formats import write_model
    from svmlab.loading import loaded, model_file

    with loaded(options.model, options.tracking_uri) as predictor:
        for path in write_model(predictor.model, options.out, [model_file(options.model)]):
            print(f"wrote {path}")


def serve(options: Namespace) -> None:
    from svmlab.loading import loaded
    from svmlab.tracking import servers

    with loaded(options.model, options.tracking_uri) as predictor:
        servers.require_free(options.port)
    servers.serve(predictor, options.port)


def ui(options: Namespace) -> None:
    from svmlab.tracking import servers

    servers.open_ui(options.tracking_uri, options.port)
