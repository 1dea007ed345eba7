"""YAML, in the shapes of JSON or in Rasa's."""

import logging
import re
from typing import Any

from tfmodels.data.readers import records
from tfmodels.data.readers.streams import TextFile
from tfmodels.data.readers.table import Table, cell_text
from tfmodels.data.source import FileOptions
from tfmodels.errors import TfmodelsError

MAX_CHARACTERS = 10_000_000
OPENING = re.compile(r"(version:.*\s+)?nlu:\s")
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^\[\]]+\])")  # [Paris](city) and its longer forms.


def read(file: TextFile, options: FileOptions) -> Table:
    """Returns the table in a YAML document."""
    import yaml

    class Loader(yaml.BaseLoader):  # It leaves every value a string, so that the intent `no` stays one.
        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):  # A few lines of aliases can stand for any amount of data.
                raise yaml.MarkedYAMLError(problem="aliases are not read", problem_mark=self.peek_event().start_mark)
            return super().compose_node(parent, index)

        def construct_scalar(self, node: Any) -> Any:
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Escaped emoji are pairs.

    content = file.read(MAX_CHARACTERS, "characters for YAML. Save it as JSON Lines")
    try:
        document = yaml.load(content, Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file.name}, line {mark.line + 1}" if mark else file.name
        raise TfmodelsError(f"{where} cannot be read as YAML: {getattr(error, 'problem', error)}.") from None
    if isinstance(document, dict) and isinstance(items := document.get("nlu"), list):
        intents = [item for item in items if isinstance(item, dict) and "intent" in item]
        if others := len(items) - len(intents):
            logging.getLogger(__name__).info("%s: entries that are no intents, skipped: %s.", file.name, others)
        document = [{"text": text, "intent": item["intent"]} for item in intents for text in _examples(item)]
    return records.table(
        file.name, f"YAML, {file.encoding}", iter(records.within(document, file.name, options)), options
    )


def _examples(intent: dict[str, Any]) -> list[str]:
    """Returns an intent's texts, which are the lines of a block, or a list if they have metadata."""
    given = intent.get("examples", [])
    items = given if isinstance(given, list) else [s.strip().removeprefix("-") for s in cell_text(given).split("\n")]
    texts = (cell_text(item.get("text") if isinstance(item, dict) else item).strip() for item in items)
    return [_ENTITY.sub(r"\1", text) for text in texts if text]
