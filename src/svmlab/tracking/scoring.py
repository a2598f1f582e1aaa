"""`svmlab serve`: MLflow's scoring protocol, with bodies read as `svmlab predict` reads files.

MLflow's own server parses a body before the model sees it, and so turns the code `01` into 1.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from svmlab.data.decoding import Tally
from svmlab.data.readers import read
from svmlab.data.table import ReadOptions, Table
from svmlab.errors import InputError, listing
from svmlab.predictor import Predictor, as_table

_JSON = "application/json"
_FILE_NAMES = {"text/csv": "body.csv", "application/vnd.apache.parquet": "body.parquet"}
_ROWS_KEYS = ("dataframe_records", "dataframe_split", "instances", "inputs")
_ONE_READER = Lock()  # the readers set warning filters, which all threads share


def scoring_app(predictor: Predictor) -> Starlette:
    async def invocations(request: Request) -> Response:
        kind, _, parameters = request.headers.get("content-type", "").lower().partition(";")
        if (kind := kind.strip()) not in (_JSON, *_FILE_NAMES):
            return _refusal(f"set Content-Type to one of {listing([_JSON, *_FILE_NAMES])}", 415)
        charset = parameters.partition("charset=")[2].partition(";")[0].strip(' "')
        try:
            answer = await run_in_threadpool(
                _answer, predictor, await request.body(), kind, charset
            )
        except RecursionError:
            return _refusal("the JSON is nested too deeply; send a list of rows", 400)
        except (ValueError, TypeError, OverflowError) as error:
            return _refusal(str(error), 400)
        return JSONResponse({"predictions": answer})

    return Starlette(
        routes=[
            Route("/invocations", invocations, methods=["POST"]),
            Route("/ping", PlainTextResponse("\n")),
            Route("/health", PlainTextResponse("\n")),
            Route("/version", PlainTextResponse(version("mlflow"))),
        ]
    )


def _refusal(message: str, status: int) -> Response:
    body = json.dumps({"error_code": "BAD_REQUEST", "message": message[:1000]})
    return Response(body, status, media_type=_JSON)


def _answer(predictor: Predictor, body: bytes, kind: str, charset: str) -> list[Any]:
    if kind == _JSON:
        table, probabilities = _json_request(predictor, body)
    else:
        table, probabilities = _file_request(predictor, body, kind, charset), False
    X, _ = predictor.read(table, Tally())
    if kind != _JSON:
        predictor.check_totals(table, X)
    columns = {name: cells.tolist() for name, cells in predictor.answers(X, probabilities).items()}
    if not probabilities:
        return columns["prediction"]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _file_request(predictor: Predictor, body: bytes, kind: str, charset: str) -> Table:
    encoding = ReadOptions.encoding if charset in ("", "utf-8") else charset
    with _ONE_READER, TemporaryDirectory() as folder:
        (path := Path(folder, _FILE_NAMES[kind])).write_bytes(body)
        try:
            return read(path, ReadOptions(encoding=encoding).as_in(predictor.schema))
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the body")) from error


def _whole_number(digits: str) -> int:
    if len(digits) > sys.float_info.max_10_exp:
        raise InputError(f"a number of {len(digits):,} digits is too large; correct it")
    return int(digits)


def _json_request(predictor: Predictor, body: bytes) -> tuple[Table, bool]:
    try:
        request = json.loads(body, parse_int=_whole_number)
    except (json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"the body is not valid JSON ({error}); correct it") from error
    keys = [key for key in _ROWS_KEYS if isinstance(request, dict) and key in request]
    if len(keys) != 1:
        raise InputError(f"send a JSON object that has the rows under one of {listing(_ROWS_KEYS)}")
    rows, names, params = request[keys[0]], None, request.get("params") or {}
    if params not in ({}, {"probabilities": True}, {"probabilities": False}):
        raise InputError('params takes only "probabilities", as true or false')
    if keys == ["dataframe_split"]:
        if not isinstance(rows, dict) or "data" not in rows:
            raise InputError('dataframe_split takes {"columns": [...], "data": [[...], ...]}')
        rows, names = rows["data"], rows.get("columns")
    if not rows or not isinstance(rows, list | dict):
        raise InputError(f"{keys[0]} holds no rows; send a list of them")
    return as_table(rows, predictor.schema, names), bool(params.get("probabilities"))
