"""A run in a few lines, for the terminal."""

from svmlab.errors import listing
from svmlab.pipeline.outcome import Outcome


def summary(outcome: Outcome, ui_command: str) -> str:
    lines = [*_data_lines(outcome), *_model_lines(outcome), *_score_lines(outcome)]
    lines += [("warning", note) for note in outcome.notes]
    lines += [("run", f"{outcome.run_id}; its model is `latest`, or runs:/{outcome.run_id}/model")]
    lines += [("open", f"{ui_command}, then {outcome.link}" if ui_command else outcome.link)]
    return "\n".join(f"{key:<9} {_printable(text)}" for key, text in lines)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _data_lines(outcome: Outcome) -> list[tuple[str, str]]:
    data, (train, test) = outcome.data, outcome.fold
    features = f"{data.X.shape[1]:,} features"
    features += f" ({len(data.schema.categories)} categorical)" if data.schema.categories else ""
    lines = [("data", f"{data.name}: {len(data):,} rows, {features}, {len(data.classes)} classes")]
    column = (
        f"{data.schema.label}"
        if data.schema.named or data.label_reason == "the format's own"
        else f"column {data.schema.label}"
    )
    lines.append(("label", f"{column} ({data.label_reason}): {listing(data.classes)}"))
    if data.left_out:
        lines.append(
            ("left out", listing(f"column {name} ({why})" for name, why in data.left_out.items()))
        )
    lines += [("note", note) for note in data.notes]
    sizes = f"{len(train):,} training rows, {len(test):,} test rows"
    if outcome.test and not test.size:
        sizes = f"each of {len(train):,} rows is tested once, by a model that did not see it"
    if repeated := int(outcome.metrics.get("test_repeated_rows", 0)):
        sizes += f", of which {repeated:,} duplicate a training row"
    return [*lines, ("split", f"{outcome.split}: {sizes}")]


def _model_lines(outcome: Outcome) -> list[tuple[str, str]]:
    recipe, metrics, lines = outcome.fit.recipe, outcome.metrics, []
    if found := outcome.search:
        points, folds = found.scores.shape
        best = ", ".join(f"{key}={value:.4g}" for key, value in found.best.items())
        effort = f"{points} points x {folds} folds in {metrics['search_seconds']:.2f} s"
        lines.append(("search", f"{effort}; best {best}, scoring {found.best_score:.4f}"))
    options = [
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}"
        for k, v in vars(recipe.kernel).items()
    ]
    kernel = f"{recipe.kernel.name} kernel" + (f" ({', '.join(options)})" if options else "")
    lines.append(
        (
            "model",
            f"{kernel}, {recipe.strategy.name}, {recipe.penalty}, {recipe.intercept} intercept",
        )
    )
    backend = recipe.backend.name + (
        " (an approximation)" if recipe.backend.name == "lowrank" else ""
    )
    ending = "converged" if outcome.fit.converged else "not converged"
    if (gap := outcome.fit.duality_gap) is not None:
        ending += f", duality gap {gap:.1e}"
    support = f"{metrics['support_vectors']:,.0f} support vectors"
    support += f" ({metrics['bounded_support_vectors']:,.0f} bounded)"
    return [*lines, ("fit", f"{backend} in {metrics['fit_seconds']:.3f} s, {ending}, {support}")]


def _score_lines(outcome: Outcome) -> list[tuple[str, str]]:
    metrics, lines = outcome.metrics, []
    for rows, answers in (("train", outcome.train), ("test", outcome.test)):
        if answers:
            right = int((answers.true == answers.predicted).sum())
            text = f"accuracy {metrics[f'{rows}_accuracy']:.4f} ({right:,}/{len(answers.true):,})"
            text += f", balanced {metrics[f'{rows}_balanced_accuracy']:.4f}"
            text += f", macro F1 {metrics[f'{rows}_macro_f1']:.4f}"
            if f"{rows}_log_loss" in metrics:
                text += f", log loss {metrics[f'{rows}_log_loss']:.4f}"
            lines.append((rows, text))
    if "test_claimed_by_none" in metrics:
        several, none = metrics["test_claimed_by_several"], metrics["test_claimed_by_none"]
        lines.append(
            (
                "claims",
                f"several classifiers claim {several:,.0f} test rows, and none claims {none:,.0f}",
            )
        )
    return lines
