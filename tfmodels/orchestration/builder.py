"""Wiring the components into a pipeline."""

import dataclasses
import json
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow_data_validation as tfdv
from tfx import v1 as tfx
from tfx.types.experimental.simple_artifacts import Statistics

from tfmodels.exports import migrations
from tfmodels.orchestration import evaluation, trainer
from tfmodels.orchestration import plan as planning
from tfmodels.orchestration.classifier_scores import ClassifierScorer
from tfmodels.orchestration.drift import DriftCheck
from tfmodels.orchestration.embedding_scores import EmbeddingScorer
from tfmodels.orchestration.examples import ExampleGen
from tfmodels.orchestration.plan import Plan
from tfmodels.orchestration.pushing import Pusher, ServerCheck
from tfmodels.orchestration.records import TopicGen, VocabularyGen
from tfmodels.settings import make_settings

_COMPONENTS = {"classifier": (TopicGen, ClassifierScorer), "bhsg": (VocabularyGen, EmbeddingScorer)}
_SPLITTING = ("test_fraction", "validation_fraction", "min_validation_rows", "teacher")

# Beam's default runner would download a program, and with no image named TFX packs a copy of itself in every step.
_LOCAL_BEAM_ARGUMENTS = ("--runner=FnApiRunner", "--sdk_container_image=unused")


def make_pipeline(
    *,
    root: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    data: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    min_accuracy: float | None = None,
    tolerance: float | None = None,
    beam_arguments: Sequence[str] = _LOCAL_BEAM_ARGUMENTS,
    cache: bool = True,
) -> tfx.dsl.Pipeline:
    """Returns the pipeline of a classifier or of BHSG, whichever `settings["model"]` names, for any TFX runner.

    Args:
        root: The folder or URL for artifacts. A local one also holds ML Metadata, in SQLite; beside a URL, the
            local and Beam runners keep that under runs/.
        export_dir: The folder or URL that a model which passes the gate is pushed to.
        data: The DATA and FILES flags by their names in Python, such as `{"dataset": "trec"}` or
            `{"data": "tickets.csv", "text_columns": ["subject", "body"]}`. By default, the sample.
        settings: Any settings, such as `{"model": "toplstm", "epochs": 10}`.
        min_accuracy: The lowest score to push: by default 0.5 for a classifier and 0.1 for BHSG.
        tolerance: How far below the live version a model may score, where the gate's own rule is not strict enough.
        beam_arguments: The options of the Beam steps. By default they run in this process.
        cache: Whether to skip unchanged steps. The data is then read now, so make the pipeline anew for each run.
            Turn it off for a spec that is compiled once and run many times.
    """
    chosen, source = make_settings(settings or {}), planning.make_source(data or {})
    bounds = planning.make_bounds(chosen, min_accuracy, tolerance)
    fingerprint = planning.fingerprint(planning.load(source, chosen.kind), chosen) if cache else ""
    plan = Plan(source, chosen, bounds, planning.absolute(root), planning.absolute(export_dir), fingerprint)
    return build(plan, beam_arguments)


def build(plan: Plan, beam_arguments: Sequence[str] = _LOCAL_BEAM_ARGUMENTS) -> tfx.dsl.Pipeline:
    """Returns the pipeline of a plan."""
    settings, (record_step, scoring_step) = dataclasses.asdict(plan.settings), _COMPONENTS[plan.settings.kind]
    # Each step gets only the settings that it uses, so that it stays cached when any other changes.
    example_gen = ExampleGen(
        data=json.dumps(planning.source_flags(plan.source), sort_keys=True),
        kind=plan.settings.kind,
        fingerprint=plan.fingerprint,
        **{name: settings[name] for name in _SPLITTING if settings.get(name) is not None},
    )
    examples, stamp = example_gen.outputs["examples"], migrations.stamp("settings")
    record_gen = record_step(examples=examples, settings=json.dumps(stamp | _record_settings(plan), sort_keys=True))
    training = tfx.components.Trainer(
        run_fn=f"{trainer.__name__}.run_fn",
        examples=examples,
        transform_graph=record_gen.outputs["records"],
        eval_args=tfx.proto.EvalArgs(splits=["train"]),  # TFX wants one that exists; run_fn reads whichever do
        custom_config={"settings": stamp | settings, "export_dir": plan.export_dir},
    )
    gating = _gate_steps(plan, scoring_step, examples, training.outputs)
    # SQLite needs a local file. Vertex AI has a store of its own, and ignores this one.
    folder = planning.absolute(os.path.join("runs", f"pipeline-{plan.name}")) if "://" in plan.root else plan.root
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(os.path.join(folder, "metadata.sqlite"))
    return tfx.dsl.Pipeline(
        pipeline_name=plan.name,
        pipeline_root=plan.root,
        components=[example_gen, *_data_checks(examples), record_gen, training, *gating],
        enable_cache=bool(plan.fingerprint),
        metadata_connection_config=store,
        beam_pipeline_args=list(beam_arguments),
    )


def _data_checks(examples: Any) -> list[Any]:
    statistics_gen = tfx.components.StatisticsGen(
        examples=examples,
        # Statistics quote values, and a schema would list every text, id and group as the only ones allowed.
        stats_options=tfdv.StatsOptions(feature_allowlist=["label", "length", "weight"]),
        exclude_splits=["unlabeled", "unused"],
    )
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = tfx.components.SchemaGen(statistics, infer_feature_shape=False, exclude_splits=["validation", "test"])
    validator = tfx.components.ExampleValidator(statistics, schema_gen.outputs["schema"])
    last_profile = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestArtifactStrategy, profile=tfx.dsl.Channel(type=Statistics)
    ).with_id("LatestProfileResolver")
    drift_check = DriftCheck(examples=examples, previous=last_profile.outputs["profile"])
    return [statistics_gen, schema_gen, validator, last_profile, drift_check]


def _record_settings(plan: Plan) -> dict[str, Any]:
    settings: Any = plan.settings
    if hasattr(settings, "for_records"):
        return {"topic_level": "both" if settings.uses_topics else "none", **settings.for_records}
    names = ["model", "max_tokens", "clean_mail", "max_vocabulary", "min_count", "validation_fraction", "test_fraction"]
    names.append("keyword_weight")  # without one, passages are held back to choose it by
    return {name: getattr(settings, name) for name in names}


def _gate_steps(plan: Plan, scoring_step: Any, examples: Any, trained: Mapping[str, Any]) -> list[Any]:
    model, server_check = trained["model"], ServerCheck(model=trained["model"])
    loads = server_check.outputs["blessing"]
    # The export folder can change behind the cache's back, so the steps that read it must never match earlier ones.
    run = uuid.uuid4().hex if plan.fingerprint else ""
    with tfx.dsl.Cond(loads.future()[0].custom_property("blessed") == 1):
        scorer = scoring_step(examples=examples, candidate=model, export_dir=plan.export_dir, run=run).with_id("Scorer")
        evaluator = tfx.components.Evaluator(
            examples=scorer.outputs["scores"],
            example_splits=[evaluation.SPLIT],
            model=model,
            baseline_model=model,  # It is never run. Without one, TFMA would ignore the live version's scores.
            eval_config=evaluation.eval_config(plan.bounds),
        )
        pusher = Pusher(
            model=model,
            model_run=trained["model_run"],
            examples=examples,
            evaluation=evaluator.outputs["evaluation"],
            model_blessing=evaluator.outputs["blessing"],
            infra_blessing=loads,
            push_destination=tfx.proto.PushDestination(filesystem={"base_directory": plan.export_dir}),
        )
    return [server_check, scorer, evaluator, pusher]
