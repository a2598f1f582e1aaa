"""A run in a few lines, for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from svmlab.errors import listing
from svmlab.report.outcome import Outcome

Lines = Iterator[tuple[str, str]]


def summary(outcome: Outcome, ui_command: str) -> str:
    lines = [*_data_lines(outcome), *_model_lines(outcome), *_score_lines(outcome)]
    lines += [("warning", note) for note in outcome.notes]
    lines.append(("run", f"its model is {outcome.model_names}"))
    lines.append(("open", f"{ui_command}, then {outcome.link}" if ui_command else outcome.link))
    return "\n".join(f"{key:<9} {_printable(text)}" for key, text in lines)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _settings(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in values.items()
    )


def _data_lines(outcome: Outcome) -> Lines:
    data, schema, (train, test) = outcome.data, outcome.data.schema, outcome.fold
    features = f"{data.X.shape[1]:,} features"
    if schema.categories:
        features += f" ({len(schema.categories)} categorical)"
    yield "data", f"{data.name}: {len(data):,} rows, {features}, {len(data.classes)} classes"
    column = f"column {schema.label}" if str(schema.label).isdecimal() else schema.label
    yield "label", f"{column} ({data.label_reason}): {listing(data.classes)}"
    if schema.categories:
        yield "category", listing(f"{name} ({len(v)})" for name, v in schema.categories.items())
    if data.left_out:
        yield "left out", listing(f"column {name} ({why})" for name, why in data.left_out.items())
    if schema.decimal == ",":
        yield "note", "read the comma as the decimal mark; data.decimal overrules"
    for note in data.notes:
        yield "note", note
    sizes = f"{len(train):,} training rows, {len(test):,} test rows"
    if outcome.test and not test.size:
        sizes = f"each of {len(train):,} rows is tested once, by a model that did not see it"
    if repeated := int(outcome.metrics.get("test_repeated_rows", 0)):
        sizes += f", of which {repeated:,} duplicate a training row"
    yield "split", f"{outcome.split}: {sizes}"
    for name, count in data.shared_groups(outcome.fold).items():
        yield "warning", f"{count:,} values of {name} are in both the training and the test rows"


def _model_lines(outcome: Outcome) -> Lines:
    recipe, metrics = outcome.fit.recipe, outcome.metrics
    if found := outcome.search:
        points, folds = found.scores.shape
        tried = points if points == found.grid_size else f"{points} of {found.grid_size}"
        effort = f"{tried} points x {folds} folds in {metrics['search_seconds']:.2f} s"
        effort += ", stopped early" * found.stopped_early
        yield (
            "search",
            f"{effort}; best {_settings(found.best)}, validation score {found.best_score:.4f}",
        )
    kernel = f"{recipe.kernel.name} kernel"
    if parameters := vars(recipe.kernel):
        kernel += f" ({_settings(parameters)})"
    problem = f"{recipe.strategy.name}, {outcome.penalty}, intercept={recipe.intercept}"
    yield "model", f"{kernel}, {problem}"

    backend = recipe.backend.name.replace("lowrank", "lowrank (an approximation)")
    ending = "converged" if outcome.fit.solutions.converged else "not converged"
    if (gap := outcome.fit.solutions.duality_gap) is not None:
        ending += f", duality gap {gap:.1e}"
    support = f"{metrics['support_vectors']:,.0f} support vectors"
    support += f" ({metrics['bounded_support_vectors']:,.0f} bounded)"
    yield "fit", f"{backend} in {metrics['fit_seconds']:.3f} s, {ending}, {support}"


def _score_lines(outcome: Outcome) -> Lines:
    metrics = outcome.metrics
    for rows, answers in (("train", outcome.train), ("test", outcome.test)):
        if answers:
            right = int((answers.true == answers.predicted).sum())
            text = f"accuracy {metrics[f'{rows}_accuracy']:.4f} ({right:,}/{len(answers.true):,})"
            text += f", balanced {metrics[f'{rows}_balanced_accuracy']:.4f}"
            text += f", macro F1 {metrics[f'{rows}_macro_f1']:.4f}"
            if f"{rows}_log_loss" in metrics:
                text += f", log loss {metrics[f'{rows}_log_loss']:.4f}"
            yield rows, text
    if "test_claimed_by_none" in metrics:
        several, none = (int(metrics[f"test_claimed_by_{who}"]) for who in ("several", "none"))
        yield "claims", f"several classifiers claim {several:,} test rows, and none claims {none:,}"
