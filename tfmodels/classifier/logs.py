"""What a classifier or a topic model shows in TensorBoard, beside the training curves."""

from collections.abc import Mapping

from tfmodels.classifier.evaluation import Evaluation
from tfmodels.classifier.preprocessing import Preprocessor
from tfmodels.classifier.signatures import Member
from tfmodels.reports import figures
from tfmodels.reports.confusion import summarize_confusion
from tfmodels.reports.tensorboard import Board
from tfmodels.settings import ClassifierSettings, TopicSettings, exportable


def log_topics(board: Board, preprocessor: Preprocessor, settings: TopicSettings) -> None:
    """Logs the sampler's convergence and each topic's words."""
    topics = preprocessor.topics
    for sweep, log_likelihood in topics.get("log_likelihood", ()):
        board.scalars({"btm/log_likelihood": log_likelihood}, sweep)
    if topics and settings.show_texts:
        described = enumerate(zip(topics["coherence"], topics["top_words"], strict=True))
        board.lines("topics", (f"{topic:3}  NPMI {npmi:+.2f}  {' '.join(words)}" for topic, (npmi, words) in described))


def log_results(
    board: Board,
    preprocessor: Preprocessor,
    member: Member,
    evaluations: Mapping[str, Evaluation],
    settings: ClassifierSettings,
) -> None:
    """Logs the final scores with the hyperparameters, the confusion matrices and the embeddings."""
    results: dict[str, float] = {}
    for split, evaluation in evaluations.items():
        results |= {f"{split}/{name}": float(value) for name, value in evaluation.answers.scores().items()}
        confusion = summarize_confusion(evaluation.answers, evaluation.classes)
        board.picture(f"{split}/confusion", figures.confusion_png(confusion))
    board.hyperparameters(exportable(settings), results)
    if settings.show_texts:
        board.embeddings("words", member.word_vectors[1:], preprocessor.vocabulary.words[1:])
    if preprocessor.topics:
        top_words = enumerate(preprocessor.topics["top_words"])
        names = [f"{topic}: {' '.join(words[:4]) if settings.show_texts else 'topic'}" for topic, words in top_words]
        board.embeddings("topics", member.network.encoder.topic_embeddings.numpy(), names)
