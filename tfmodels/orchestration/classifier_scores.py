"""Scoring a new classifier and the live one for the Evaluator."""

from collections.abc import Sequence

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, Model

from tfmodels.classifier.evaluation import answer, evaluate_held_out
from tfmodels.classifier.target import Target
from tfmodels.exports.loading import ServedModel
from tfmodels.orchestration.evaluation import Scored, write_scores
from tfmodels.orchestration.evidence import read_evidence
from tfmodels.upkeep.comparison import compare, read_as_trained


@component
def ClassifierScorer(  # noqa: N802
    examples: InputArtifact[Examples],
    candidate: InputArtifact[Model],
    scores: OutputArtifact[Examples],
    blessed: InputArtifact[Model] = None,
    export_dir: Parameter[str] = "",
    run: Parameter[str] = "",
) -> None:
    """Marks each model's answers right or wrong by label name, on the test rows that neither learned from.

    That is for the first target. The Pusher's gate compares them all.

    Args:
        examples: ExampleGen's output.
        candidate: The Trainer's output.
        scores: The rows for the Evaluator, as the split "gate".
        blessed: A model to compare with in place of the live version.
        export_dir: The folder whose live version, if it has one, is compared with.
        run: Anything new for each run, since that folder can change without the cache's knowledge.
    """
    evidence = read_evidence(examples.uri, candidate.uri)
    (name, corpus), *_ = evidence.corpus.by_target.items()
    outputs = evidence.outputs and evidence.outputs[name]

    def score(models: Sequence[ServedModel]) -> Scored:
        if len(models) == 1:
            own = outputs or answer(models[0], corpus.rows.take(evidence.rows))
            alone = evaluate_held_out(own, evidence.rows, corpus, Target.of_export(models[0].metadata))
            return "accuracy", alone.rows, [alone.answers.correct]
        old_table = read_as_trained(models[1].metadata, corpus, evidence.source)
        found = compare(models[0], models[1], corpus, evidence.rows, old_table, outputs)
        return "accuracy", found.rows, [side.answers.correct for side in (found.new, found.old)]

    write_scores(scores, score, candidate, blessed, export_dir)
