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
from tfx.types.standard_artifacts import Model, ModelBlessing

from tfmodels import orchestration
from tfmodels.kinds import KINDS
from tfmodels.orchestration import gate, trainer
from tfmodels.orchestration import plan as planning
from tfmodels.orchestration.blessed import ServedBlessedModelStrategy
from tfmodels.orchestration.drift import DriftCheck
from tfmodels.orchestration.examples import ExampleGen
from tfmodels.orchestration.plan import Plan
from tfmodels.orchestration.pushing import Pusher, ServerCheck
from tfmodels.orchestration.records import record_settings
from tfmodels.settings import make_settings

METADATA_FILE = "metadata.sqlite"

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
        min_accuracy: The gate's floor: by default 0.5 for a classifier and 0.1 for BHSG.
        tolerance: How far below the blessed model a model may score: by default 0.02.
        beam_arguments: The options of the Beam steps. By default they run in this process.
        cache: Whether to skip unchanged steps. The data is then read now, so make the pipeline anew for each run.
            Turn it off for a spec that is compiled once and run many times.
    """
    chosen, source = make_settings(settings or {}), planning.make_source(data or {})
    bounds = planning.make_gate(chosen, min_accuracy, tolerance)
    fingerprint = planning.fingerprint(planning.read_corpus(source, chosen.kind)) if cache else None
    plan = Plan(source, chosen, bounds, planning.absolute(root), planning.absolute(export_dir), fingerprint)
    return build(plan, beam_arguments)


def build(plan: Plan, beam_arguments: Sequence[str] = _LOCAL_BEAM_ARGUMENTS) -> tfx.dsl.Pipeline:
    """Returns the pipeline of a plan."""
    example_gen = ExampleGen(
        data=json.dumps(planning.source_flags(plan.source), sort_keys=True),
        kind=plan.settings.kind,
        fingerprint=plan.fingerprint or "",
        **planning.fractions(plan.settings),
        **{name: int(getattr(plan.settings, name, 0)) for name in ("min_validation_rows", "skip_empty")},
    )
    examples = example_gen.outputs["examples"]
    record_gen, training = _training_steps(plan, examples)
    steps = [example_gen, *_data_checks(examples), record_gen, training, *_gate_steps(plan, examples, training)]
    # SQLite needs a local file. Vertex AI has a store of its own, and ignores this one.
    folder = planning.absolute(os.path.join("runs", f"pipeline-{plan.name}")) if "://" in plan.root else plan.root
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(os.path.join(folder, METADATA_FILE))
    return tfx.dsl.Pipeline(
        pipeline_name=plan.name,
        pipeline_root=plan.root,
        components=steps,
        enable_cache=plan.fingerprint is not None,
        metadata_connection_config=store,
        beam_pipeline_args=list(beam_arguments),
    )


def _component(plan: Plan, job: str) -> Any:
    return getattr(orchestration, getattr(KINDS[plan.settings.kind].gated, job))


def _data_checks(examples: Any) -> list[Any]:
    statistics_gen = tfx.components.StatisticsGen(
        examples=examples,
        # Statistics quote values, and a schema would list every text, id and group as the only ones allowed.
        stats_options=tfdv.StatsOptions(feature_allowlist=["label", "length", "weight"]),
        exclude_splits=["unlabeled"],
    )
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = tfx.components.SchemaGen(statistics, infer_feature_shape=False, exclude_splits=["validation", "test"])
    validator = tfx.components.ExampleValidator(statistics, schema_gen.outputs["schema"])
    last_profile = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestArtifactStrategy, profile=tfx.dsl.Channel(type=Statistics)
    ).with_id("LatestProfileResolver")
    drift_check = DriftCheck(examples=examples, previous=last_profile.outputs["profile"])
    return [statistics_gen, schema_gen, validator, last_profile, drift_check]


def _training_steps(plan: Plan, examples: Any) -> tuple[Any, Any]:
    record_gen = _component(plan, "records")(
        examples=examples, settings=json.dumps(record_settings(plan.settings), sort_keys=True)
    )
    config: dict[str, Any] = {"settings": dataclasses.asdict(plan.settings)}
    for name in ("vectors", "teacher"):
        if os.path.exists(path := os.path.expanduser(getattr(plan.settings, name, None) or "")):
            config[f"{name}_changed"] = os.path.getmtime(path)  # so that the cache notices
    return record_gen, tfx.components.Trainer(
        run_fn=f"{trainer.__name__}.run_fn",
        examples=examples,
        transform_graph=record_gen.outputs["records"],
        eval_args=tfx.proto.EvalArgs(splits=["train"]),  # TFX wants one that exists; run_fn reads whichever do
        custom_config=config,
    )


def _gate_steps(plan: Plan, examples: Any, training: Any) -> list[Any]:
    model = training.outputs["model"]
    strategy: dict[str, Any] = {"strategy_class": ServedBlessedModelStrategy, "config": {"export_dir": plan.export_dir}}
    if "://" in plan.root or "://" in plan.export_dir:  # Vertex AI knows only TFX's own strategies
        strategy = {"strategy_class": tfx.dsl.experimental.LatestBlessedModelStrategy}
    resolver = tfx.dsl.Resolver(
        **strategy, model=tfx.dsl.Channel(type=Model), model_blessing=tfx.dsl.Channel(type=ModelBlessing)
    ).with_id("LatestBlessedResolver")
    blessed, server_check = resolver.outputs["model"], ServerCheck(model=model)
    loads = server_check.outputs["blessing"]
    # A model that a server cannot load must not be blessed, or later ones would be compared with it.
    with tfx.dsl.Cond(loads.future()[0].custom_property("blessed") == 1):
        # Where the rows come whole, the scorer holds the same ones out as the model did.
        fractions = {} if KINDS[plan.settings.kind].labels == "required" else planning.fractions(plan.settings)
        scorer = _component(plan, "scorer")(examples=examples, candidate=model, blessed=blessed, **fractions)
        evaluator = tfx.components.Evaluator(
            examples=scorer.with_id("Scorer").outputs["scores"],
            example_splits=[gate.SPLIT],
            model=model,
            baseline_model=blessed,
            eval_config=gate.eval_config(plan.gate),
        )
        pusher = Pusher(
            model=model,
            model_blessing=evaluator.outputs["blessing"],
            infra_blessing=loads,
            push_destination=tfx.proto.PushDestination(filesystem={"base_directory": plan.export_dir}),
            # The export folder can change behind the cache's back, so this step must never match an earlier one.
            custom_config=None if plan.fingerprint is None else {"run": uuid.uuid4().hex},
        )
    return [resolver, server_check, scorer, evaluator, pusher]
