"""Scoring a new BHSG model and the live one for the Evaluator."""

import functools

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from tfmodels.bhsg.evaluation import row_scores
from tfmodels.orchestration.evaluation import write_scores
from tfmodels.orchestration.examples import read_corpus


@component
def EmbeddingScorer(  # noqa: N802
    examples: InputArtifact[Examples],
    candidate: InputArtifact[Model],
    scores: OutputArtifact[Examples],
    blessed: InputArtifact[Model] = None,
    export_dir: Parameter[str] = "",
    run: Parameter[str] = "",
) -> None:
    """Scores each model by the best measure that the corpus allows. The arguments are those of ClassifierScorer."""
    write_scores(scores, functools.partial(row_scores, read_corpus(examples.uri)[0]), candidate, blessed, export_dir)
